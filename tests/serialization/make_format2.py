"""Generate the fixtures in `format2/` from synthetic clips.

Run this script with release 0.2.0 (commit ecaaff0) only: it imports that release's internal modules, and the
fixtures must record that release's outputs. With a checkout of that commit in RELEASE:

    PYTHONPATH=RELEASE/src python tests/serialization/make_format2.py

Six joints, fewer random features ("codes" in that release) and smaller networks keep the files small. Format 2 stores
all of those sizes as data.
"""

import json
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from test_format2 import (
    FIXTURE_DIRECTORY,
    FPS,
    MODEL_NAMES,
    SPOTTER_MODEL_NAMES,
    compute_adapted_predictions,
    compute_live_events,
    compute_offline_events,
    compute_predictions,
    load_input_clips,
    load_input_recording,
)

import actionlet
from actionlet import DAAL, ActionletEnsemble, AttributeTable, Clip, FourierSVM, Recognizer
from actionlet.datasets.synthetic import make_dataset
from actionlet.features import frame_codes
from actionlet.features.codes import Codebook, random_cones, soft_windows
from actionlet.networks.presets import PRESETS, Stream
from actionlet.pipeline.encoders import depth_codes, joint_codes
from actionlet.pipeline.joining import join_clips
from actionlet.solvers import perceptron

JOINT_NAMES = ["head", "left_shoulder", "right_shoulder", "left_wrist", "right_wrist", "right_ankle"]
TRAINING_CLASSES = ["wave", "kick", "bow"]
ADDED_CLASS = "push"
ATTRIBUTE_TABLE = AttributeTable(
    (*TRAINING_CLASSES, ADDED_CLASS),
    ("arm motion", "leg motion", "torso downward motion", "repeated"),
    np.array([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]) > 0,
    ((0, 3),),
)
SMALL_STREAM = Stream(channels=(4, 4), hidden=8, activations=8, epochs=30, learning_rate=1e-2)
SMALL_PRESET = replace(
    PRESETS["compact"],
    map_size=16,
    volume_size=8,
    joints=SMALL_STREAM,
    maps=SMALL_STREAM,
    volume=SMALL_STREAM,
)
FEATURE_COUNT = 1000
FRAME_CODE_COUNT = 288
HIDDEN_UNIT_COUNT = 12
# DEPTH_CODE_COUNT * DEPTH_WINDOW_COUNT must be 1536, the number of features that release 0.2.0 expects in each block of
# depth features.
DEPTH_CODE_COUNT = 32
DEPTH_WINDOW_COUNT = 48
PAUSE_SECONDS = 1
JITTER_METERS = 0.003
PARTNER_OFFSET_METERS = (0.9, 0.0, 0.1)


def select_joints(clip):
    depth = replace(clip.depth, source=clip.depth.read())
    positions = clip.positions[:, clip.skeleton.find(JOINT_NAMES)]
    return Clip(positions, JOINT_NAMES, FPS, depth=depth, name=clip.name)


def make_partner_positions(clip):
    """Return the positions of a second person, who repeats the motion of `clip` three frames later."""
    delayed_indices = np.maximum(np.arange(len(clip.positions)) - 3, 0)
    return clip.positions[delayed_indices] + np.float32(PARTNER_OFFSET_METERS)


def add_partner(clip):
    partner = Clip(make_partner_positions(clip), JOINT_NAMES, FPS, person="2")
    return Clip(clip.positions, JOINT_NAMES, FPS, name=clip.name, others=[partner])


def make_recording(clips):
    """Return `clips` concatenated with pauses, and the start and end time of each."""
    return join_clips(clips, [PAUSE_SECONDS] * len(clips), JITTER_METERS, np.random.default_rng(0))


def make_small_depth_encoder(step_count, sides_matter, seed):
    """Return a depth encoder with `DEPTH_CODE_COUNT` random features in each of `DEPTH_WINDOW_COUNT` time windows.

    This function is patched over release 0.2.0's `depth_codes.depth_codes`, to keep the model file small.
    """
    bin_count = np.prod(depth_codes.MOVING) // 4
    scales = [np.repeat(np.float32([1, depth_codes.CHANGE_GAIN]), bin_count)] * 2
    projections = random_cones(scales, DEPTH_CODE_COUNT, seed)
    windows = soft_windows(step_count, DEPTH_WINDOW_COUNT)
    codebook = Codebook([np.arange(2 * bin_count)] * 2, scales, projections, windows)
    return depth_codes.DepthCodes(codebook, sides_matter)


def fit_models():
    dataset = make_dataset(TRAINING_CLASSES, subjects=3, takes=1, depth=True, fps=FPS, seed=1)
    clips = [select_joints(clip) for clip in dataset.clips]
    labels, subjects = dataset.labels, dataset.subjects
    recording, spans = make_recording(clips)
    segments = [recording.between(*span) for span in spans]
    # Depth features are large, so the "depth" model is fitted on only four clips: two classes by two subjects.
    depth_indices = [0, 1, 3, 4]
    return {
        "recognizer": Recognizer("skeleton").fit(clips, labels, subjects),
        "actionlet-ensemble": ActionletEnsemble("skeleton").fit(clips, labels, subjects),
        "fourier-svm": FourierSVM(lop_bins=(2, 2, 2)).fit(clips, labels, subjects),
        "daal": DAAL(preset=SMALL_PRESET, attributes=ATTRIBUTE_TABLE, device="cpu")
        .fit(clips, labels, subjects)
        .add_class(ADDED_CLASS),
        "depth": Recognizer().fit([clips[index] for index in depth_indices], labels[depth_indices]),
        "added-class": Recognizer("skeleton", attributes=ATTRIBUTE_TABLE)
        .fit(clips, labels, subjects)
        .add_class(ADDED_CLASS),
        "background": Recognizer(background="bow").fit(segments, labels, subjects),
        "two-people": Recognizer().fit([add_partner(clip) for clip in clips], labels, subjects),
    }


def write_models():
    with (
        patch.object(joint_codes, "WIDTH", FEATURE_COUNT),
        patch.object(frame_codes, "WIDTH", FRAME_CODE_COUNT),
        patch.object(depth_codes, "depth_codes", make_small_depth_encoder),
        patch.object(perceptron, "HIDDEN_UNITS", HIDDEN_UNIT_COUNT),
    ):
        for name, model in fit_models().items():
            if name in SPOTTER_MODEL_NAMES:
                model.fit_spotter()
            actionlet.save_model(model, FIXTURE_DIRECTORY / f"{name}.actionlet")
    # `compute_adapted_predictions` refits the models and must use the default sizes, so the smaller joint encoders that
    # were cached while `joint_codes.WIDTH` was patched are discarded.
    joint_codes.joint_codes.cache_clear()


def write_input_clips():
    dataset = make_dataset([*TRAINING_CLASSES, ADDED_CLASS], subjects=1, takes=1, depth=True, fps=FPS, seed=2)
    clips = [select_joints(clip) for clip in dataset.clips]
    recording, _ = make_recording([*clips, *clips[:2]])
    camera = clips[0].depth.lens
    arrays = {
        "joint_names": JOINT_NAMES,
        "clip_count": len(clips),
        "intrinsics": [camera.fx, camera.fy, camera.cx, camera.cy],
        "recording_positions": recording.positions,
        "recording_partner_positions": make_partner_positions(recording),
    }
    for index, clip in enumerate(clips):
        arrays[f"positions_{index}"] = clip.positions
        arrays[f"partner_positions_{index}"] = make_partner_positions(clip)
        arrays[f"depth_{index}"] = clip.depth.source
    np.savez_compressed(FIXTURE_DIRECTORY / "clips.npz", **arrays)


def write_expected_outputs():
    expected = {}
    for name in MODEL_NAMES:
        model = actionlet.load_model(FIXTURE_DIRECTORY / f"{name}.actionlet")
        clips = load_input_clips(name)
        expected[name] = {
            "predictions": compute_predictions(model, clips),
            "adapted_predictions": compute_adapted_predictions(model, clips),
        }
        if name in SPOTTER_MODEL_NAMES:
            recording = load_input_recording(name)
            expected[name]["offline_events"] = compute_offline_events(model, recording)
            expected[name]["live_events"] = compute_live_events(model, recording)
    (FIXTURE_DIRECTORY / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    if actionlet.__version__ != "0.2.0":
        raise SystemExit(f"actionlet.__version__ must be 0.2.0, got {actionlet.__version__}.")
    warnings.simplefilter("ignore")
    write_models()
    write_input_clips()
    write_expected_outputs()
