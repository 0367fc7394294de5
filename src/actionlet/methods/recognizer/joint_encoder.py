"""The default recogniser's skeleton features: random projections of joint signals, which need no fitting."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import ClassVar, NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Record, Skeleton
from actionlet.core.parallel import map_batches
from actionlet.core.person_pairs import is_pair_skeleton, swap_persons
from actionlet.features.code_evaluator import CodeEvaluator
from actionlet.features.joint_sets import JointSet
from actionlet.features.joint_signals import (
    HORIZONTAL_LENGTH_OFFSETS,
    SIGNALS,
    SignalSettings,
    compute_joint_signals,
    get_channel_indices,
    get_channel_mirror_map,
)
from actionlet.features.random_features import Codebook, make_gaussian_windows, make_random_projections
from actionlet.pipeline.preprocessing import Samples


class SignalGroup(NamedTuple):
    """The signals that one codebook block (a set of channels with its own random projections) reads of each joint.

    Attributes
    ----------
    signal_names
        Entries of `SIGNALS`.
    gain
        The factor on the block's channels, and thus on the variance of its features.
    ignores_heading
        Whether the block reads only each signal's vertical component and horizontal length.
    """

    signal_names: tuple[str, ...]
    gain: float = 1.0
    ignores_heading: bool = False


# Each joint set gets one block for each of these groups. They and their gains were chosen on the data sets that were
# used during development.
SIGNAL_GROUPS = (
    SignalGroup(("bone_direction",)),
    SignalGroup(("head_offset",)),
    SignalGroup(("head_offset", "timed_velocity")),
    SignalGroup(("bone_direction", "acceleration")),
    SignalGroup(("opposite_offset", "displacement")),
    SignalGroup(("velocity", "acceleration")),
    SignalGroup(("bone_direction", "mean_offset", "velocity", "acceleration")),
    SignalGroup(("bone_offset",), gain=0.7),
    SignalGroup(("opposite_offset", "bone_offset"), gain=0.7),
    SignalGroup(("bone_velocity", "acceleration"), gain=0.7),
    SignalGroup(("head_offset", "timed_velocity"), gain=0.8, ignores_heading=True),
    SignalGroup(("bone_direction", "timed_velocity"), gain=0.8, ignores_heading=True),
)
# The factor on each signal of `compute_joint_signals`, by name, which scales the signal's typical norm to about 1. A
# signal that is not listed has a factor of 1.
SIGNAL_GAINS = {"head_offset": 0.7, "opposite_offset": 0.75, "displacement": 0.7, "timed_velocity": 0.6}
# The factor on the vertical component in a group that ignores the heading, whose other channel combines two axes.
VERTICAL_GAIN = 1.5
# The approximate number of features of a clip. Doubling it gains under 0.2 percentage points of accuracy on full-body
# skeletons.
FEATURE_COUNT = 11_200
# The number of those features that the classifier keeps. `predict` computes only these. Keeping all gains about 0.1
# percentage points of accuracy, and keeping 2,200 loses 0.25.
SELECTED_FEATURE_COUNT = 3000
# The number of time windows over which each random projection is pooled. For a fixed `FEATURE_COUNT`, adding
# projections improves accuracy more than adding windows.
WINDOW_COUNT = 2
# `JointEncoder` outputs blocks of features in pairs: the sum and the difference of the features of a clip and of its
# mirror image. This is the weight of a difference block relative to a sum block, before
# `compute_class_correlation_weights` adjusts both by using the labels.
MIRROR_DIFFERENCE_WEIGHT = 0.22
# The minimum number of codes that a block has, and that the classifier keeps of a block unless it drops the block.
# Reading a block's channels takes about as long as computing this many codes.
MIN_CODE_COUNT = 4
# The number of clips that are encoded together, small enough for their signals to fit in the CPU cache.
_CLIP_BATCH_SIZE = 80


class JointEncoder(Record, frozen=True, eq=False, tag="joint-codes"):
    """An encoder from joint tracks to blocks of random features.

    If the codebook has a mirror map, each codebook block gives two feature blocks: the sum and the difference of the
    codes (the codebook's outputs) of a clip and of its mirror image. Mirroring a clip leaves the sum unchanged and
    negates the difference, so the weight of the difference blocks determines how strongly a classifier distinguishes
    left from right.

    Attributes
    ----------
    signal_settings
        The settings of `compute_joint_signals`.
    codebook
        The random projections and the time windows.
    joint_sets
        The joint indices of each codebook block.
    """

    signal_settings: SignalSettings = field(name="signals")
    codebook: Codebook
    joint_sets: list[JointSet] = field(name="members")

    depends_on_labels: ClassVar[bool] = False

    def encode(self, samples: Samples) -> Array:
        """Return the features, shape (n_clips, n_blocks, n_features)."""
        block_count, side_count, window_count, code_count = self.codebook.feature_shape
        features = np.empty((len(samples), block_count * side_count, window_count * code_count), np.float32)

        def encode_batch(rows: slice) -> None:
            """Write the features of the clips at `rows` into `features`."""
            side_features = self._apply_codes(self.codebook.encode, samples.copy_rows(rows))
            block_features = self._side_transform @ side_features.reshape(block_count, side_count, -1)
            # Transposing each block first keeps the strided reads in the CPU cache.
            features[rows] = block_features.reshape(*features.shape[1:], -1).mT.copy().swapaxes(0, 1)

        map_batches(encode_batch, len(samples), _CLIP_BATCH_SIZE)
        return features

    def select_features(self, coefficients: Array) -> Array:
        """Select the codes with the largest coefficients, up to `SELECTED_FEATURE_COUNT` features.

        Parameters
        ----------
        coefficients
            Those of a ridge regression on all weighted features, shape (n_classes, n_blocks, n_features).

        Returns
        -------
        ndarray
            The flat indices of all features of those codes, in ascending order.
        """
        feature_shape = self.codebook.feature_shape
        code_norms = np.square(coefficients).reshape(-1, *feature_shape).sum(axis=(0, 2, 3))
        selected_count = SELECTED_FEATURE_COUNT // (feature_shape[1] * feature_shape[2])
        is_block_used = _mark_largest(code_norms, selected_count).sum(axis=1) >= MIN_CODE_COUNT
        # The codes of the other blocks rank last, and are selected only if the used blocks have too few codes.
        is_selected = _mark_largest(code_norms - code_norms.max() * ~is_block_used[:, None], selected_count)
        return np.flatnonzero(np.broadcast_to(is_selected[:, None, None], feature_shape))

    def make_scorer(self, coefficients: Array) -> Callable[[Samples], Array]:
        """Prepare the product of features and coefficients, without computing codes whose coefficients are all 0.

        Parameters
        ----------
        coefficients
            Shape (n_classes, n_blocks, n_features).

        Returns
        -------
        callable
            Maps preprocessed clips to the product, shape (n_clips, n_classes).
        """
        block_count, side_count, _, code_count = self.codebook.feature_shape
        class_count = len(coefficients)
        side_coefficients = self._side_transform @ coefficients.reshape(
            class_count, block_count, side_count, -1
        )
        is_used = side_coefficients.reshape(class_count, block_count, -1, code_count).any(axis=(0, 2))
        # An evaluator needs at least one code, and all coefficients are 0 if there is one class.
        is_used[0, 0] |= not is_used.any()
        evaluator = self.codebook.make_evaluator(is_used)
        used_coefficients = side_coefficients.reshape(class_count, -1).take(evaluator.feature_indices, axis=1)
        return partial(self._compute_scores, evaluator, used_coefficients)

    def _compute_scores(self, evaluator: CodeEvaluator, coefficients: Array, samples: Samples) -> Array:
        """Multiply the features of `evaluator` by `coefficients`, as (n_clips, n_classes)."""
        return coefficients.dot(self._apply_codes(evaluator.compute_features, samples)).T

    def _apply_codes(self, compute_features: Callable[[Array], Array], samples: Samples) -> Array:
        """Return the result of `compute_features` for the joint signals of `samples`."""
        skeleton = samples.skeleton

        def encode_tracks(normalized_tracks: Array) -> Array:
            """Apply `compute_features` to the signals of `normalized_tracks`."""
            return compute_features(
                compute_joint_signals(normalized_tracks, samples.timestamps, skeleton, self.signal_settings)
            )

        features = encode_tracks(samples.normalize_tracks())
        if is_pair_skeleton(skeleton):
            # Summing over both orders of the two people makes the features invariant to their order.
            features += encode_tracks(
                replace(samples, tracks=swap_persons(samples.tracks)).normalize_tracks()
            )
        return features

    @property
    def _side_count(self) -> int:
        """The number of versions of a clip that are encoded: the original and, if mirrored, its mirror image."""
        return self.codebook.feature_shape[1]

    @property
    def _side_transform(self) -> Array:
        """The symmetric matrix that maps the codes of a clip and of its mirror image to their sum and difference."""
        return np.array([[1, 1], [1, -1]] if self.codebook.mirror_map else [[1]], np.float32)

    @property
    def block_joint_sets(self) -> list[JointSet]:
        """The joint indices of each feature block."""
        return [joint_set for joint_set in self.joint_sets for _ in range(self._side_count)]

    def mirror_features(self, features: Array) -> Array:
        """Return the mirror images' features, or a copy of `features` if mirror images are not encoded."""
        block_signs = np.array([1, -1][: self._side_count] * len(self.joint_sets), np.float32)
        return features * block_signs[:, None]

    def compute_prior(self, sides_matter: bool) -> Array:
        """Compute the weight that each feature block has before any label is used.

        Parameters
        ----------
        sides_matter
            True if an action and its mirror image are different actions. The blocks that hold the difference
            between a clip's features and its mirror image's get `MIRROR_DIFFERENCE_WEIGHT` if True, and a weight of
            0 if False.

        Returns
        -------
        ndarray
            The weights, shape (n_blocks,).
        """
        difference_weight = MIRROR_DIFFERENCE_WEIGHT if sides_matter else 0.0
        side_weights = [1, difference_weight] if self.codebook.mirror_map else [1]
        return np.tile(side_weights, len(self.joint_sets))

    def compute_part_scores(
        self, samples: Samples, features: Array, coefficients: Array
    ) -> tuple[list, Array]:
        """Return each part's joint names and its contribution to the scores, shape (n_clips, n_parts, n_classes).

        A part is a set of joints. Each entry of `joint_sets` gives one part and, if mirror images are encoded
        (`codebook.mirror_map` is set), a second part with the left and right joints exchanged. The features of two
        people are summed over both orders of the people, so each part then has the same joints of both people.
        """
        skeleton = samples.skeleton
        person_offset = len(skeleton) // 2 if is_pair_skeleton(skeleton) else 0
        joint_sets = [
            {*joint_set, *((joint + person_offset) % len(skeleton) for joint in joint_set)}
            for joint_set in self.joint_sets
        ]
        joint_permutations = [range(len(skeleton)), skeleton.mirror][: self._side_count]
        part_joint_names = [
            tuple(skeleton.joints[index] for index in sorted(permutation[joint] for joint in joint_set))
            for joint_set in joint_sets
            for permutation in joint_permutations
        ]
        # `features` holds the sum and the difference of a clip's codes and its mirror image's. Applying
        # `_side_transform` (again a sum and a difference) and dividing by 2 recovers the codes of the clip and of
        # the mirror image.
        block_transform = np.kron(np.eye(len(self.joint_sets)), self._side_transform)
        part_features = block_transform @ features / self._side_count
        return part_joint_names, np.einsum("nbf,cbf->nbc", part_features, block_transform @ coefficients)


@lru_cache(maxsize=8)
def build_joint_encoder(
    skeleton: Skeleton,
    axis_count: int,
    frame_count: int,
    joint_sets: Sequence[JointSet],
    sides_matter: bool,
    seed: int,
) -> JointEncoder:
    """Build and cache an encoder with one set of random projections per joint set and entry of `SIGNAL_GROUPS`.

    Parameters
    ----------
    skeleton
        The skeleton of the tracks.
    axis_count
        The number of coordinates of a joint, 2 or 3.
    frame_count
        The number of frames in a resampled track.
    joint_sets
        The joint indices of each set. The sequence must be hashable.
    sides_matter
        True if an action and its mirror image are different actions. Each clip's mirror image is then encoded only
        if `skeleton` has left and right joints. If False, the mirror image is always encoded, so that a clip and
        its mirror image can be given the same scores.
    seed
        The seed of the random projections.

    Returns
    -------
    JointEncoder
        An encoder that gives about `FEATURE_COUNT` features for a clip.
    """
    # `skeleton.mirror` maps each joint to its left or right counterpart, and is the identity for a skeleton without
    # counterparts, such as one hand. Mirror images of such a skeleton are encoded only if `sides_matter` is False, in
    # which case they are needed to make the scores invariant to mirroring.
    has_opposite_joints = skeleton.mirror != tuple(range(len(skeleton)))
    is_mirrored = not sides_matter or has_opposite_joints
    used_joints = {joint for joint_set in joint_sets for joint in joint_set}
    signal_joints = tuple(sorted(used_joints | {skeleton.mirror[joint] for joint in used_joints}))
    blocks = [
        block
        for joint_set in joint_sets
        for block in _make_blocks(list(map(signal_joints.index, joint_set)), len(signal_joints), axis_count)
    ]
    block_channel_indices, block_scales = map(list, zip(*blocks, strict=True))
    features_per_code = WINDOW_COUNT * (2 if is_mirrored else 1)
    code_count = max(round(FEATURE_COUNT / (len(blocks) * features_per_code)), MIN_CODE_COUNT)
    opposite_joints = [signal_joints.index(skeleton.mirror[joint]) for joint in signal_joints]
    codebook = Codebook(
        channel_indices=block_channel_indices,
        scales=block_scales,
        projections=make_random_projections(block_scales, code_count, seed),
        windows=make_gaussian_windows(frame_count, WINDOW_COUNT),
        mirror_map=get_channel_mirror_map(opposite_joints, axis_count) if is_mirrored else None,
    )
    return JointEncoder(
        signal_settings=SignalSettings.from_frame_count(frame_count, signal_joints),
        codebook=codebook,
        joint_sets=[joint_set for joint_set in joint_sets for _ in SIGNAL_GROUPS],
    )


def _make_blocks(joints: list[int], joint_count: int, axis_count: int) -> Iterator[tuple[Array, Array]]:
    """Yield the channel indices and scales of each signal group, for `joints` among the `joint_count` with signals."""
    vector_indices, horizontal_indices = get_channel_indices(joint_count, axis_count)
    for signal_names, group_gain, ignores_heading in SIGNAL_GROUPS:
        channel_indices = vector_indices[np.ix_(list(map(SIGNALS.index, signal_names)), joints)]
        signal_gains = np.array([SIGNAL_GAINS.get(name, 1) for name in signal_names]) / np.sqrt(len(joints))
        scales = signal_gains[:, None, None] * np.full(channel_indices.shape, group_gain)
        if ignores_heading:
            length_rows = list(map(list(HORIZONTAL_LENGTH_OFFSETS).index, signal_names))
            length_indices = horizontal_indices[np.ix_(length_rows, joints)]
            channel_indices = np.stack([length_indices, channel_indices[..., 1]], axis=2)
            scales = scales[..., :2] * [1, VERTICAL_GAIN]
        yield channel_indices.ravel(), scales.ravel().astype(np.float32)


def _mark_largest(values: Array, element_count: int) -> Array:
    """Return a mask with the shape of `values` that is True for its `element_count` largest elements."""
    is_largest = np.zeros(values.shape, bool)
    is_largest.flat[(-values).argsort(axis=None, kind="stable")[:element_count]] = True
    return is_largest
