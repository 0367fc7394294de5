"""Per-frame vector signals of each joint, from which the default recogniser computes its features."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from msgspec import field

from actionlet.core import Array, Record, Skeleton

# The signals that `compute_joint_signals` describes. Model files store indices that depend on the order of
# `SIGNALS`, so the order must not change.
SIGNALS = (
    "bone_direction",
    "mean_offset",
    "velocity",
    "acceleration",
    "head_offset",
    "opposite_offset",
    "displacement",
    "timed_velocity",
    "bone_offset",
    "bone_velocity",
)
# The signals whose horizontal length is a channel too, with the value that is subtracted to centre that length. The
# horizontal length and the vertical component do not depend on the heading, which a tracker estimates poorly from the
# side and reverses from behind.
HORIZONTAL_LENGTH_OFFSETS = {"bone_direction": 0.5, "head_offset": 0.7, "timed_velocity": 0.0}
# Index of bone_direction in `SIGNALS`.
_BONE_DIRECTION_INDEX = 0
# Index of velocity in `SIGNALS`.
_VELOCITY_INDEX = 2
# Index of displacement in `SIGNALS`.
_DISPLACEMENT_INDEX = 6
# Index of timed_velocity in `SIGNALS`.
_TIMED_VELOCITY_INDEX = 7
# The signals that are linear filters over time: mean_offset, velocity and acceleration.
_TEMPORAL_SLICE = slice(1, 4)
# The signals that are relative to a reference joint: head_offset and opposite_offset.
_REFERENCE_OFFSET_SLICE = slice(4, 6)
# The entries of `SIGNALS` whose vector length r is rescaled to log(1 + r / scale) by `_rescale_signals`: head_offset,
# opposite_offset, displacement and timed_velocity.
_LOG_COMPRESSED_SLICE = slice(4, 8)
# The signals that are linear filters of bone_direction over time: bone_offset and bone_velocity.
_BONE_MOTION_SLICE = slice(8, 10)
# The factor on `SignalSettings.mean_square_epsilon` for each signal, shape (n_signals, 1). Tracker noise is much larger
# in a short bone's direction than in a joint's position. Chosen on the development data sets.
_EPSILON_FACTORS = np.array(
    [[{"bone_offset": 30, "bone_velocity": 10}.get(name, 1)] for name in SIGNALS], np.float32
)
# The keys of `HORIZONTAL_LENGTH_OFFSETS` as indices into `SIGNALS`, and its values, shape (n_signals, 1, 1).
_HORIZONTAL_INDICES = np.array([SIGNALS.index(name) for name in HORIZONTAL_LENGTH_OFFSETS])
_HORIZONTAL_OFFSETS = np.array(list(HORIZONTAL_LENGTH_OFFSETS.values()), np.float32)[:, None, None]


class SignalSettings(Record, frozen=True):
    """Parameters of `compute_joint_signals`.

    Attributes
    ----------
    first_derivative, second_derivative
        Finite-difference matrices, shape (n_frames, n_frames), that multiply a row of frames from the right.
    log_compression_scales
        One scale each for head_offset, opposite_offset, displacement and timed_velocity. A vector of length `r` is
        rescaled to length `log(1 + r / scale)`. The unit of length is the trunk size from `compute_trunk_size`.
    mean_square_epsilon
        Added to the mean square by which a clip's motion is normalised, so that the noise of a static clip is not
        amplified.
    joint_indices
        The joints whose signals are computed, or None for all. With each joint, it has the one on the opposite side.
    bone_epsilon
        Added to a bone's squared length before it is normalised. A joint that is never tracked takes its parent's
        position, and rounding errors must not give that bone a direction.
    """

    first_derivative: Array = field(name="slope")
    second_derivative: Array = field(name="curvature")
    log_compression_scales: tuple[float, float, float, float] = field(name="knees")
    mean_square_epsilon: float = field(name="floor")
    joint_indices: tuple[int, ...] | None = None
    bone_epsilon: float = 1e-12

    @classmethod
    def from_frame_count(
        cls, frame_count: int, joint_indices: tuple[int, ...] | None = None
    ) -> SignalSettings:
        """Create the default settings for tracks of a given length.

        Parameters
        ----------
        frame_count
            Number of frames in each track.
        joint_indices
            The value of the attribute `joint_indices`.

        Returns
        -------
        SignalSettings
            Settings with central differences as derivatives.
        """
        identity_matrix = np.eye(frame_count, dtype=np.float32)
        return cls(
            first_derivative=np.asarray(np.gradient(identity_matrix, axis=1)),
            second_derivative=np.pad(np.diff(identity_matrix, 2, axis=1), [(0, 0), (1, 1)]),
            # The scales are 0.5 trunk sizes for head_offset and opposite_offset, one trunk size per clip (1 /
            # frame_count per frame) for displacement, and 0.3 trunk sizes per second for timed_velocity.
            log_compression_scales=(0.5, 0.5, 1 / frame_count, 0.3),
            mean_square_epsilon=1e-3,
            joint_indices=joint_indices,
            bone_epsilon=1e-6,
        )

    @cached_property
    def temporal_filters(self) -> Array:
        """The matrices that subtract the mean and take the two derivatives, shape (3, n_frames, n_frames)."""
        frame_count = len(self.first_derivative)
        centering_matrix = np.eye(frame_count, dtype=np.float32) - 1 / frame_count
        return np.array([centering_matrix, self.first_derivative, self.second_derivative])


def compute_joint_signals(
    normalized_tracks: Array, timestamps: Array, skeleton: Skeleton, settings: SignalSettings
) -> Array:
    """Compute every signal of `SIGNALS` for each joint and frame.

    - bone_direction is the unit vector from the joint's parent to the joint.
    - mean_offset is the offset from the joint's mean position, and velocity and acceleration are its derivatives
      per frame. Each is normalised over the whole clip, so it does not depend on the amplitude of the motion.
    - head_offset and opposite_offset are the positions relative to the head and to the same joint on the other side.
    - displacement and timed_velocity are the velocity per frame and per second. They preserve amplitude and tempo.
    - bone_offset and bone_velocity are mean_offset and velocity of bone_direction, so they ignore translation.

    Parameters
    ----------
    normalized_tracks
        Result of `normalise`, shape (n_clips, n_frames, n_joints, n_axes).
    timestamps
        Time of each frame in seconds, shape (n_clips, n_frames).
    skeleton
        Joint names and bones, in the order of the joint axis.
    settings
        Derivative matrices and scaling constants.

    Returns
    -------
    ndarray
        Shape (n_channels, n_clips, n_frames). `get_channel_indices` gives the order of the channels.
    """
    clip_count, frame_count, skeleton_joint_count, axis_count = normalized_tracks.shape
    joint_indices, bone_operator, reference_operators = _get_joint_operators(skeleton, settings.joint_indices)
    joint_count = len(joint_indices)
    vector_channel_count = len(SIGNALS) * joint_count * axis_count
    channel_count = vector_channel_count + len(_HORIZONTAL_INDICES) * joint_count
    channels = np.empty((channel_count, clip_count * frame_count), np.float32)
    signals = channels[:vector_channel_count].reshape(len(SIGNALS), joint_count, axis_count, -1)
    signals_by_joint = signals.reshape(len(SIGNALS), joint_count, -1)
    signals_by_frame = signals.reshape(len(SIGNALS), -1, frame_count)

    positions = normalized_tracks.transpose(2, 3, 0, 1).reshape(skeleton_joint_count, -1)
    np.matmul(reference_operators, positions, out=signals_by_joint[_REFERENCE_OFFSET_SLICE])
    selected_positions = positions.take(joint_indices, axis=0).reshape(-1, frame_count)
    np.matmul(selected_positions, settings.temporal_filters, out=signals_by_frame[_TEMPORAL_SLICE])

    np.matmul(bone_operator, positions, out=signals_by_joint[_BONE_DIRECTION_INDEX])
    bones = signals[_BONE_DIRECTION_INDEX]
    bones /= np.sqrt(_sum_squares(bones) + settings.bone_epsilon)[:, None]
    np.matmul(
        signals_by_frame[_BONE_DIRECTION_INDEX],
        settings.temporal_filters[:2],
        out=signals_by_frame[_BONE_MOTION_SLICE],
    )

    velocities = signals[_DISPLACEMENT_INDEX] = signals[_VELOCITY_INDEX]
    seconds_per_frame = (timestamps - timestamps[:, :1]).astype(np.float32).dot(settings.first_derivative)
    np.divide(velocities, np.maximum(seconds_per_frame.ravel(), 1e-3), out=signals[_TIMED_VELOCITY_INDEX])
    _rescale_signals(signals, frame_count, settings)

    # Axis 1 is vertical, so the even axes are horizontal.
    horizontal_vectors = signals[:, :, ::2][_HORIZONTAL_INDICES]
    horizontal_lengths = channels[vector_channel_count:].reshape(len(_HORIZONTAL_INDICES), joint_count, -1)
    np.sqrt(_sum_squares(horizontal_vectors), out=horizontal_lengths)
    horizontal_lengths -= _HORIZONTAL_OFFSETS
    return channels.reshape(channel_count, clip_count, frame_count)


def _rescale_signals(signals: Array, frame_count: int, settings: SignalSettings) -> None:
    """Scale the vectors in `signals`, shape (n_signals, n_joints, n_axes, n_clips * n_frames), in place.

    Each signal in `_TEMPORAL_SLICE` and `_BONE_MOTION_SLICE` gets an RMS length of about 1 over a clip's joints and
    frames. In `_LOG_COMPRESSED_SLICE`, a length r becomes log(1 + r / scale), with the scale from
    `settings.log_compression_scales`.
    """
    signal_count, joint_count, _, _ = signals.shape
    joint_weights, frame_weights, epsilons, inverse_scales = _get_rescaling_constants(
        joint_count, frame_count, settings.mean_square_epsilon, settings.log_compression_scales
    )
    squared_norms = np.einsum("sjan,sjan->sjn", signals, signals)
    mean_squares = (joint_weights @ squared_norms).reshape(-1, frame_count).dot(frame_weights)
    rms_factors = np.reciprocal(np.sqrt(mean_squares.reshape(signal_count, -1) + epsilons))
    rms_factors = rms_factors.repeat(frame_count, axis=1)[:, None, None]
    for signal_slice in (_TEMPORAL_SLICE, _BONE_MOTION_SLICE):
        normalized_signals = signals[signal_slice]
        normalized_signals *= rms_factors[signal_slice]

    vector_norms = squared_norms[_LOG_COMPRESSED_SLICE]
    vector_norms += 1e-12
    np.sqrt(vector_norms, out=vector_norms)
    # `np.log` is twice as fast as `np.log1p`, and its rounding error in the rescaled vector is below 1e-7.
    compression_factors = vector_norms * inverse_scales
    compression_factors += 1
    np.log(compression_factors, out=compression_factors)
    compression_factors /= vector_norms
    compressed_signals = signals[_LOG_COMPRESSED_SLICE]
    compressed_signals *= compression_factors[:, :, None]


@lru_cache(maxsize=32)
def _get_rescaling_constants(
    joint_count: int, frame_count: int, mean_square_epsilon: float, compression_scales: tuple[float, ...]
) -> tuple[Array, Array, Array, Array]:
    """Return the weights of a mean over joints and over frames, each signal's epsilon, and the inverse scales."""
    return (
        np.full(joint_count, 1 / joint_count, np.float32),
        np.full(frame_count, 1 / frame_count, np.float32),
        mean_square_epsilon * _EPSILON_FACTORS,
        1 / np.array(compression_scales, np.float32)[:, None, None],
    )


def _sum_squares(vectors: Array) -> Array:
    """Return the squared norms of `vectors`, whose components are on the second to last axis."""
    return np.add.reduce(np.square(vectors), axis=-2)


def get_channel_indices(joint_count: int, axis_count: int) -> tuple[Array, Array]:
    """Return the rows of the result of `compute_joint_signals`.

    Parameters
    ----------
    joint_count
        Number of joints whose signals are computed.
    axis_count
        Number of spatial axes, 2 or 3.

    Returns
    -------
    vector_indices : ndarray
        The rows of `SIGNALS`, shape (n_signals, n_joints, n_axes).
    horizontal_indices : ndarray
        The rows of the horizontal lengths, shape (len(HORIZONTAL_LENGTH_OFFSETS), n_joints).
    """
    vector_indices = np.arange(len(SIGNALS) * joint_count * axis_count).reshape(-1, joint_count, axis_count)
    horizontal_indices = vector_indices.size + np.arange(len(HORIZONTAL_LENGTH_OFFSETS) * joint_count)
    return vector_indices, horizontal_indices.reshape(-1, joint_count)


def get_channel_mirror_map(opposite_joints: Sequence[int], axis_count: int) -> tuple[Array, Array]:
    """Return how a left-right reflection permutes and negates the channels.

    Parameters
    ----------
    opposite_joints
        For each joint whose signals are computed, the index among those joints of its counterpart on the other side.
    axis_count
        Number of spatial axes, 2 or 3.

    Returns
    -------
    mirrored_indices : ndarray
        Index of each channel's counterpart, shape (n_channels,).
    signs : ndarray
        -1 for the channels of the x axis and 1 for the others, shape (n_channels,).
    """
    vector_indices, horizontal_indices = get_channel_indices(len(opposite_joints), axis_count)
    mirrored_indices = np.append(vector_indices[:, opposite_joints], horizontal_indices[:, opposite_joints])
    mirror_signs = np.ones(len(mirrored_indices), np.float32)
    mirror_signs[vector_indices[..., 0]] = -1
    return mirrored_indices, mirror_signs


@lru_cache(maxsize=32)
def _get_joint_operators(
    skeleton: Skeleton, joint_indices: tuple[int, ...] | None
) -> tuple[Array, Array, Array]:
    """Return `joint_indices` (all joints for None) as an array, and their rows of `get_joint_difference_operators`."""
    selected_indices = np.array(joint_indices or range(len(skeleton)))
    bone_operator, reference_operators = get_joint_difference_operators(skeleton)
    return (
        selected_indices,
        bone_operator[selected_indices],
        reference_operators.take(selected_indices, axis=1),
    )


@lru_cache(maxsize=32)
def get_joint_difference_operators(skeleton: Skeleton) -> tuple[Array, Array]:
    """Return the matrices that subtract a reference joint from each joint of a pose.

    Where the skeleton lacks the reference joint, the centroid of all joints is subtracted.

    Parameters
    ----------
    skeleton
        Joint names, bones and left-right pairs.

    Returns
    -------
    bone_operator : ndarray
        Subtracts each joint's parent, shape (n_joints, n_joints).
    reference_operators : ndarray
        The first subtracts the head, and the second the opposite joint. Shape (2, n_joints, n_joints).
    """
    identity_matrix = np.eye(len(skeleton), dtype=np.float32)
    centroid_weights = np.full_like(identity_matrix, 1 / len(identity_matrix))
    parent_weights = centroid_weights.copy()
    if "pelvis" in skeleton:
        parent_weights[skeleton.index["pelvis"]] = identity_matrix[skeleton.index["pelvis"]]
    for parent, child in reversed(skeleton.edges):
        # A bone that joins a joint to its own mirror counterpart, such as left hip to right hip, is skipped. Only one
        # of the two joints would have the other as its parent, so their signals would not be mirror images.
        if skeleton.mirror[parent] != child:
            parent_weights[child] = identity_matrix[parent]
    head_indices = skeleton.find(["head", "nose", "neck", "wrist"])[:1]
    head_weights = identity_matrix[head_indices] if head_indices else centroid_weights
    opposite_weights = identity_matrix[list(skeleton.mirror)]
    is_unpaired = opposite_weights.diagonal() == 1
    opposite_weights[is_unpaired] = centroid_weights[is_unpaired]
    return identity_matrix - parent_weights, np.array(
        [identity_matrix - head_weights, identity_matrix - opposite_weights]
    )
