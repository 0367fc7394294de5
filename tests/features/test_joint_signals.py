"""`compute_joint_signals` agrees with a direct computation of each signal's definition."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from actionlet.core import LAYOUTS
from actionlet.features.joint_signals import (
    SIGNALS,
    SignalSettings,
    compute_joint_signals,
    get_channel_indices,
    get_channel_mirror_map,
)

SKELETON = LAYOUTS["kinect-v1"]
FRAME_COUNT = 7
# The joints whose signals are compared with their definitions, each with its parent and its opposite joint.
REFERENCE_JOINTS = {
    "left_elbow": ("left_shoulder", "right_elbow"),
    "right_ankle": ("right_knee", "left_ankle"),
    "right_elbow": ("right_shoulder", "left_elbow"),
    "left_ankle": ("left_knee", "right_ankle"),
}


def make_random_tracks(rng, axis_count):
    """Return the tracks and uneven timestamps of three clips, with motion above and below the noise floor."""
    amplitudes = np.array([0.5, 0.1, 0.01])[:, None, None, None]
    motion = amplitudes * rng.normal(size=(3, FRAME_COUNT, len(SKELETON), axis_count))
    tracks = rng.normal(size=(3, 1, len(SKELETON), axis_count)) + motion
    return tracks.astype(np.float32), 1e9 + rng.uniform(0.02, 0.2, (3, FRAME_COUNT)).cumsum(axis=1)


def compute_lengths(vectors):
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def normalize_rms(vectors, epsilon=1e-3):
    return vectors / np.sqrt(np.square(compute_lengths(vectors)).mean() + epsilon)


def compress_lengths(vectors, scale):
    return vectors / compute_lengths(vectors) * np.log1p(compute_lengths(vectors) / scale)


def compute_expected_signals(track, times):
    """Return each signal of `REFERENCE_JOINTS` in one clip by name, shape (n_frames, n_joints, n_axes)."""
    parent_names, opposite_names = zip(*REFERENCE_JOINTS.values(), strict=True)
    positions, parents, opposites, heads = (
        track[:, [SKELETON.index[name] for name in names]].astype(float)
        for names in (REFERENCE_JOINTS, parent_names, opposite_names, ["head"])
    )
    bones = (positions - parents) / np.hypot(compute_lengths(positions - parents), 1e-3)
    velocities = np.gradient(positions, axis=0)
    accelerations = np.zeros_like(positions)
    accelerations[1:-1] = positions[2:] - 2 * positions[1:-1] + positions[:-2]
    return {
        "bone_direction": bones,
        "mean_offset": normalize_rms(positions - positions.mean(axis=0)),
        "velocity": normalize_rms(velocities),
        "acceleration": normalize_rms(accelerations),
        "head_offset": compress_lengths(positions - heads, 0.5),
        "opposite_offset": compress_lengths(positions - opposites, 0.5),
        "displacement": compress_lengths(velocities, 1 / FRAME_COUNT),
        "timed_velocity": compress_lengths(velocities / np.gradient(times)[:, None, None], 0.3),
        "bone_offset": normalize_rms(bones - bones.mean(axis=0), epsilon=3e-2),
        "bone_velocity": normalize_rms(np.gradient(bones, axis=0), epsilon=1e-2),
    }


@given(st.integers(0, 10_000), st.sampled_from([2, 3]))
def test_compute_joint_signals_matches_definitions(seed, axis_count):
    tracks, timestamps = make_random_tracks(np.random.default_rng(seed), axis_count)
    joint_indices = tuple(SKELETON.index[name] for name in REFERENCE_JOINTS)
    settings = SignalSettings.from_frame_count(FRAME_COUNT, joint_indices)
    channels = compute_joint_signals(tracks, timestamps, SKELETON, settings)
    vector_indices, horizontal_indices = get_channel_indices(len(joint_indices), axis_count)
    for clip_index, (track, times) in enumerate(zip(tracks, timestamps, strict=True)):
        frame_channels = channels[:, clip_index].T
        expected_signals = compute_expected_signals(track, times)
        for name, indices in zip(SIGNALS, vector_indices, strict=True):
            np.testing.assert_allclose(
                frame_channels[:, indices], expected_signals[name], atol=2e-4, err_msg=name
            )
        length_offsets = {"bone_direction": 0.5, "head_offset": 0.7, "timed_velocity": 0}
        for (name, offset), indices in zip(length_offsets.items(), horizontal_indices, strict=True):
            expected_lengths = np.linalg.norm(np.delete(expected_signals[name], 1, axis=2), axis=2) - offset
            np.testing.assert_allclose(frame_channels[:, indices], expected_lengths, atol=2e-4, err_msg=name)


@given(st.integers(0, 10_000), st.sampled_from([2, 3]))
def test_get_channel_mirror_map_matches_signals_of_mirrored_tracks(seed, axis_count):
    tracks, timestamps = make_random_tracks(np.random.default_rng(seed), axis_count)
    mirrored_tracks = tracks[:, :, SKELETON.mirror] * np.float32([-1, 1, 1][:axis_count])
    settings = SignalSettings.from_frame_count(FRAME_COUNT)
    channels = compute_joint_signals(tracks, timestamps, SKELETON, settings)
    mirrored_indices, signs = get_channel_mirror_map(SKELETON.mirror, axis_count)
    np.testing.assert_allclose(
        channels[mirrored_indices] * signs[:, None, None],
        compute_joint_signals(mirrored_tracks, timestamps, SKELETON, settings),
        atol=2e-4,
    )
