"""A model file whose checksum matches, but which has a shortened or NaN array, is rejected with its name."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from actionlet import ActionletEnsemble, Clip, FourierSVM, InputError, Recognizer, load_model, save_model
from actionlet.datasets.synthetic import make_dataset
from actionlet.serialization.container import _compute_checksum

TEST_DIRECTORY = Path(__file__).parent
FIXTURE_NAMES = sorted(
    path.relative_to(TEST_DIRECTORY).as_posix() for path in TEST_DIRECTORY.glob("*/*.actionlet")
)
# The joints of the models that are fitted here. They include both sides of the body, so that mirror images are encoded.
JOINT_NAMES = [
    "head",
    "left_shoulder",
    "right_shoulder",
    "left_wrist",
    "right_wrist",
    "left_ankle",
    "right_ankle",
]
# Models that are fitted by the current code, so that the test also covers the fields that no released file has.
ESTIMATOR_CLASSES = {"recognizer": Recognizer, "ensemble": ActionletEnsemble, "svm": FourierSVM}


def read_model_file(path):
    with safe_open(path, "numpy") as file:
        return file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def write_model_file(path, header, arrays):
    save_file(arrays, path, header | {"crc32": _compute_checksum(header["model"], arrays)})


def compute_model_checksum(model, directory):
    save_model(model, directory / "resaved.actionlet")
    header, _ = read_model_file(directory / "resaved.actionlet")
    return header["crc32"]


def generate_damaged_arrays(array, rng):
    """Yield a description and a copy of `array`: with one NaN, and without the last entry of each axis."""
    if not array.size:
        return
    nan_array = array.astype(array.dtype if array.dtype.kind == "f" else np.float32)
    nan_array.flat[rng.integers(array.size)] = np.nan
    yield "NaN", nan_array
    for axis in range(array.ndim):
        yield f"axis {axis}", np.delete(array, -1, axis).copy()


def find_position_arrays(header):
    """Return the names of the background recordings' positions, in which NaN is a missing joint."""
    names = []
    json.loads(header["model"], object_hook=lambda fields: names.append(fields.get("positions")) or fields)
    return {name["name"] if isinstance(name, dict) else name for name in names}


@pytest.fixture(params=[*FIXTURE_NAMES, *ESTIMATOR_CLASSES])
def model_path(request, tmp_path):
    if "daal" in request.param:
        pytest.importorskip("torch")
    if request.param in FIXTURE_NAMES:
        return TEST_DIRECTORY / request.param
    dataset = make_dataset(["wave", "kick", "bow"], subjects=3, takes=1, fps=10)
    clips = [
        Clip(clip.positions[:, clip.skeleton.find(JOINT_NAMES)], JOINT_NAMES, clip.fps)
        for clip in dataset.clips
    ]
    model = ESTIMATOR_CLASSES[request.param]()
    if request.param == "recognizer":
        model.fit(clips, dataset.labels, dataset.subjects, np.linspace(1, 2, len(clips))).fit_spotter()
        # These fields are optional, and their damage is tested only if they are set.
        assert model.model_.sides is not None
        assert model.model_.novelty.score_precision is not None
        assert model.model_.training_set.sample_weights is not None
    else:
        model.fit(clips, dataset.labels, dataset.subjects)
    save_model(model, tmp_path / "fitted.actionlet")
    return tmp_path / "fitted.actionlet"


def test_load_model_rejects_each_damaged_array(model_path, tmp_path):
    header, arrays = read_model_file(model_path)
    expected_checksum = compute_model_checksum(load_model(model_path), tmp_path)
    position_array_names = find_position_arrays(header)
    damaged_path = tmp_path / "damaged.actionlet"
    rng = np.random.default_rng(0)
    accepted_damages = []
    for array_name, array in arrays.items():
        for damage, damaged_array in generate_damaged_arrays(array, rng):
            if damage == "NaN" and array_name in position_array_names:
                continue
            write_model_file(damaged_path, header, arrays | {array_name: damaged_array})
            try:
                model = load_model(damaged_path)
            except InputError as error:
                assert str(error).startswith(f"{damaged_path}: ")
                continue
            # Format 1 has arrays that the migration does not read.
            if compute_model_checksum(model, tmp_path) != expected_checksum:
                accepted_damages.append((array_name, array.shape, damage))
    assert accepted_damages == []


@pytest.mark.parametrize(
    ("damage", "expected_message"),
    [
        ("NaN", r"model\.classifiers\.0\.intercepts contains NaN"),
        ("axis 0", r"model\.classifiers\.0\.intercepts has shape \(2,\), expected 3 classes"),
    ],
)
def test_load_model_names_damaged_array(damage, expected_message, tmp_path):
    header, arrays = read_model_file(TEST_DIRECTORY / "format2/recognizer.actionlet")
    array_name = json.loads(header["model"])["model"]["classifiers"][0]["intercepts"]
    damaged_arrays = dict(generate_damaged_arrays(arrays[array_name], np.random.default_rng(0)))
    write_model_file(tmp_path / "moves.actionlet", header, arrays | {array_name: damaged_arrays[damage]})
    with pytest.raises(InputError, match=f"moves.actionlet: is corrupt: {expected_message}"):
        load_model(tmp_path / "moves.actionlet")
