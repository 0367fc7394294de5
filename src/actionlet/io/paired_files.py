"""Matching of the skeleton file and the depth file of one clip by their names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# File names of the MSR and UTD-MHAD benchmarks, such as a01_s02_e03_skeleton3D.txt.
BENCHMARK_FILENAME_PATTERN = re.compile(
    r"(?P<clip>a(?P<action>\d+)_s(?P<subject>\d+)_(?P<take_prefix>[et])(?P<take>\d+))"
    r"_(?P<suffix>skeleton(?:3d)?\.txt|skeleton\.mat|s?depth\.(?:bin|mat))",
    re.IGNORECASE,
)
# The endings of skeleton file names that match `BENCHMARK_FILENAME_PATTERN`, in order of preference if a clip has
# several skeleton files.
SKELETON_SUFFIXES = ("skeleton3D.txt", "skeleton.txt", "skeleton.mat")
# The endings of depth file names that match `BENCHMARK_FILENAME_PATTERN`, in order of preference if a clip has several
# depth files.
DEPTH_SUFFIXES = ("sdepth.mat", "sdepth.bin", "depth.mat", "depth.bin")


def find_paired_file(path: Path) -> Path | None:
    """Find the depth file of a skeleton file, or the skeleton file of a benchmark depth file.

    A benchmark file is one whose name matches `BENCHMARK_FILENAME_PATTERN`, such as a01_s02_e03_sdepth.bin.

    Parameters
    ----------
    path
        A skeleton or depth file. Its directory is searched. For a benchmark file, so are the sibling directories
        with "depth" in their name (for a skeleton file) or "skeleton" in their name (for a depth file).

    Returns
    -------
    Path or None
        The paired file or directory, or None if there is none.
    """
    for candidate_path in _iter_candidate_paths(path):
        if os.path.exists(candidate_path):  # noqa: PTH110
            return candidate_path
    return None


def is_paired_depth_file(path: Path) -> bool:
    """Test whether a file is a depth video that is loaded together with a skeleton file.

    Parameters
    ----------
    path
        The file. It is not opened.

    Returns
    -------
    bool
        True if `path` is named like a depth file and its skeleton file exists.
    """
    if BENCHMARK_FILENAME_PATTERN.fullmatch(path.name):
        return "depth" in path.name and find_paired_file(path) is not None
    return path.suffix.lower() == ".npz" and path.with_suffix(".csv").exists()


def _iter_candidate_paths(path: Path) -> Iterator[Path]:
    """Yield the possible paths of the file that is paired with `path`, in order of preference."""
    directory = path.absolute().parent
    if path.suffix.lower() == ".csv":
        yield path.with_suffix(".npz")
    if utkinect_match := re.fullmatch(r"joints_(s\d+_e\d+)\.txt", path.name):
        yield directory.parent / "depth" / utkinect_match[1]
    if benchmark_match := BENCHMARK_FILENAME_PATTERN.fullmatch(path.name):
        is_depth_file = "depth" in path.name
        suffixes = SKELETON_SUFFIXES if is_depth_file else DEPTH_SUFFIXES
        sibling_pattern = "*[sS]keleton*/" if is_depth_file else "*[dD]epth*/"
        search_directories = [directory, *sorted(directory.parent.glob(sibling_pattern))]
        for suffix in suffixes:
            for search_directory in search_directories:
                yield search_directory / f"{benchmark_match['clip']}_{suffix}"
