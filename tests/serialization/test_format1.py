"""Format 1 models saved by release 0.1.0 reproduce that release's outputs. `make_format1.py` generates the fixtures."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from msgspec import to_builtins

from actionlet import Camera, Clip, DepthVideo, explain, load_model, save_model
from actionlet.core.errors import ActionletWarning
from actionlet.methods.daal.presets import PRESETS

FIXTURE_DIRECTORY = Path(__file__).parent / "format1"
EXPECTED_OUTPUTS = json.loads((FIXTURE_DIRECTORY / "answers.json").read_text())
FPS = 15


@pytest.fixture(scope="module")
def clips():
    arrays = np.load(FIXTURE_DIRECTORY / "clips.npz")
    camera = Camera(*arrays["camera"][:4], mirrored=bool(arrays["camera"][4]))
    videos = [DepthVideo(arrays[f"depth_{index}"], camera, fps=FPS) for index in range(4)]
    return [
        Clip(arrays[f"positions_{index}"], arrays["joints"].tolist(), FPS, depth=video)
        for index, video in enumerate(videos)
    ]


# A warning would mean that the model was refitted, as it is for a clip that lacks some of its inputs.
@pytest.mark.filterwarnings("error::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize("is_resaved", [False, True], ids=["released", "resaved"])
@pytest.mark.parametrize("model_name", EXPECTED_OUTPUTS)
def test_format1_model_matches_released_outputs(model_name, is_resaved, clips, tmp_path):
    if model_name.startswith("daal"):
        pytest.importorskip("torch")
    model = load_model(FIXTURE_DIRECTORY / f"{model_name}.actionlet")
    if is_resaved:
        save_model(model, tmp_path / "resaved.actionlet")
        model = load_model(tmp_path / "resaved.actionlet")
    expected_outputs = EXPECTED_OUTPUTS[model_name]
    assert model.classes_.tolist() == expected_outputs["classes"]
    np.testing.assert_allclose(model.predict_proba(clips), expected_outputs["probabilities"], atol=1e-3)
    for prediction, expected_prediction in zip(
        model.recognize(clips), expected_outputs["predictions"], strict=True
    ):
        assert prediction.label == expected_prediction["label"]
        assert prediction.known == expected_prediction["known"]
        assert prediction.novelty == pytest.approx(expected_prediction["novelty"], rel=5e-3, abs=1e-4)
    # The JSON round trip converts tuples to lists, as in the expected outputs.
    actionlets = json.loads(json.dumps(to_builtins(model.actionlets_)))
    for actionlet, expected_actionlet in zip(actionlets, expected_outputs["actionlets"], strict=True):
        assert actionlet == expected_actionlet | {"weight": pytest.approx(expected_actionlet["weight"])}
    assert [example.name for example in explain(model, clips[0]).nearest] == expected_outputs["nearest"]
    if "attributes" in expected_outputs:
        np.testing.assert_allclose(model.predict_attributes(clips), expected_outputs["attributes"], atol=1e-3)


@pytest.mark.parametrize("model_name", ["auto", "added-class", "actionlet", "chunks", "segments"])
def test_format1_model_classifies_clips_with_missing_joint(model_name, clips):
    model = load_model(FIXTURE_DIRECTORY / f"{model_name}.actionlet")
    reduced_clips = [Clip(clip.positions[:, 1:], clip.skeleton.joints[1:], FPS) for clip in clips[:3]]
    with pytest.warns(ActionletWarning, match="5 of the model's 6 joints"):
        assert model.predict(reduced_clips).tolist() == ["wave", "kick", "bow"]


def test_format1_model_retains_background_recording():
    [recording] = load_model(
        FIXTURE_DIRECTORY / "segments.actionlet"
    ).model_.training_set.background_recordings
    assert len(recording.spans) == 9
    assert recording.times[-1] > recording.spans.max()


def test_presets_named_in_format1_have_unchanged_sizes():
    """A format 1 file stores only the name of its entry in `PRESETS`, and not that entry's input and network sizes.

    Before changing those sizes, copy the old values into the code that migrates format 1 files.
    """
    preset_sizes = []
    for preset_name in ("compact", "paper", "paper-utkinect", "paper-pairs"):
        preset = PRESETS[preset_name]
        input_sizes = (
            preset.frames,
            preset.map_size,
            preset.levels,
            preset.volume_frames,
            preset.volume_size,
        )
        stream_sizes = [
            stream and (stream.channels, stream.hidden, stream.activations, stream.first_stride)
            for stream in (preset.joints, preset.maps, preset.volume)
        ]
        preset_sizes.append((preset.as_paper, *input_sizes, *stream_sizes))
    assert zlib.crc32(repr(preset_sizes).encode()) == 2153692116
