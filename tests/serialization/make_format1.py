"""Generate the fixtures in `format1/` from synthetic clips.

Run this script with release 0.1.0 (commit 33719b3) only: it imports that release's internal modules, and the
fixtures must record that release's outputs.

Six joints, fewer random features and smaller networks keep the files small. Format 1 stores all those sizes as data.
"""

import json
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from actionlet.networks.presets import PRESETS, Stream
from actionlet.recognizers import joint_coder, recognizer
from actionlet.streaming.joining import join_clips

import actionlet
from actionlet import DAAL, ActionletEnsemble, AttributeTable, Clip, FourierSVM, Recognizer
from actionlet.datasets.synthetic import make_dataset

FIXTURE_DIRECTORY = Path(__file__).parent / "format1"
JOINT_NAMES = ["head", "left_shoulder", "right_shoulder", "left_wrist", "right_wrist", "right_ankle"]
ATTRIBUTE_TABLE = AttributeTable(
    ("wave", "kick", "bow", "push"),
    ("arm motion", "leg motion", "torso downward motion", "repeated"),
    np.array([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]) > 0,
    ((0, 3),),
)
SMALL_STREAM = Stream((4, 4), 8, 8, 30, 1e-2)
SMALL_PRESET = replace(
    PRESETS["compact"],
    map_size=16,
    volume_size=8,
    joints=SMALL_STREAM,
    maps=SMALL_STREAM,
    volume=SMALL_STREAM,
)


def select_joints(clip):
    """Return `clip` with only `JOINT_NAMES`, and with its depth frames in memory."""
    depth = replace(clip.depth, source=clip.depth.read())
    positions = clip.positions[:, clip.skeleton.find(JOINT_NAMES)]
    return Clip(positions, JOINT_NAMES, clip.fps, depth=depth, name=clip.name)


def fit_models():
    """Yield the name and the fitted model of each fixture."""
    dataset = make_dataset(["wave", "kick", "bow"], subjects=3, takes=1, depth=True, fps=15, seed=1)
    clips = [select_joints(clip) for clip in dataset.clips]
    labels = dataset.labels
    subjects = dataset.subjects
    yield "auto", Recognizer("skeleton").fit(clips, labels, subjects)
    yield "depth", Recognizer().fit(clips[:2] + clips[3:5], labels[[0, 1, 3, 4]])
    yield "depth-only", Recognizer("depth").fit(clips[:2] + clips[3:5], labels[[0, 1, 3, 4]])
    yield "daal-depth-only", DAAL(use="depth", preset=SMALL_PRESET).fit(clips, labels, subjects)
    yield "one-class", Recognizer("skeleton", sides_matter=False).fit(clips[:3], [7, 7, 7])
    yield (
        "added-class",
        Recognizer("skeleton", attributes=ATTRIBUTE_TABLE).fit(clips, labels, subjects).add_class("push"),
    )
    yield "actionlet", ActionletEnsemble(lop_bins=(2, 2, 2)).fit(clips, labels, subjects)
    yield "hinge", ActionletEnsemble("skeleton", loss="hinge", max_weight=1).fit(clips, labels, subjects)
    yield "fourier-svm", FourierSVM("skeleton").fit(clips, labels, subjects)
    yield (
        "daal",
        DAAL(preset=SMALL_PRESET, attributes=ATTRIBUTE_TABLE).fit(clips, labels, subjects).add_class("push"),
    )
    recording, spans = join_clips(clips, [1] * len(clips), 0.003, np.random.default_rng(0))
    yield "segments", Recognizer().fit([recording.between(*span) for span in spans], labels)
    recognizer.CHUNK = 6
    yield "chunks", Recognizer("skeleton").fit(clips, labels, subjects)


def compute_outputs(model, clips):
    """Return the outputs of `model` on `clips` that `test_format1.py` compares, as JSON values."""
    outputs = {"classes": model.classes_.tolist(), "probabilities": model.predict_proba(clips).tolist()}
    outputs["predictions"] = [asdict(prediction) for prediction in model.recognize(clips)]
    outputs["actionlets"] = [
        asdict(actionlet_record) for actionlet_record in getattr(model, "actionlets_", [])
    ]
    outputs["nearest"] = [example.name for example in actionlet.explain(model, clips[0]).nearest]
    if getattr(model, "table_", None):
        outputs["attributes"] = model.predict_attributes(clips).tolist()
    return outputs


if __name__ == "__main__":
    assert actionlet.__version__ == "0.1.0"
    warnings.simplefilter("ignore")
    joint_coder.JointCoder.fit.__func__.__defaults__ = (24,)
    test_set = make_dataset(["wave", "kick", "bow", "push"], subjects=1, takes=1, depth=True, fps=15, seed=2)
    test_clips = [select_joints(clip) for clip in test_set.clips]
    arrays = {"joints": JOINT_NAMES, "camera": list(asdict(test_clips[0].depth.lens).values())}
    for index, clip in enumerate(test_clips):
        arrays |= {f"positions_{index}": clip.positions, f"depth_{index}": clip.depth.source}
    np.savez_compressed(FIXTURE_DIRECTORY / "clips.npz", **arrays)
    expected_outputs = {}
    for model_name, model in fit_models():
        actionlet.save_model(model, FIXTURE_DIRECTORY / f"{model_name}.actionlet")
        expected_outputs[model_name] = compute_outputs(model, test_clips)
    (FIXTURE_DIRECTORY / "answers.json").write_text(json.dumps(expected_outputs))
