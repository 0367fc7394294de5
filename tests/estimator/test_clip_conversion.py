"""Arrays and paths give the same results as the clips that they stand for."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionlet import (
    Clip,
    FourierSVM,
    InputError,
    Recognizer,
    Skeleton,
    explain,
    load_clip,
    load_dataset,
    load_model,
    save_model,
    spot,
    spot_frames,
    write_explanation,
)
from actionlet.core.errors import ActionletWarning
from actionlet.core.layouts import LAYOUTS
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.estimator.arrays import convert_to_positions

pytestmark = pytest.mark.filterwarnings("error::actionlet.core.errors.ActionletWarning")
# Not the default of `Clip`, so that a test fails if the frame rate is lost.
FPS = 12
LAYOUT_NAME = "kinect-v1"


@pytest.fixture(scope="module")
def dataset():
    return make_dataset(["wave", "kick", "bow"], subjects=3, takes=1, fps=FPS)


@pytest.fixture(scope="module")
def arrays(dataset):
    return [clip.positions for clip in dataset.clips]


@pytest.fixture(scope="module")
def model(dataset):
    return Recognizer().fit(dataset.clips, dataset.labels)


def pad_arrays(arrays, fill_value=np.nan):
    padded = np.full((len(arrays), max(map(len, arrays)) + 5, *arrays[0].shape[1:]), fill_value, float)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded


def assert_same_logits(model, X, expected_model, expected_clips):
    expected = expected_model.decision_function(expected_clips)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)


CONTAINERS = {
    "list": list,
    "float64": lambda arrays: [array.astype(np.float64) for array in arrays],
    "nested lists": lambda arrays: [array.tolist() for array in arrays],
    "generator": iter,
    "series": pd.Series,
    "nan padding": pad_arrays,
    "zero padding": lambda arrays: pad_arrays(arrays, 0),
    "masked": lambda arrays: np.ma.masked_equal(pad_arrays(arrays, 7), 7),
    "fortran": lambda arrays: np.asfortranarray(pad_arrays(arrays)),
    "tensor": lambda arrays: pytest.importorskip("torch").tensor(pad_arrays(arrays), requires_grad=True),
}


@pytest.mark.parametrize("container_name", CONTAINERS)
def test_fit_and_predict_on_arrays_match_clips(model, dataset, arrays, container_name):
    make_container = CONTAINERS[container_name]
    array_model = Recognizer(skeleton=LAYOUT_NAME, fps=FPS).fit(make_container(arrays), dataset.labels)
    assert_same_logits(array_model, make_container(arrays), model, dataset.clips)
    assert_same_logits(array_model, dataset.clips, model, dataset.clips)
    assert_same_logits(model, make_container(arrays), model, dataset.clips)


def test_predict_on_integer_arrays_matches_float_arrays(model, arrays):
    millimeter_arrays = [np.round(1000 * array).astype(np.int16) for array in arrays]
    assert_same_logits(
        model, millimeter_arrays, model, [Clip(array, LAYOUT_NAME, FPS) for array in millimeter_arrays]
    )


def test_fourier_svm_on_arrays_matches_clips(dataset, arrays):
    array_model = FourierSVM(skeleton=LAYOUT_NAME, fps=FPS).fit(arrays, dataset.labels)
    assert_same_logits(array_model, arrays, FourierSVM().fit(dataset.clips, dataset.labels), dataset.clips)


@given(st.integers(0, 4), st.integers(0, 4), st.sampled_from([np.nan, 0, -1]), st.integers(1, 6))
def test_convert_to_positions_removes_exactly_the_padding(before_count, after_count, fill_value, frame_count):
    positions = np.random.default_rng(0).normal(size=(frame_count, 4, 3)).astype(np.float32)
    positions[0, 1] = np.nan
    padded = np.pad(positions, [(before_count, after_count), (0, 0), (0, 0)], constant_values=fill_value)
    np.testing.assert_array_equal(convert_to_positions(padded, "clip"), positions)


def test_predict_does_not_modify_arrays(model, arrays):
    padded = pad_arrays(arrays, 0).astype(np.float32)
    expected = padded.copy()
    model.predict(padded)
    np.testing.assert_array_equal(padded, expected)


@pytest.mark.parametrize("skeleton", [None, LAYOUT_NAME])
@pytest.mark.parametrize("joint_index", [0, 7])
def test_predict_accepts_arrays_with_joint_that_training_never_tracked(
    dataset, arrays, skeleton, joint_index
):
    padded = pad_arrays(arrays)
    padded[:, :, joint_index] = np.nan
    with warnings.catch_warnings(action="ignore"):
        model = Recognizer(skeleton=skeleton).fit(padded, dataset.labels)
    assert len(model.inputs_.skeleton) == 19
    assert model.score(padded, dataset.labels) == 1


@pytest.mark.parametrize(
    "skeleton",
    [
        None,
        LAYOUT_NAME,
        LAYOUTS[LAYOUT_NAME],
        list(LAYOUTS[LAYOUT_NAME].joints),
        np.array(LAYOUTS[LAYOUT_NAME].joints),
    ],
    ids=["none", "name", "skeleton", "list", "array"],
)
def test_loaded_model_reads_arrays_as_before(dataset, arrays, skeleton, tmp_path):
    X = arrays if skeleton is not None else dataset.clips
    model = Recognizer(skeleton=skeleton, fps=None if skeleton is None else np.float32(FPS)).fit(
        X, dataset.labels
    )
    save_model(model, tmp_path / "model.actionlet")
    assert_same_logits(load_model(tmp_path / "model.actionlet"), arrays, model, dataset.clips)


@pytest.mark.parametrize(
    ("make_input", "message"),
    [
        (lambda array: array, r"got \(\d+, 20, 3\). Put a single clip in a list"),
        (lambda array: array.reshape(1, -1, 60), "reshape flattened joints"),
        (lambda array: pd.DataFrame(array.reshape(-1, 60)), "X must have the shape"),
        (lambda array: array[None, ..., None], "X must have the shape"),
        (
            lambda array: array.transpose(2, 0, 1)[None],
            r"X\[0\]: expected the shape \(n_frames, n_joints, 2 or 3\)",
        ),
        (lambda array: array[:15].swapaxes(0, 1)[None], "for 20 joints"),
        (lambda array: [array, array[:, :17]], r"X\[1\]: .* for 20 joints"),
        (lambda array: [array[:0]], r"is empty: .* got \(0, 20, 3\)"),
        (lambda array: [array.astype(complex)], "real numbers"),
        (lambda array: [[array[0], array[1, :5]]], "cannot be converted"),
        (lambda array: [array * np.nan], r"X\[0\]: no person"),
        (lambda array: [None], "got NoneType"),
        (lambda array: {"clip": array}, "got dict"),
        (lambda array: "clip.csv", "single path. Put it in a list"),
        (lambda array: ["absent.csv"], "absent.csv: no such file"),
    ],
)
def test_fit_and_predict_reject_invalid_input(model, arrays, make_input, message):
    X = make_input(arrays[0])
    with pytest.raises(InputError, match=message):
        model.predict(X)
    with pytest.raises(InputError, match=message):
        Recognizer(skeleton=LAYOUT_NAME).fit(X, np.zeros(len(X)))


@pytest.mark.parametrize(
    "parameters", [{"fps": 0}, {"fps": "30"}, {"fps": np.nan}, {"skeleton": 20}, {"skeleton": "kinect"}]
)
def test_fit_rejects_invalid_layout_parameters(dataset, parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        Recognizer(**parameters).fit(dataset.clips, dataset.labels)


def test_fit_rejects_unnamed_arrays_with_different_joint_counts(arrays):
    with pytest.raises(InputError, match=r"X\[1\]: .* for 20 joints"):
        Recognizer().fit([arrays[0], arrays[1][:, :17]], ["a", "b"])


def test_predict_rejects_named_joints_if_fitted_on_unnamed_arrays(dataset, arrays):
    with pytest.warns(ActionletWarning, match=r"layout of 20 joints .*kinect-v1"):
        model = Recognizer().fit(arrays, dataset.labels)
    with pytest.raises(InputError, match="fit it with `skeleton`"):
        model.predict(dataset.clips)


def test_predict_rejects_arrays_if_training_clips_have_different_joint_orders(dataset, arrays):
    reversed_clip = Clip(arrays[0][:, ::-1], Skeleton(LAYOUTS[LAYOUT_NAME].joints[::-1]), FPS)
    model = Recognizer().fit([reversed_clip, *dataset.clips[1:]], dataset.labels)
    with pytest.raises(InputError, match="different skeletons"):
        model.predict(arrays)


def test_predict_on_arrays_warns_if_training_clips_have_different_frame_rates(dataset, arrays):
    model = Recognizer().fit([dataset.clips[0].replace(fps=60), *dataset.clips[1:]], dataset.labels)
    with pytest.warns(ActionletWarning, match="assumed to have 30 fps"):
        model.predict(arrays)


AXIS_CONVERSIONS = {
    "y down": lambda array: array * [-1, -1, 1],
    "y down, left-handed": lambda array: array * [1, -1, 1],
    "z up": lambda array: array[..., [0, 2, 1]] * [1, -1, 1],
}


@pytest.mark.parametrize("conversion_name", AXIS_CONVERSIONS)
def test_fit_and_predict_convert_arrays_with_another_up_axis(
    model, dataset, arrays, conversion_name, tmp_path
):
    X = list(map(AXIS_CONVERSIONS[conversion_name], arrays))
    with pytest.warns(ActionletWarning, match="up axis of the arrays is"):
        save_model(Recognizer(skeleton=LAYOUT_NAME, fps=FPS).fit(X, dataset.labels), tmp_path / "model")
    array_model = load_model(tmp_path / "model")
    assert_same_logits(array_model, dataset.clips, model, dataset.clips)
    assert_same_logits(array_model, X, model, dataset.clips)
    for fitted_model, other_arrays in ((model, X), (array_model, arrays)):
        with pytest.warns(ActionletWarning, match="up axis of the arrays is"):
            assert_same_logits(fitted_model, other_arrays, model, dataset.clips)


def test_predict_warns_about_centered_arrays_that_may_show_lying_person(model, arrays):
    with pytest.warns(ActionletWarning, match="same up axis"):
        model.predict([(array - array[:, :1])[..., [0, 2, 1]] for array in arrays])


def convert_to_pixels(array, third_channel):
    return np.dstack([320 + 200 * array[..., 0], 400 - 200 * array[..., 1], third_channel])


@pytest.mark.parametrize("value_range", [(0.5, 1), (1, 1), (0, 0), (7, 7)])
def test_fit_and_predict_read_pixels_with_score_or_constant_channel_as_2d(dataset, arrays, value_range):
    warnings.simplefilter("ignore", ActionletWarning)
    rng = np.random.default_rng(0)
    X = [convert_to_pixels(array, rng.uniform(*value_range, array.shape[:2])) for array in arrays]
    clips = [Clip(array[..., :2] * [1, -1], LAYOUT_NAME, FPS) for array in X]
    array_model = Recognizer(skeleton=LAYOUT_NAME, fps=FPS).fit(X, dataset.labels)
    assert array_model.inputs_.axis_count == 2
    assert_same_logits(array_model, X, Recognizer().fit(clips, dataset.labels), clips)


@pytest.mark.parametrize(
    "convert_array",
    [
        lambda array: array,
        lambda array: 1000 * array[..., [0, 2, 1]],
        lambda array: convert_to_pixels(array, np.ones(array.shape[:2])),
        lambda array: convert_to_pixels(array, np.ones(array.shape[:2]))[..., :2] / 640,
    ],
    ids=["meters", "z up", "pixels and score", "normalized"],
)
def test_model_of_unnamed_arrays_reads_npy_file_as_its_array(dataset, arrays, convert_array, tmp_path):
    warnings.simplefilter("ignore", ActionletWarning)
    X = list(map(convert_array, arrays))
    model = Recognizer(fps=FPS).fit(X, dataset.labels)
    np.save(tmp_path / "clip.npy", X[0])
    assert_same_logits(model, [tmp_path / "clip.npy"], model, X[:1])


def test_fit_on_paths_matches_fit_on_loaded_dataset(dataset, tmp_path):
    write_dataset(dataset, tmp_path)
    loaded = load_dataset(tmp_path)
    paths = [clip.name for clip in loaded.clips]
    expected_model = Recognizer().fit(loaded.clips, loaded.labels)
    assert_same_logits(Recognizer().fit(paths, loaded.labels), np.array(paths), expected_model, loaded.clips)


@pytest.fixture(scope="module")
def array_paths(arrays, tmp_path_factory):
    """Return files that state neither joints nor frame rate, so that reading them depends on a model's conventions."""
    directory = tmp_path_factory.mktemp("arrays")
    for index, array in enumerate(arrays):
        np.save(directory / f"{index}.npy", array)
    return sorted(directory.iterdir())


@pytest.fixture(scope="module")
def file_model(array_paths, dataset):
    return Recognizer(skeleton=LAYOUT_NAME, fps=FPS).fit(array_paths, dataset.labels)


def test_fit_applies_layout_parameters_to_npy_files(file_model, array_paths, model, dataset):
    assert_same_logits(file_model, array_paths, model, dataset.clips)


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize(
    "function",
    [
        spot,
        spot_frames,
        lambda model, clip: explain(model, clip).sentence,
        lambda model, clip: model.suited_to(clip),
        lambda model, clip: model.sample([clip]).timestamps.tolist(),
    ],
    ids=["spot", "spot_frames", "explain", "suited_to", "sample"],
)
def test_path_is_read_with_model_conventions(file_model, array_paths, function):
    clip = load_clip(array_paths[0], model=file_model)
    assert clip.fps == FPS
    assert function(file_model, str(array_paths[0])) == function(file_model, clip)


def test_write_explanation_of_path_matches_clip(file_model, array_paths, tmp_path):
    clip = load_clip(array_paths[0], model=file_model)
    explanation = explain(file_model, clip)
    write_explanation(explanation, file_model, array_paths[0], tmp_path / "path.html")
    write_explanation(explanation, file_model, clip, tmp_path / "clip.html")
    assert (tmp_path / "path.html").read_bytes() == (tmp_path / "clip.html").read_bytes()
