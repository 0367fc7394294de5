"""Training of the frame classifier, which predicts the states of recent frames from the last 3 s of features.

A state is background, or one phase (consecutive part) of a class's action. A chain is the sequence of the states of one
class, or the single background state.

Each head of the network predicts the frame at a fixed lag before the current frame. A live feed therefore gets an
immediate prediction, which is refined when later frames arrive.
"""

from collections.abc import Iterator

import numpy as np

from actionlet.core import Array
from actionlet.core.geometry import mirror_poses
from actionlet.core.person_pairs import is_pair_skeleton, swap_persons
from actionlet.features.joint_sets import get_anatomical_joint_sets
from actionlet.pipeline.model import Model
from actionlet.spotting.augmentation import (
    LabeledSequence,
    iter_concatenated_sequences,
    iter_recorded_sequences,
)
from actionlet.spotting.class_statistics import (
    NO_CLASS_INDEX,
    find_boundary_states,
    find_mirror_classes,
    find_static_classes,
)
from actionlet.spotting.frame_features import SPOTTING_FPS, FrameEncoder, build_frame_encoder
from actionlet.spotting.network import FrameClassifier, fit_mlp

# Number of states in the chain of a class that is a movement rather than a sustained pose (a static class). With 4
# states, fast repetitions are counted less accurately, and 6 states give no improvement.
PHASE_COUNT = 5
# For each network head, the number of frames from the predicted frame to the current frame. At `SPOTTING_FPS`, these
# lags are 0.07 s, 0.4 s and 0.93 s.
LAG_FRAMES = (1, 6, 14)
# Minimum number of training frames.
# Doubling this count does not improve the scores on the public data sets, which have up to 27 classes.
MIN_TRAINING_FRAME_COUNT = 9000
# Number of training frames per chain (action class or background). The total over all chains is clipped to the range
# from `MIN_TRAINING_FRAME_COUNT` to `MAX_TRAINING_FRAME_COUNT`.
TRAINING_FRAMES_PER_CHAIN = 300
# Maximum number of training frames, for any number of classes.
MAX_TRAINING_FRAME_COUNT = 40_000
# Fraction of the training frames that come from untrimmed recordings, if the training set has any.
RECORDED_FRACTION = 0.85
# Approximate number of different speeds at which each untrimmed recording is sampled.
SPEEDS_PER_RECORDING = 4
# Stride between the training frames of concatenated clips. Adjacent frames are nearly redundant.
BASE_STRIDE_FRAMES = 4
# Maximum stride between the training frames of untrimmed recordings.
MAX_STRIDE_FRAMES = 10
# Probability of swapping left and right in a sequence. A mirrored movement only approximates a real movement of the
# other side, so the probability is below 0.5 to keep unmirrored sequences in the majority.
MIRROR_PROBABILITY = 0.4


def fit_frame_classifier(model: Model, seed: int) -> FrameClassifier:
    """Fit a frame classifier to augmented sequences from the training set of `model`."""
    training_set = model.training_set
    rng = np.random.default_rng(seed)
    skeleton = training_set.samples.skeleton
    recordings = training_set.background_recordings
    axis_count = training_set.samples.tracks.shape[3]
    encoder = build_frame_encoder(skeleton, axis_count, get_anatomical_joint_sets(skeleton), seed)
    is_static = find_static_classes(training_set)
    action_classes = [
        class_index for class_index in range(len(is_static)) if class_index != training_set.background_index
    ]
    chain_classes = np.array([NO_CLASS_INDEX, *action_classes])
    phase_counts = np.array([1, *np.where(is_static[chain_classes[1:]], 1, PHASE_COUNT)])
    mirror_classes = find_mirror_classes(model)
    row_count = min(
        max(MIN_TRAINING_FRAME_COUNT, TRAINING_FRAMES_PER_CHAIN * len(chain_classes)),
        MAX_TRAINING_FRAME_COUNT,
    )

    def sample_rows(
        sequences: Iterator[LabeledSequence], required_row_count: float, stride: float
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the features and targets of one sequence at a time, until there are `required_row_count` rows."""
        while required_row_count > 0:
            sequence = _apply_random_mirroring(next(sequences), mirror_classes, skeleton.mirror, rng)
            if is_pair_skeleton(skeleton) and rng.random() < 0.5:
                sequence = sequence._replace(poses=swap_persons(sequence.poses))
            row_step = max(round(stride / sequence.speed), 1)
            rows = slice(rng.integers(min(row_step, LAG_FRAMES[-1])), None, row_step)
            features = _compute_features(sequence, encoder, rows)
            required_row_count -= len(features)
            yield features, _compute_targets(sequence, chain_classes, phase_counts, rows)

    recorded_row_count = row_count * RECORDED_FRACTION if recordings else 0.0
    recorded_frame_count = SPOTTING_FPS * sum(np.ptp(recording.times) for recording in recordings)
    recorded_stride = np.clip(
        SPEEDS_PER_RECORDING * recorded_frame_count / (recorded_row_count + 1),
        BASE_STRIDE_FRAMES - 1,
        MAX_STRIDE_FRAMES,
    )
    action_rows = np.flatnonzero(training_set.class_indices != training_set.background_index)
    concatenated_sequences = iter_concatenated_sequences(
        training_set, action_rows, find_boundary_states(model, is_static), rng
    )
    feature_target_chunks = [
        *sample_rows(iter_recorded_sequences(recordings, rng), recorded_row_count, recorded_stride),
        *sample_rows(concatenated_sequences, row_count - recorded_row_count, BASE_STRIDE_FRAMES),
    ]
    features, targets = map(np.concatenate, zip(*feature_target_chunks, strict=True))
    feature_target_chunks.clear()
    return FrameClassifier(
        encoder=encoder,
        lags=LAG_FRAMES,
        chain_classes=chain_classes,
        phase_counts=phase_counts,
        priors=targets.mean(axis=(0, 1)),
        network=fit_mlp(features, targets, rng),
    )


def _apply_random_mirroring(
    sequence: LabeledSequence,
    mirror_classes: Array,
    mirror_indices: tuple[int, ...],
    rng: np.random.Generator,
) -> LabeledSequence:
    """Mirror `sequence` with `MIRROR_PROBABILITY`, provided that each of its classes has a mirror class."""
    is_action = sequence.class_indices != NO_CLASS_INDEX
    class_indices = np.where(is_action, mirror_classes[sequence.class_indices], NO_CLASS_INDEX)
    if (
        rng.random() > MIRROR_PROBABILITY
        or (class_indices[is_action] == NO_CLASS_INDEX).any()
        or (mirror_classes == NO_CLASS_INDEX).all()
    ):
        return sequence
    return sequence._replace(poses=mirror_poses(sequence.poses, mirror_indices), class_indices=class_indices)


def _compute_features(sequence: LabeledSequence, encoder: FrameEncoder, rows: slice) -> Array:
    """Return the output of `encoder.pool_features` for the frames of `sequence` that `rows` selects.

    As during spotting, the first pose is repeated to supply `encoder.history_frames` earlier frames, and the last pose
    to supply `LAG_FRAMES[-1]` later frames.
    """
    poses = np.pad(sequence.poses, [(encoder.history_frames, LAG_FRAMES[-1]), (0, 0), (0, 0)], "edge")
    return encoder.pool_features(encoder.encode(encoder.compute_signals(poses)), rows)


def _compute_targets(
    sequence: LabeledSequence, chain_classes: Array, phase_counts: Array, rows: slice
) -> Array:
    """Return the soft targets at `rows`, shape (n_rows, n_lags, n_states).

    For a frame between the centres of two consecutive phases, the target probability is divided between the states of
    those phases, and shifts linearly from the earlier state to the later state.
    """
    chain_indices = (sequence.class_indices[:, None] == chain_classes).argmax(axis=1)
    # `chain_indices` is padded with one entry at each end, which supplies the target for frames before and after
    # `sequence`. If the adjacent frame shows a sustained pose (its `phase_counts` entry is 1), the padding continues
    # that pose's chain. Otherwise, the padding is chain 0 (background).
    boundary_chains = chain_indices[[0, -1]]
    padding_chains = np.where(phase_counts[boundary_chains] == 1, boundary_chains, 0)
    chain_indices = np.pad(chain_indices, 1, constant_values=padding_chains)
    chain_lengths = phase_counts[chain_indices]
    fractional_phases = np.clip(np.pad(sequence.progress, 1) * chain_lengths - 0.5, 0, chain_lengths - 1)
    fractional_states = (np.cumsum(phase_counts) - phase_counts)[chain_indices] + fractional_phases
    frame_indices = np.arange(len(sequence.class_indices) + LAG_FRAMES[-1])[rows, None] - LAG_FRAMES
    state_distances = fractional_states.take(frame_indices + 1, mode="clip")[..., None] - np.arange(
        phase_counts.sum()
    )
    return np.maximum(1 - np.abs(state_distances), 0).astype(np.float32)
