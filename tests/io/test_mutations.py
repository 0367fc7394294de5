"""Mutation fuzzing of the readers.

A corrupted file must load or raise `InputError`, within a timeout and a memory limit.
"""

import json
import re
import signal
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from sample_files import (
    SAMPLE_AMC_TEXT,
    SAMPLE_ASF_TEXT,
    SAMPLE_BVH_TEXT,
    format_csv_rows,
    make_azure_json,
    make_long_rows,
    make_ntu_text,
    make_openpose_json,
    make_trc_text,
    make_wide_rows,
)

from actionlet import InputError, load_attributes, load_clip, load_dataset

# The time limit for loading all mutations of one file, which detects an infinite loop in a parser.
TIMEOUT_SECONDS = 120
# The limit on peak traced memory, which detects a parser that allocates according to a corrupted size field.
MAX_PEAK_MEMORY_BYTES = 50e6
# The number of random mutations that are tested per file.
MUTATIONS_PER_FILE = 120
# The number of entries that `make_sample_files` returns.
SAMPLE_FILE_COUNT = 17
# The values that a mutation substitutes for one token of a file.
REPLACEMENT_TOKENS = [
    b"",
    b"99999999999",
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"\x00",
    b'"',
    b"{",
    b"}",
    b"\n",
    b",",
    b"x",
    b"\xff",
    b"[" * 5000,
    b"null",
]


def make_sample_files(clip):
    """Return the text of a small valid file in each format, by file name."""
    poses = np.resize(clip.positions, (3, 25, 3))
    msr_frame_text = "".join(f"{x} {y} {z} 1\n" for x, y, z in clip.positions[0])
    return {
        "wide.csv": format_csv_rows(make_wide_rows(clip)[:4]),
        "long.csv": format_csv_rows(make_long_rows(clip)[:41]),
        "headerless.csv": format_csv_rows(make_wide_rows(clip)[1:4]),
        "a.bvh": SAMPLE_BVH_TEXT,
        "a.amc": SAMPLE_AMC_TEXT,
        "a.asf": SAMPLE_ASF_TEXT,
        "a.trc": make_trc_text(clip.between(0, 0.1), clip.skeleton.joints),
        "a.skeleton": make_ntu_text(poses[:2]),
        "azure.json": make_azure_json(clip.between(0, 0.05)),
        "openpose.json": make_openpose_json(*poses[..., :2]),
        "landmarks.json": json.dumps([[{"x": 1, "y": 2}] * 3] * 2),
        "a01_s01_e01_skeleton3D.txt": msr_frame_text * 2,
        "a02_s01_e01_skeleton.txt": "1 20\n40\n" + msr_frame_text * 2,
        "joints_s01_e01.txt": format_csv_rows(make_wide_rows(clip)[1:4], " "),
        "a03_s01_e01_sdepth.bin": "\2\0\0\0" * 3 + "\1\1\0\0" * 8,
        "labels.csv": "path,label,subject,start,end\nwide.csv,wave,1,0,0.1\nwide.csv,rest,2,,\n",
        "attributes.csv": "action,arm,leg\nwave,1,0\nkick,0,1\n",
    }


def apply_random_mutations(content, rng):
    """Apply one to three random edits to the tokens of `content`: truncation, deletion, duplication or replacement."""
    for _ in range(rng.integers(1, 4)):
        tokens = re.findall(rb"[\w.+-]+|.", content, re.S) or [b""]
        # Squaring a random number in [0, 1) makes it smaller, which biases `start_index` toward the start of the
        # file. The header is there, and it determines how the rest of the file is parsed.
        start_index = int(len(tokens) * rng.random() ** 2)
        end_index = start_index + rng.integers(1, 40)
        match rng.integers(5):
            case 0:
                del tokens[start_index:]
            case 1:
                del tokens[start_index:end_index]
            case 2:
                tokens[start_index:start_index] = tokens[start_index:end_index]
            case _:
                tokens[start_index] = REPLACEMENT_TOKENS[rng.integers(len(REPLACEMENT_TOKENS))]
        content = b"".join(tokens)
    return content


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize("file_index", range(SAMPLE_FILE_COUNT))
def test_reader_loads_mutated_file_or_raises_input_error(tmp_path, wave_clip, file_index):
    texts_by_filename = make_sample_files(wave_clip)
    assert len(texts_by_filename) == SAMPLE_FILE_COUNT
    for filename, text in texts_by_filename.items():
        (tmp_path / filename).write_text(text)
    target_filename, original_text = list(texts_by_filename.items())[file_index]
    load_file = {"labels.csv": load_dataset, "attributes.csv": load_attributes}.get(
        target_filename, load_clip
    )
    # An ASF skeleton is only read through its AMC file.
    load_path = tmp_path / target_filename.replace(".asf", ".amc")
    rng = np.random.default_rng(file_index)
    # The unmodified file must load without an error.
    load_file(load_path)
    signal.signal(
        signal.SIGALRM, lambda *_: pytest.fail(f"parsing exceeded the timeout of {TIMEOUT_SECONDS} s")
    )
    signal.alarm(TIMEOUT_SECONDS)
    tracemalloc.start()
    try:
        for _ in range(MUTATIONS_PER_FILE):
            (tmp_path / target_filename).write_bytes(apply_random_mutations(original_text.encode(), rng))
            with suppress(InputError):
                load_file(load_path)
        _, peak_memory_bytes = tracemalloc.get_traced_memory()
        assert peak_memory_bytes < MAX_PEAK_MEMORY_BYTES
    finally:
        signal.alarm(0)
        tracemalloc.stop()
