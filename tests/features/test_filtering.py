import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.ndimage import gaussian_filter1d, median_filter

from actionlet.features.filtering import RECOGNIZER_TRACK_SETTINGS, TrackSettings, clean_tracks


def make_random_clip(rng, frame_count):
    """Return (positions, times, fps) of a random walk, or sometimes a static pose, with missing joints."""
    positions = rng.normal(size=(frame_count, 3, 2)).cumsum(axis=0).astype(np.float32)
    is_static = rng.random() >= 0.8
    if is_static:
        positions[:] = 0
    positions[1:][rng.random((frame_count - 1, 3)) < 0.1] = np.nan
    fps = float(rng.choice([5, 15, 30, 120]))
    start_seconds = 1e9 * rng.integers(2)
    return positions, start_seconds + np.arange(frame_count) / fps, fps


@given(st.integers(0, 10_000))
def test_clean_tracks_batch_matches_single_clip_results(seed):
    rng = np.random.default_rng(seed)
    clips = [make_random_clip(rng, frame_count) for frame_count in rng.choice([1, 2, 3, 4, 9, 60], 6)]
    tracks, timestamps = clean_tracks(clips, TrackSettings())
    for clip_index, clip in enumerate(clips):
        [expected_track], [expected_timestamps] = clean_tracks([clip], TrackSettings())
        np.testing.assert_allclose(tracks[clip_index], expected_track, atol=1e-3)
        np.testing.assert_allclose(timestamps[clip_index], expected_timestamps, rtol=0, atol=1e-3)


def test_clean_tracks_matches_scipy_median_and_gaussian_filters():
    positions = np.random.default_rng(0).normal(size=(50, 4, 3))
    settings = TrackSettings(frame_count=50, motion_fraction=0, idle_fraction=0)
    [track], _ = clean_tracks([(positions, np.arange(50) / 60, 60)], settings)
    expected_track = gaussian_filter1d(median_filter(positions, (3, 1, 1)), 2, axis=0, truncate=3)
    np.testing.assert_allclose(track[8:-8], expected_track[8:-8], atol=1e-5)


def test_clean_tracks_of_single_frame_clips_do_not_blend_adjacent_clips():
    rng = np.random.default_rng(0)
    clips = [(rng.normal(size=(1, 3, 2)), np.array([1e9 * (index % 2)]), 30.0) for index in range(200)]
    tracks, timestamps = clean_tracks(clips, TrackSettings())
    for (positions, times, _), track, track_timestamps in zip(clips, tracks, timestamps, strict=True):
        np.testing.assert_array_equal(track_timestamps, np.repeat(times, 32))
        np.testing.assert_allclose(track, positions.repeat(32, axis=0), atol=1e-6)


FULL_RATE_SETTINGS = replace(RECOGNIZER_TRACK_SETTINGS, min_subsampled_fps=None)


def make_circling_clip(frame_count, fps):
    """Return (positions, times, fps) of three joints that complete one noisy circle."""
    angles = np.linspace(0, 2 * np.pi, frame_count)[:, None, None] + np.arange(6).reshape(3, 2)
    noise = np.random.default_rng(0).normal(0, 0.01, angles.shape)
    return (np.sin(angles) + noise).astype(np.float32), np.arange(frame_count) / fps, fps


@pytest.mark.parametrize(
    ("frame_count", "fps", "stride"),
    [(79, 120, 1), (80, 120, 2), (300, 25, 1), (300, 29.97, 2), (300, 30, 2), (600, 120, 8)],
)
def test_clean_tracks_with_min_subsampled_fps_matches_manually_subsampled_clip(frame_count, fps, stride):
    positions, times, _ = clip = make_circling_clip(frame_count, fps)
    # Without noise, the coordinates are monotonic, so the median filter has no effect at either frame rate.
    positions[:] = np.linspace(0, 1, frame_count)[:, None, None] ** (1 + np.arange(6).reshape(3, 2) / 10)
    expected_arrays = clean_tracks([(positions[::stride], times[::stride], fps / stride)], FULL_RATE_SETTINGS)
    for array, expected in zip(clean_tracks([clip], RECOGNIZER_TRACK_SETTINGS), expected_arrays, strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-6)


def test_clean_tracks_with_min_subsampled_fps_uses_joint_that_is_valid_in_skipped_frames_only():
    clip = make_circling_clip(300, 30)
    positions = clip[0].copy()
    positions[::2, 1] = np.nan
    tracks, _ = clean_tracks([clip, (positions, *clip[1:])], RECOGNIZER_TRACK_SETTINGS)
    np.testing.assert_allclose(tracks[1], tracks[0], atol=0.05)


@pytest.mark.parametrize("noise_fraction", [0, 0.002])
@pytest.mark.parametrize(("fps", "action_frame_count"), [(30, 5), (30, 9), (120, 20), (120, 30)])
@pytest.mark.parametrize("start_index", range(300, 304))
def test_clean_tracks_keeps_brief_action_in_long_idle_clip(
    fps, action_frame_count, start_index, noise_fraction
):
    positions = np.random.default_rng(0).normal(0, noise_fraction, (700, 3, 2)).astype(np.float32)
    action_frames = slice(start_index, start_index + action_frame_count)
    positions[action_frames, 0, 1] += np.hanning(action_frame_count + 2)[1:-1]
    clip = positions, np.arange(700) / fps, fps
    tracks, _ = clean_tracks([make_circling_clip(300, fps), clip], RECOGNIZER_TRACK_SETTINGS)
    [expected_track], _ = clean_tracks([clip], FULL_RATE_SETTINGS)
    assert expected_track.max() > 0.4
    np.testing.assert_allclose(tracks[1], expected_track, atol=1e-4)


@pytest.mark.parametrize("frame_count", [79, 80, 120])
def test_clean_tracks_with_min_subsampled_fps_keeps_tremor(frame_count):
    times = np.arange(frame_count) / 30
    positions = np.zeros((frame_count, 1, 2), np.float32)
    positions[:, 0] = np.c_[np.linspace(0, 1, frame_count), 0.02 * np.sin(2 * np.pi * 5.2 * times)]
    [track], _ = clean_tracks([(positions, times, 30)], RECOGNIZER_TRACK_SETTINGS)
    [expected_track], _ = clean_tracks([(positions, times, 30)], FULL_RATE_SETTINGS)
    assert track[1:-1, 0, 1].std() > 0.7 * expected_track[1:-1, 0, 1].std()
