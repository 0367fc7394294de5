import sys

import numpy as np
import pytest

from actionlet import InputError, Spotter
from actionlet.datasets.synthetic import make_dataset
from actionlet.spotting.concatenation import concatenate_clips
from actionlet.spotting.evaluation import replay_recording


def get_person_labels(events, person):
    return [event.label for event in events if event.person == person]


def test_spotter_reports_every_event_within_one_second(fitted_model, ground_truth, compute_f1):
    events = replay_recording(fitted_model, ground_truth.recording)
    assert compute_f1(ground_truth, events) == 1
    assert max(event.reported - event.end for event in events) < 1


def test_spotter_events_do_not_depend_on_later_frames(fitted_model, recording):
    events = replay_recording(fitted_model, recording)
    truncated_recording = recording.during(0, events[2].reported)
    assert replay_recording(fitted_model, truncated_recording)[:3] == events[:3]


def test_spotter_warns_about_times_in_milliseconds(fitted_model, recording):
    with pytest.warns(UserWarning, match="milliseconds"):
        replay_recording(fitted_model, recording.replace(times=1000 * recording.times))


def test_spotter_separates_people_despite_dropped_frames_and_track_timeout(
    fitted_model, ground_truth, recording, expected_labels
):
    spotter = Spotter(fitted_model)
    is_received = np.random.default_rng(0).random(recording.n_frames) > 0.3
    # The frames of the person "leaves" stop 0.1 s after the first event ends.
    exit_time = ground_truth.spans[0, 1] + 0.1
    events = []
    for time, pose in zip(recording.times[is_received], recording.positions[is_received], strict=True):
        events += spotter.push(time, pose, "stays")
        if time < exit_time:
            events += spotter.push(time, pose + 1, "leaves")
    assert get_person_labels(events + spotter.finish(), "stays") == expected_labels
    assert get_person_labels(events, "leaves") == ["wave"]


def test_spotter_accepts_different_time_origin_per_person(fitted_model, recording, expected_labels):
    spotter = Spotter(fitted_model)
    events = []
    for time, pose in zip(recording.times, recording.positions, strict=True):
        events += spotter.push(time, pose, "a")
        events += spotter.push(time + 500, pose, "b")
    events += spotter.finish()
    assert get_person_labels(events, "a") == expected_labels
    assert get_person_labels(events, "b") == expected_labels


def test_spotter_emits_no_events_and_bounds_memory_for_standing_people(fitted_model, recording):
    frames_per_person = 3000
    spotter = Spotter(fitted_model)
    rng = np.random.default_rng(0)
    allocated_block_counts = []
    for frame_index in range(6 * frames_per_person):
        pose = recording.positions[0] + rng.normal(0, 0.01, (20, 3))
        assert not spotter.push(frame_index / 30, pose, person=frame_index // frames_per_person)
        if (frame_index + 1) % frames_per_person == 0:
            allocated_block_counts.append(sys.getallocatedblocks())
    assert max(allocated_block_counts[1:]) - allocated_block_counts[1] < 2000


@pytest.mark.parametrize(
    ("time", "joint_count", "message"),
    [
        (0.9, 20, "time must not decrease, got 0.9 after 1"),
        (np.nan, 20, "time must be a finite number of seconds"),
        (2, 5, r"positions must have shape \(20, 3\), got \(5, 3\)"),
    ],
    ids=["decreasing time", "NaN time", "too few joints"],
)
def test_push_rejects_invalid_frame_without_emitting_events(
    fitted_model, recording, time, joint_count, message
):
    spotter = Spotter(fitted_model)
    pose = recording.positions[0]
    spotter.push(1.0, pose)
    with pytest.raises(InputError, match=message):
        spotter.push(time, pose[:joint_count])
    assert spotter.finish() == []


def test_spotter_warns_when_most_movement_matches_no_action(fitted_model):
    unknown_clips = make_dataset(["sit down"], subjects=8, takes=4).clips
    recording, _ = concatenate_clips(
        unknown_clips, [0.5] * len(unknown_clips), 0.003, np.random.default_rng(0)
    )
    with pytest.warns(UserWarning, match="Person 1, up to .* match no action"):
        replay_recording(fitted_model, recording)
