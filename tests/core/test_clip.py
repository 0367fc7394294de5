"""`Clip.replace` keeps `origin` only while the clip is still a segment of that recording."""

import numpy as np
import pytest

from actionlet import Clip, Recognizer
from actionlet.spotting.concatenation import concatenate_clips


@pytest.fixture
def segment():
    positions = np.random.default_rng(0).normal(size=(60, 20, 3))
    positions[20, 3] = np.nan
    other_person = Clip(positions + 1, "kinect-v1", person="2")
    return Clip(positions, "kinect-v1", depth=np.ones((60, 4, 4)), others=[other_person]).between(0.5, 1.5)


@pytest.mark.parametrize(
    "changes", [{}, {"others": []}, {"depth": None}, {"name": "renamed"}, {"notes": ["checked"]}], ids=str
)
def test_replace_keeps_origin_for_metadata_and_removed_data(segment, changes):
    assert segment.replace(**changes).origin is segment.origin


@pytest.mark.parametrize(
    "make_changes",
    [
        lambda clip: {"positions": 2 * clip.positions},
        lambda clip: {"positions": clip.positions[::2]},
        lambda clip: {"times": 2 * clip.times},
        lambda clip: {"fps": 60},
        lambda clip: {"skeleton": clip.skeleton.joints[::-1]},
        lambda clip: {"units": "image"},
        lambda clip: {"depth": np.zeros((31, 4, 4))},
        lambda clip: {"others": [clip]},
    ],
)
def test_replace_drops_origin_for_new_data(segment, make_changes):
    assert segment.replace(**make_changes(segment)).origin is None


def test_fit_on_segments_without_other_people_stores_their_recording(synthetic_dataset):
    dataset = synthetic_dataset.take(synthetic_dataset.of_subjects([1]))
    recording, spans = concatenate_clips(dataset.clips, [1] * len(dataset), 0.003, np.random.default_rng(0))
    recording = recording.replace(others=[recording.replace(positions=recording.positions + 0.5, person="2")])
    segments = [recording.between(*span).replace(others=[]) for span in spans]
    [stored_recording] = Recognizer().fit(segments, dataset.labels).model_.training_set.background_recordings
    np.testing.assert_allclose(stored_recording.spans, spans)
    assert stored_recording.positions.shape[1] == len(recording.skeleton)
