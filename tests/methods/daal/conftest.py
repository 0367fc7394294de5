"""Fixtures for the tests of DAAL."""

from dataclasses import replace

import numpy as np
import pytest

from actionlet import AttributeTable
from actionlet.datasets.synthetic import make_dataset
from actionlet.methods.daal.presets import PRESETS


@pytest.fixture(scope="session")
def torch():
    """Return the torch module, or skip the test if it is not installed."""
    return pytest.importorskip("torch", reason="the networks require the torch extra")


@pytest.fixture(scope="session")
def attribute_table():
    """Return a table of three classes and three attributes."""
    return AttributeTable(
        classes=("wave", "kick", "bow"),
        attributes=("arm", "leg", "upright"),
        marks=np.array([[1, 0, 1], [0, 1, 1], [0, 0, 0]], dtype=bool),
        relations=((0, 1),),
    )


@pytest.fixture(scope="session")
def depth_dataset(attribute_table):
    """Return 8 consecutive clips with skeleton and depth for each class of `attribute_table`."""
    return make_dataset(attribute_table.classes, subjects=4, takes=2, depth=True, fps=10)


@pytest.fixture(scope="session")
def make_preset():
    """Return a function that copies a named preset with a different number of epochs."""

    def copy_preset(preset_name, epoch_count):
        preset = PRESETS[preset_name]
        streams = {"joints": preset.joints, "maps": preset.maps, "volume": preset.volume}
        updated_streams = {
            stream_name: replace(stream, epochs=epoch_count)
            for stream_name, stream in streams.items()
            if stream
        }
        return replace(preset, **updated_streams)

    return copy_preset
