"""Tests of DAAL's occlusion maps."""

from dataclasses import replace

import pytest

from actionlet import DAAL, InputError, Recognizer, attribute_maps


def find_peak_row(occlusion_map):
    """Return the index of the row that contains the maximum. Row 0 is the bottom of the image."""
    return occlusion_map.max(axis=1).argmax()


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("regularizer", [None, "group-lasso"])
def test_attribute_maps_locates_arm_above_leg(depth_dataset, attribute_table, make_preset, regularizer):
    preset = replace(make_preset("compact", epoch_count=10), volume=None)
    model = DAAL("depth", preset=preset, attributes=attribute_table)
    model.fit(depth_dataset.clips, depth_dataset.labels)
    wave_clip = depth_dataset.clips[0]
    kick_clip = depth_dataset.clips[8]
    arm_map = attribute_maps(model, wave_clip, regularizer).maps["arm"]
    leg_map = attribute_maps(model, kick_clip, regularizer).maps["leg"]
    assert find_peak_row(arm_map) > find_peak_row(leg_map)


def test_attribute_maps_rejects_model_of_another_method(depth_dataset):
    with pytest.raises(InputError, match="require a DAAL model, got Recognizer"):
        attribute_maps(Recognizer(), depth_dataset.clips[0])
