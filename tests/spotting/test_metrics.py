import numpy as np
import pytest

from actionlet import Event, InputError
from actionlet.spotting.metrics import AnnotatedRecording, score_events


def test_score_events_matches_manually_computed_scores(recording):
    ground_truth = AnnotatedRecording(
        recording, np.array([[0, 2], [4, 6], [8, 9]]), np.array(["a", "a", "b"])
    )
    events = [
        Event("a", start=0, end=2, probability=0.9, reported=2.5),
        # The next event is a false alarm, because the first event, which has a higher probability, is already matched
        # to the true event from 0 to 2 s.
        Event("a", start=0, end=1.9, probability=0.8),
        Event("a", start=4.5, end=6, probability=0.7, reported=6.1),
        # The next event is a false alarm, because its intersection over union with the true event from 8 to 9 s is 1/3,
        # which is below `overlap=0.5`.
        Event("b", start=8, end=11, probability=0.9),
    ]
    metrics_by_name = score_events([ground_truth], [events], overlap=0.5)
    assert metrics_by_name["missed"] == 1
    assert metrics_by_name["false_alarms"] == 2
    assert metrics_by_name["exact_counts"] == 0
    assert metrics_by_name["f1"] == pytest.approx(4 / 7)
    assert metrics_by_name["map"] == pytest.approx((1 + 2 / 3) / 4)
    assert metrics_by_name["delay"] == pytest.approx(0.3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("events", [[], [Event("a", start=0, end=2, probability=0.9)]])
def test_score_events_without_true_events_measures_only_false_alarms(recording, events):
    ground_truth = AnnotatedRecording(recording, np.empty((0, 2)), np.array([], str))
    metrics_by_name = score_events([ground_truth], [events], overlap=0.5)
    assert [metrics_by_name[name] for name in ("f1", "precision", "recall", "map")] == [None] * 4
    assert metrics_by_name["false_alarms_per_minute"] == pytest.approx(60 * len(events) / recording.duration)


def test_score_events_rejects_empty_list_of_recordings():
    with pytest.raises(InputError, match="at least one recording"):
        score_events([], [], overlap=0.5)
