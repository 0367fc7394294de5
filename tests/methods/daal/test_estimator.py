"""Tests of the DAAL estimator."""

import sys

import numpy as np
import pytest

from actionlet import DAAL, InputError, evaluate, load_model, save_model


def test_fit_without_torch_reports_install_command(depth_dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install ".\[torch\]"'):
        DAAL().fit(depth_dataset.clips, depth_dataset.labels)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"evidence": "joints"}, "evidence must be one of activations, attributes, both, got 'joints'"),
        ({"evidence": "attributes"}, "requires an attribute table"),
        ({"preset": "large"}, "`preset` must be one of compact, .* got 'large'"),
        ({"preset": "paper-utkinect"}, "has no network for joints"),
    ],
)
def test_fit_rejects_invalid_parameters(depth_dataset, parameters, message):
    with pytest.raises(InputError, match=message):
        DAAL("skeleton", **parameters).fit(depth_dataset.clips, depth_dataset.labels)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("preset_name", "activation_count", "zero_shot_activation_count"),
    [("paper", 2248, 1224), ("paper-utkinect", 3072, 2048), ("paper-pairs", 5320, 4296)],
)
def test_transform_with_paper_presets_matches_dimensions_of_table_5(
    depth_dataset, make_preset, preset_name, activation_count, zero_shot_activation_count
):
    clips = depth_dataset.clips[::8]
    labels = depth_dataset.labels[::8]
    model = DAAL(preset=make_preset(preset_name, epoch_count=0)).fit(clips, labels)
    assert model.transform(clips).shape == (3, activation_count)
    zero_shot_model = DAAL(preset=model.for_zero_shot()).fit(clips, labels)
    assert zero_shot_model.transform(clips).shape == (3, zero_shot_activation_count)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("modality", ["skeleton", "depth"])
def test_daal_predicts_classes_and_attributes_of_held_out_subjects(
    depth_dataset, attribute_table, make_preset, modality
):
    model = DAAL(modality, preset=make_preset("compact", epoch_count=10), attributes=attribute_table)
    evaluation = evaluate(model, depth_dataset)
    assert evaluation.accuracy > 0.9
    assert len(evaluation.side_scores) == 4
    assert min(evaluation.side_scores.values()) > 0.9


@pytest.mark.usefixtures("torch")
def test_loaded_model_resets_device_and_predicts_identically(
    depth_dataset, attribute_table, make_preset, tmp_path
):
    model = DAAL(preset=make_preset("compact", epoch_count=1), attributes=attribute_table, device="cpu")
    model.fit(depth_dataset.clips[::4], depth_dataset.labels[::4])
    model_path = tmp_path / "model.actionlet"
    save_model(model.add_class("dance", ["arm", "leg"]), model_path)
    loaded_model = load_model(model_path)
    assert loaded_model.device == "auto"
    loaded_model.set_params(device="cpu")
    clips = depth_dataset.clips[:3]
    np.testing.assert_array_equal(loaded_model.predict_proba(clips), model.predict_proba(clips))
