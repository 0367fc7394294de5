"""Causal per-frame features in body coordinates: no frame's features depend on a later frame.

The features are thresholded random projections, as in `actionlet.features.random_features`.
Each frame is normalised separately,
because a stream, unlike a trimmed clip, cannot be normalised as a whole.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import field

from actionlet.core import Array, Record, Skeleton
from actionlet.features.joint_signals import get_joint_difference_operators
from actionlet.features.normalization import get_body_axis_operators, get_trunk_operators
from actionlet.features.random_features import make_random_projections

# Frame rate to which every stream is resampled. At this rate, an action as short as 1/3 s still has five frames.
SPOTTING_FPS = 15
# The per-joint signals, in the order of axis 1 of `FrameEncoder.compute_signals`. Saved models depend on this order.
SIGNALS = ("bone", "position", "velocity", "displacement")
# Groups of signals that are projected together. A block is the channels (scalar components of the signals) of one group
# for one set of joints, and each block has its own random projections.
SIGNAL_GROUPS = (("bone",), ("position", "velocity"), ("bone", "velocity"), ("displacement",))
# Target number of random features per frame. It is divided equally among the blocks, each of which combines one set of
# joints with one entry of `SIGNAL_GROUPS`.
FEATURE_COUNT = 576
# Range of the thresholds, in standard deviations of a projection, that a projection must exceed to give a non-zero
# feature. The range is lower than `random_features.PROJECTION_THRESHOLD_RANGE`, which is used for trimmed clips. With a
# lower threshold, each feature is non-zero for more poses, so fewer features give the same accuracy.
PROJECTION_THRESHOLD_RANGE = (0.3, 1.3)
# Edges of the time windows over which features are averaged, in frames before the current frame. At `SPOTTING_FPS`, the
# shortest window (2 frames) spans 0.13 s, and all windows together (45 frames) span 3 s.
WINDOW_EDGE_FRAMES = (0, 2, 5, 9, 15, 24, 45)


class FrameEncoder(Record, frozen=True, eq=False):
    """Encoder of poses as thresholded random projections, pooled over recent frames.

    `projections` has shape (n_channels, n_features). A channel is one scalar component of the `SIGNALS`, and each
    feature is computed from one block (subset) of channels. A feature's threshold is its entry of `thresholds` times
    the weighted norm of its block's channels. `squared_block_scales` has the squared weights of those norms, shape
    (n_channels, n_blocks). `windows` has the pooling weights, shape (n_windows, n_frames), with the latest frame last.

    `log_compression_scales` are the magnitudes, in mean bone lengths, above which position, velocity and
    displacement grow logarithmically. `displacement_frames` is the interval over which displacement is measured.
    """

    skeleton: Skeleton
    projections: Array = field(name="cones")
    squared_block_scales: Array = field(name="blocks")
    thresholds: Array = field(name="narrowness")
    windows: Array
    log_compression_scales: tuple[float, float, float] = field(default=(0.75, 0.09, 0.375), name="knees")
    displacement_frames: int = field(default=6, name="course_frames")

    @property
    def history_frames(self) -> int:
        """The number of earlier frames on which a frame's pooled features depend."""
        return self.displacement_frames + self.windows.shape[1] - 1

    @cached_property
    def _operators(self) -> Array:
        """The linear map from joints to bone vectors, trunk-centred positions and the body's left-to-right axis."""
        centering_operator = (
            np.eye(len(self.skeleton), dtype=np.float32) - get_trunk_operators(self.skeleton)[0]
        )
        return np.vstack(
            [
                get_joint_difference_operators(self.skeleton)[0],
                centering_operator,
                get_body_axis_operators(self.skeleton)[1],
            ]
        )

    def compute_signals(self, poses: Array) -> Array:
        """Compute the `SIGNALS` of `poses[self.displacement_frames :]`. The earlier poses serve only as history.

        The signals are each bone's direction, and each joint's position relative to the trunk, velocity per frame and
        displacement. The result has shape (n_frames, n_signals, n_joints, n_axes).
        """
        lag_frame_count = self.displacement_frames
        _, joint_count, axis_count = poses.shape
        current_poses = poses[lag_frame_count:]
        body_vectors = self._operators @ current_poses
        signals = np.empty((len(current_poses), len(SIGNALS), joint_count, axis_count), np.float32)
        signals[:, :2] = body_vectors[:, :-1].reshape(len(current_poses), 2, joint_count, axis_count)
        signals[:, 2] = (current_poses - poses[lag_frame_count - 2 : -2]) / 2
        signals[:, 3] = current_poses - poses[:-lag_frame_count]
        signal_norms = np.sqrt(np.vecdot(signals, signals) + 1e-12)
        mean_bone_lengths = signal_norms[:, 0].sum(axis=1) / joint_count
        compression_scales = (
            np.array(self.log_compression_scales, np.float32)[:, None] * mean_bone_lengths[:, None, None]
        )
        signal_gains = 1 / signal_norms
        signal_gains[:, 1:] *= np.log1p(signal_norms[:, 1:] / compression_scales)
        signals *= signal_gains[..., None]
        if axis_count == 3:
            # With x + iz as a complex number, a rotation about the vertical axis is a multiplication by a complex
            # number of magnitude 1. `rotations` is the complex conjugate of the body's left-to-right axis,
            # `body_vectors[:, -1]`, so multiplying by its normalised value aligns that axis with the x axis. If the
            # skeleton has no left-to-right axis, the vector is zero, and the 1e-3 term makes the rotation the identity.
            rotations = (
                body_vectors[:, -1, 0] - 1j * body_vectors[:, -1, 2] + np.float32(1e-3) * mean_bone_lengths
            )
            rotated_xz = (signals[..., 0] + 1j * signals[..., 2]) * (rotations / np.abs(rotations))[
                :, None, None
            ]
            signals[..., 0], signals[..., 2] = rotated_xz.real, rotated_xz.imag
        return signals

    def encode(self, signals: Array) -> Array:
        """Return the rectified random projections of `signals`, shape (n_frames, n_features)."""
        channels = signals.reshape(len(signals), -1)
        projection_responses = (channels @ self.projections).reshape(
            len(channels), self.squared_block_scales.shape[1], -1
        )
        projection_responses -= (
            np.sqrt(np.square(channels) @ self.squared_block_scales)[..., None] * self.thresholds
        )
        return np.maximum(projection_responses, 0, out=projection_responses).reshape(len(channels), -1)

    def pool_features(self, features: Array, rows: slice = slice(None)) -> Array:
        """Pool `features` over each of `windows`, for the frames that have enough earlier frames to fill them all.

        `rows` selects among those frames. The result has shape (n_rows, n_windows * n_features).
        """
        window_frame_count = self.windows.shape[1]
        history_shape = (len(features) - window_frame_count + 1, window_frame_count, features.shape[1])
        history_strides = (features.strides[0], *features.strides)
        feature_histories = np.ndarray(history_shape, features.dtype, features, strides=history_strides)[rows]
        pooled_features = self.windows @ feature_histories
        return np.sqrt(pooled_features, out=pooled_features).reshape(len(pooled_features), -1)


def build_frame_encoder(
    skeleton: Skeleton, axis_count: int, joint_sets: Sequence[Sequence[int]], seed: int
) -> FrameEncoder:
    """Create an encoder with random projections for each of `joint_sets` and its mirror image."""
    signal_shape = (len(SIGNALS), len(skeleton), axis_count)
    channel_count = len(SIGNALS) * len(skeleton) * axis_count
    channel_indices = np.arange(channel_count).reshape(signal_shape)
    mirrored_joint_sets = [[skeleton.mirror[joint] for joint in joints] for joints in joint_sets]
    unique_joint_sets = dict.fromkeys(tuple(sorted(joints)) for joints in (*joint_sets, *mirrored_joint_sets))
    blocks = [(joints, signal_group) for joints in unique_joint_sets for signal_group in SIGNAL_GROUPS]
    block_channels = [
        channel_indices[np.ix_([SIGNALS.index(name) for name in signal_group], joints)].ravel()
        for joints, signal_group in blocks
    ]
    block_scales = [
        np.full(len(channels), len(joints) ** -0.5, np.float32)
        for channels, (joints, _) in zip(block_channels, blocks, strict=True)
    ]
    features_per_block = max(FEATURE_COUNT // len(blocks), 4)
    projections = np.zeros((channel_count, len(blocks), features_per_block), np.float32)
    squared_block_scales = np.zeros(projections.shape[:2], np.float32)
    thresholds = np.zeros(projections.shape[1:], np.float32)
    block_weights = make_random_projections(
        block_scales, features_per_block, seed, PROJECTION_THRESHOLD_RANGE
    )
    for block_index, projection_weights in enumerate(block_weights):
        channels = block_channels[block_index]
        # `projection_weights` has one column for each feature. Its rows are the weights of `channels`, followed by one
        # row with each feature's threshold, negated.
        projections[channels, block_index] = projection_weights[:-1]
        thresholds[block_index] = -projection_weights[-1]
        squared_block_scales[channels, block_index] = block_scales[block_index] ** 2
    window_indices = np.digitize(np.arange(WINDOW_EDGE_FRAMES[-1])[::-1], WINDOW_EDGE_FRAMES[1:])
    windows = np.eye(len(WINDOW_EDGE_FRAMES) - 1, dtype=np.float32)[:, window_indices]
    windows /= windows.sum(axis=1, keepdims=True)
    return FrameEncoder(
        skeleton, projections.reshape(channel_count, -1), squared_block_scales, thresholds, windows
    )
