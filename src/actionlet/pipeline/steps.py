"""The interchangeable steps of fitting one modality, and their trivial implementations."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from actionlet.core import Array
from actionlet.features.joint_sets import JointSet
from actionlet.pipeline.folds import HeldOutResults, TrainingSplit
from actionlet.pipeline.model import Classifier


class Blocks(Protocol):
    """The encoded training clips, divided into blocks of features that are weighted separately.

    Attributes
    ----------
    features
        One row for each training clip.
    prior_weights
        The weight of each block before any label is used, shape (n_blocks,).
    variances
        The total variance of each block, shape (n_blocks,).
    joint_sets
        The joints that each block is computed from. Empty for an encoder that has no joint sets.
    """

    features: Array
    prior_weights: Array
    variances: Array
    joint_sets: list[JointSet]

    @property
    def kernels(self) -> Array:
        """The Gram matrix of each block, shape (n_blocks, n_clips, n_clips)."""


# Maps each selected joint set to the indices of the classes that mining (`actionlet.methods.ensemble.mining`) found it
# to discriminate. The list is empty for a set that was selected without mining.
JointSetSelection = dict[JointSet, list[int]]
# Encodes the training clips for a sequence of joint sets.
BlockEncoder = Callable[[Sequence[JointSet]], Blocks]


def select_all_joints(training_split: TrainingSplit, encode_blocks: BlockEncoder) -> JointSetSelection:
    """Select one set that contains every joint. Implements `PipelineSteps.select_joint_sets`."""
    joint_count = training_split.samples.tracks.shape[2]
    return {tuple(range(joint_count)): []}


def select_no_joints(training_split: TrainingSplit, encode_blocks: BlockEncoder) -> JointSetSelection:
    """Select nothing, for an encoder that has no joint sets. Implements `PipelineSteps.select_joint_sets`."""
    return {}


def get_prior_weights(blocks: Blocks, training_split: TrainingSplit) -> Array:
    """Return `blocks.prior_weights`, which use no labels. Implements `PipelineSteps.compute_weights`."""
    return blocks.prior_weights


class PipelineSteps(NamedTuple):
    """The functions that fit one modality, in the order in which they are called.

    Attributes
    ----------
    make_block_encoder
        Takes the training split, and returns the function that encodes it for a sequence of joint sets.
    select_joint_sets
        Takes the training split and that function, and returns the joint sets to use.
    compute_weights
        Takes the blocks of those joint sets and the training split, and returns weights of shape (n_blocks,).
    fit_classifier
        Takes the blocks, their weights and the training split, and returns a classifier and its held-out results.
    """

    make_block_encoder: Callable[[TrainingSplit], BlockEncoder]
    select_joint_sets: Callable[[TrainingSplit, BlockEncoder], JointSetSelection]
    compute_weights: Callable[[Any, TrainingSplit], Array]
    fit_classifier: Callable[[Any, Array, TrainingSplit], tuple[Classifier, HeldOutResults]]
