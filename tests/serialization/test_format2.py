"""Format 2 models saved by release 0.2.0 reproduce that release's outputs.

`make_format2.py` generates the fixtures, and computes the expected outputs with the functions in this module.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from safetensors import safe_open
from sklearn.base import clone

from actionlet import Camera, Clip, DepthVideo, Spotter, load_model, save_model, spot
from actionlet.core import Skeleton

FIXTURE_DIRECTORY = Path(__file__).parent / "format2"
TOLERANCE = 1e-4
FPS = 15
# The actions in the clips of `load_input_clips`.
INPUT_LABELS = ("wave", "kick", "bow", "push")
# The `threshold` of `spot` and `Spotter`, low enough that the compared outputs include low-confidence events.
EVENT_THRESHOLD = 0.05
PREDICTION_FIELDS = ("label", "probability", "novelty", "known")
EVENT_FIELDS = ("label", "start", "end", "probability", "person", "reported", "novelty")
MODEL_NAMES = (
    "recognizer",
    "actionlet-ensemble",
    "fourier-svm",
    "daal",
    "depth",
    "added-class",
    "background",
    "two-people",
)
# The models whose files include a fitted frame classifier, which spotting uses to find actions in a long recording.
SPOTTER_MODEL_NAMES = ("recognizer", "actionlet-ensemble", "background", "two-people")


def load_input_clips(model_name):
    """Return the stored test clips, with a second person if `model_name` is the two-person model."""
    with np.load(FIXTURE_DIRECTORY / "clips.npz") as arrays:
        joint_names = arrays["joint_names"].tolist()
        camera = Camera(*arrays["intrinsics"].tolist())
        clips = []
        for index in range(arrays["clip_count"]):
            positions = arrays[f"positions_{index}"]
            if model_name == "two-people":
                partner_clip = Clip(arrays[f"partner_positions_{index}"], joint_names, FPS, person="2")
                clips.append(Clip(positions, joint_names, FPS, others=[partner_clip]))
            else:
                depth = DepthVideo(arrays[f"depth_{index}"], camera, fps=FPS)
                clips.append(Clip(positions, joint_names, FPS, depth=depth))
    return clips


def load_input_recording(model_name):
    """Return the stored long recording, with a second person if `model_name` is the two-person model."""
    with np.load(FIXTURE_DIRECTORY / "clips.npz") as arrays:
        joint_names = arrays["joint_names"].tolist()
        partner_clip = Clip(arrays["recording_partner_positions"], joint_names, FPS, person="2")
        other_person_clips = [partner_clip] if model_name == "two-people" else []
        return Clip(arrays["recording_positions"], joint_names, FPS, others=other_person_clips)


def remove_first_joint(clip):
    """Return `clip` without the first joint of each person."""
    other_person_clips = [remove_first_joint(partner_clip) for partner_clip in clip.others]
    joint_names = clip.skeleton.joints[1:]
    return Clip(
        clip.positions[:, 1:],
        joint_names,
        FPS,
        depth=clip.depth,
        person=clip.person,
        others=other_person_clips,
    )


def extract_fields(records, field_names):
    return [{name: getattr(record, name) for name in field_names} for record in records]


def compute_predictions(model, clips):
    outputs = {
        "classes": model.classes_.tolist(),
        "probabilities": model.predict_proba(clips).tolist(),
        "predictions": extract_fields(model.recognize(clips), PREDICTION_FIELDS),
    }
    if model.get_params().get("attributes") is not None:
        outputs["attributes"] = model.predict_attributes(clips).tolist()
    return outputs


def compute_adapted_predictions(model, clips):
    """Predict on clips that lack a joint, which makes `model` refit from its stored training set."""
    with warnings.catch_warnings(action="ignore"):
        return compute_predictions(model, [remove_first_joint(clip) for clip in clips])


def fit_without_first_joint(model):
    """Fit a new estimator with the parameters of `model` on its stored clips, without each person's first joint."""
    training_set = model.model_.training_set
    samples = training_set.samples
    joint_indices = [index for index, name in enumerate(samples.skeleton.joints) if not name.endswith("head")]
    skeleton = Skeleton(tuple(samples.skeleton.joints[index] for index in joint_indices))
    tracks = samples.tracks[:, :, joint_indices]
    clips = [Clip(track, skeleton, FPS) for track in tracks]
    depth_features = samples.depth_features
    if depth_features.ndim == 4:
        # Occupancy patterns have a joint axis.
        depth_features = depth_features[:, :, joint_indices]
    # DAAL does not store its depth inputs.
    has_depth = depth_features.size > 0
    inputs = replace(samples.preprocessing.inputs, skeleton=skeleton, has_depth=has_depth)
    preprocessing = replace(samples.preprocessing, inputs=inputs)
    samples = replace(samples, preprocessing=preprocessing, tracks=tracks, depth_features=depth_features)
    trained_classes = model.model_.classes
    labels = np.array(trained_classes)[training_set.class_indices]
    new_model = clone(model).set_params(use="skeleton,depth" if has_depth else "skeleton")
    with warnings.catch_warnings(action="ignore"):
        new_model.fit_prepared(clips, samples, labels, training_set.subjects)
    for label in model.classes_[len(trained_classes) :].tolist():
        new_model.add_class(label)
    return new_model


def compute_offline_events(model, recording):
    return extract_fields(spot(model, recording, threshold=EVENT_THRESHOLD), EVENT_FIELDS)


def compute_live_events(model, recording):
    spotter = Spotter(model, threshold=EVENT_THRESHOLD)
    # A two-person model takes both skeletons as one pose.
    poses = np.concatenate([clip.positions for clip in (recording, *recording.others)], axis=1)
    events = []
    for time, pose in zip(recording.times, poses, strict=True):
        events += spotter.push(time, pose)
    return extract_fields([*events, *spotter.finish()], EVENT_FIELDS)


def flatten_json(value, path=""):
    """Map the path of each leaf of `value` to that leaf. Empty containers count as leaves."""
    if not isinstance(value, dict | list):
        return {path: value}
    leaves_by_path = {}
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        leaves_by_path |= flatten_json(child, f"{path}/{key}")
    return leaves_by_path or {path: json.dumps(value)}


def assert_outputs_match(actual_outputs, expected):
    """Compare floats within `TOLERANCE`, and the structure and all other values exactly."""
    expected_leaves = {
        path: pytest.approx(leaf, rel=TOLERANCE, abs=TOLERANCE) if isinstance(leaf, float) else leaf
        for path, leaf in flatten_json(expected).items()
    }
    assert flatten_json(actual_outputs) == expected_leaves


def read_header(path):
    """Return the flattened header of a model file, with each array name replaced by its dtype and shape."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    # The writer's version and the checksum may differ, but their keys must exist.
    metadata |= {key: None for key in ("written_by", "crc32") if key in metadata}
    leaves_by_path = flatten_json(metadata | {"model": json.loads(metadata["model"])})
    return {
        key: (arrays[leaf].dtype, arrays[leaf].shape) if leaf in arrays else leaf
        for key, leaf in leaves_by_path.items()
    }


@pytest.fixture
def expected(model_name):
    return json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())[model_name]


@pytest.fixture
def model_path(model_name):
    if model_name == "daal":
        pytest.importorskip("torch")
    return FIXTURE_DIRECTORY / f"{model_name}.actionlet"


@pytest.fixture
def resaved_path(model_path, tmp_path):
    path = tmp_path / "resaved.actionlet"
    save_model(load_model(model_path), path)
    return path


@pytest.fixture(params=["model_path", "resaved_path"], ids=["released", "resaved"])
def model(request, model_name):
    return load_model(request.getfixturevalue(request.param))


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_recognize_with_format2_model_matches_released_predictions(model, model_name, expected):
    assert_outputs_match(compute_predictions(model, load_input_clips(model_name)), expected["predictions"])


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_recognize_with_missing_joint_matches_released_labels(model, model_name, expected):
    """A refit uses the features and the calibration of the current release, so its probabilities may differ."""
    actual_outputs = compute_adapted_predictions(model, load_input_clips(model_name))
    expected_outputs = expected["adapted_predictions"]
    assert actual_outputs["classes"] == expected_outputs["classes"]
    for true_label, prediction, expected_prediction in zip(
        INPUT_LABELS, actual_outputs["predictions"], expected_outputs["predictions"], strict=True
    ):
        assert prediction["known"] == expected_prediction["known"]
        # The label of a rejected clip of an untrained action is arbitrary.
        if prediction["known"] or true_label in model.classes_:
            assert prediction["label"] == expected_prediction["label"]


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_recognize_with_missing_joint_matches_new_fit_without_that_joint(model_path, model_name):
    model = load_model(model_path)
    clips = load_input_clips(model_name)
    expected_outputs = compute_predictions(
        fit_without_first_joint(model), list(map(remove_first_joint, clips))
    )
    assert_outputs_match(compute_adapted_predictions(model, clips), expected_outputs)


@pytest.mark.parametrize("model_name", SPOTTER_MODEL_NAMES)
def test_spot_with_format2_model_matches_released_events(model, model_name, expected):
    actual_outputs = compute_offline_events(model, load_input_recording(model_name))
    assert_outputs_match(actual_outputs, expected["offline_events"])


@pytest.mark.parametrize("model_name", SPOTTER_MODEL_NAMES)
def test_spotter_with_format2_model_matches_released_events(model, model_name, expected):
    actual_outputs = compute_live_events(model, load_input_recording(model_name))
    assert_outputs_match(actual_outputs, expected["live_events"])


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_save_model_after_loading_format2_preserves_every_field(model_path, resaved_path):
    expected_header = read_header(model_path) | {"/format_version": "3"}
    resaved_header = read_header(resaved_path)
    assert {key: resaved_header[key] for key in expected_header} == expected_header
