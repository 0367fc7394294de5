"""`Recognizer`, the default estimator, and the pipeline steps that it uses."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from actionlet.attributes.detectors import AttributeDetector, fit_block_detector
from actionlet.attributes.table import AttributeTable
from actionlet.core import Array
from actionlet.estimator.arrays import SkeletonLike
from actionlet.estimator.attribute_classifier import DescribedClassifier
from actionlet.estimator.batching import Clips
from actionlet.estimator.clip_conversion import ClipCollection
from actionlet.estimator.embedding import EmbeddingMixin, embed_clips
from actionlet.estimator.parameters import RandomStateLike, check_sides_matter
from actionlet.features.filtering import RECOGNIZER_TRACK_SETTINGS
from actionlet.features.joint_sets import JointSet, get_anatomical_joint_sets, remove_redundant_arm_set
from actionlet.methods.recognizer import depth_encoder
from actionlet.methods.recognizer.depth_histograms import EdgeHistogramExtractor
from actionlet.methods.recognizer.joint_encoder import build_joint_encoder
from actionlet.methods.recognizer.weighting import compute_class_correlation_weights
from actionlet.pipeline.fitting import FitOptions, fit_model
from actionlet.pipeline.folds import MAX_STORED_CLIPS, TrainingSplit, select_balanced_rows
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.linear_classifier import FeatureBlocks, fit_linear_classifier
from actionlet.pipeline.model import Label, Model
from actionlet.pipeline.preprocessing import PreprocessingSettings
from actionlet.pipeline.prior_limits import PriorLimitFormula
from actionlet.pipeline.ridge import get_max_exact_order
from actionlet.pipeline.steps import (
    BlockEncoder,
    JointSetSelection,
    PipelineSteps,
    get_prior_weights,
    select_no_joints,
)
from actionlet.pipeline.training_set import TrainingSet

# The ridge penalty, relative to the features' total variance. Accuracy is nearly constant for penalties from about
# 0.03 to 0.3.
RIDGE_ALPHA = 0.1
# The number of held-out folds. The exact solver gives held-out scores without refitting, so many folds are cheap.
FOLD_COUNT = 8
# The same for the iterative solver, which refits for each fold. On SHREC'17, calibrating on two folds of all subjects
# is as accurate as on eight, whereas calibrating on one fold of a quarter of the subjects loses up to 1.2 points.
ITERATIVE_FOLD_COUNT = 2
# The regression target of a clip's true class is `(mean class size / class size) ** BALANCE_EXPONENT`. Rare classes
# thus get larger targets, which offsets the regression's bias towards frequent classes.
BALANCE_EXPONENT = 0.3
# With these novelty limits, a model of one subject accepts at least 90% of the other subjects' clips in MSR-Action3D
# and UTD-MHAD. `benchmarks/novelty.py prior` shows how far they are from that on other data sets.
PRIOR_LIMIT_FORMULA = PriorLimitFormula(
    residual_limit=3.45, distance_limit=0.57, noise_exponent=1.4, one_shot_discount=0.2
)


@dataclass(eq=False, repr=False)
class Recognizer(EmbeddingMixin, DescribedClassifier):
    """The default classifier: ridge regression on random features of joint sets and of three depth views.

    docs/recognizer.md describes the method.

    Parameters
    ----------
    use
        The modalities to use: "skeleton", "depth" or both. The default is those that all training clips have.
    sides_matter
        If True, an action and its mirror image, such as a left and a right wave, can be different classes. If
        False, they are treated as the same action.
    attributes
        An `AttributeTable` or the path of its file. `predict_attributes` and `add_class` require it.
    skeleton
        The joints of the arrays in `X`: a layout name such as "kinect-v2", the joint names, or a `Skeleton`. By
        default, those of the training clips. Training arrays then have numbered joints, which is less accurate.
    fps
        The frame rate of the arrays in `X`. By default, that of the training clips, which is 30 for arrays.
    background
        The label of the training clips that contain no action.
    random_state
        The seed of the random projections, the held-out folds and the spotter. With None or a NumPy generator, each fit
        draws a new seed.

    Attributes
    ----------
    actionlets_
        The joint sets with their weights, in descending order of weight.

    Examples
    --------
    >>> model = Recognizer().fit(data.clips, data.labels, data.subjects)
    >>> model.predict([load_clip("new.csv")]).tolist()
    ['wave']
    """

    method = "auto"
    min_class_count = 1
    batch_size = 160

    use: str | Sequence[str] | None = None
    _: KW_ONLY
    sides_matter: bool = True
    attributes: AttributeTable | str | Path | None = None
    skeleton: SkeletonLike | None = None
    fps: float | None = None
    background: Label | None = None
    random_state: RandomStateLike = 0

    def fit(
        self,
        X: ClipCollection,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the classifier on labelled clips.

        Parameters
        ----------
        X
            Clips, paths or arrays of any lengths. The joints and modalities that all of them have are used.
        y
            The label of each clip, as strings or numbers, shape (n_clips,).
        groups
            The subject of each clip, shape (n_clips,). If given, probabilities and novelty are calibrated on held-out
            subjects.
        sample_weight
            The non-negative weight of each clip in the regression's loss, shape (n_clips,). A clip of weight 0 is
            omitted, as if it were not in `X`.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_clips(X, None, y, groups, sample_weight)

    def transform(self, X: Clips) -> Array:
        """Embed clips in the model's feature space, for clustering, plotting and search.

        The squared Euclidean distance between two rows is the model's own distance between the clips, by which
        `explain` finds the nearest training clips.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        ndarray
            Shape (n_clips, n_features), float32, with about 11,000 columns for a skeleton and 9,216 for depth.

        Raises
        ------
        InputError
            If a clip lacks one of the model's joints, axes or modalities. `suited_to(clip).transform` embeds it in the
            different space of the refitted model.

        Examples
        --------
        >>> distances = np.linalg.norm(model.transform(data.clips) - model.transform(["new.csv"]), axis=1)
        >>> data.labels[distances.argmin()].item()
        'wave'
        """
        return embed_clips(self, X)

    def get_joint_steps(self) -> PipelineSteps:
        """Return the pipeline steps for the skeleton modality."""
        return PipelineSteps(
            make_block_encoder=self._make_joint_block_encoder,
            select_joint_sets=select_anatomical_sets,
            compute_weights=compute_class_correlation_weights,
            fit_classifier=partial(fit_linear_classifier, alpha=RIDGE_ALPHA),
        )

    def get_depth_steps(self) -> PipelineSteps:
        """Return the pipeline steps for the depth modality."""
        return PipelineSteps(
            make_block_encoder=self._make_depth_block_encoder,
            select_joint_sets=select_no_joints,
            compute_weights=get_prior_weights,
            fit_classifier=partial(fit_linear_classifier, alpha=RIDGE_ALPHA),
        )

    def _get_preprocessing_settings(self, inputs: InputSpec, clip_count: int) -> PreprocessingSettings:
        """Return the settings for joint tracks and edge histograms. Any `clip_count` is accepted."""
        check_sides_matter(self.sides_matter, inputs.skeleton)
        return PreprocessingSettings(inputs, RECOGNIZER_TRACK_SETTINGS, EdgeHistogramExtractor())

    def _fit_model(self, training_set: TrainingSet, labels: list[Label]) -> Model:
        """Fit one classifier for each modality of `training_set`, and fuse them."""
        inputs = training_set.samples.preprocessing.inputs
        modality_steps = []
        if inputs.skeleton:
            modality_steps.append(self.get_joint_steps())
        if inputs.has_depth:
            modality_steps.append(self.get_depth_steps())
        # The joint classifier's held-out scores come from a preliminary fit.
        max_exact_order = get_max_exact_order(is_preliminary=inputs.skeleton is not None)
        fold_count = FOLD_COUNT if len(training_set.samples) <= max_exact_order else ITERATIVE_FOLD_COUNT
        options = FitOptions(
            fold_count,
            self._seed,
            balance_exponent=BALANCE_EXPONENT,
            uses_matrix_scaling=True,
            rejects_opposite_side=self.sides_matter,
            pools_residual_limit=True,
            prior_limit_formula=PRIOR_LIMIT_FORMULA,
        )
        return fit_model(modality_steps, training_set, labels, options)

    def _make_joint_block_encoder(self, training_split: TrainingSplit) -> BlockEncoder:
        """Return a function that encodes the training clips' tracks for a selection of joint sets."""
        _, frame_count, _, axis_count = training_split.samples.tracks.shape
        skeleton = training_split.samples.skeleton

        def encode_blocks(joint_sets: Sequence[JointSet]) -> FeatureBlocks:
            """Encode the training clips with an encoder that is built for `joint_sets`."""
            encoder = build_joint_encoder(
                skeleton, axis_count, frame_count, joint_sets, self.sides_matter, self._seed
            )
            prior_weights = encoder.compute_prior(self.sides_matter)
            return FeatureBlocks(encoder, prior_weights, training_split, encoder.block_joint_sets)

        return encode_blocks

    def _make_depth_block_encoder(self, training_split: TrainingSplit) -> BlockEncoder:
        """Encode the training clips' depth, and return a `BlockEncoder` that returns the resulting feature blocks.

        Depth features do not depend on joint sets, so the returned function ignores its argument.
        """
        step_count = training_split.samples.preprocessing.depth_extractor.step_count
        encoder = depth_encoder.build_depth_encoder(step_count, self.sides_matter, self._seed)
        blocks = FeatureBlocks(encoder, depth_encoder.BLOCK_PRIOR, training_split)
        # Histogram blocks and random-feature blocks have different scales. Dividing by `blocks.variances` makes
        # `BLOCK_PRIOR` apply as if every block had unit variance.
        blocks.prior_weights = blocks.prior_weights / blocks.variances
        return lambda joint_sets: blocks

    def _fit_detector(
        self, model: Model, training_set: TrainingSet, table: AttributeTable
    ) -> AttributeDetector:
        """Fit the attribute detectors on the features of the first modality.

        Joints predict attributes better than depth does, so depth is used only if the model has no skeleton.
        """
        stored_rows = select_balanced_rows(training_set.class_indices, MAX_STORED_CLIPS)
        # `model.training_set.samples` holds the clips at `stored_rows` too, but as a copy without a feature cache.
        # Selecting them from `training_set` lets `encode_with` reuse cached features, if there are any.
        samples = training_set.samples.select_rows(stored_rows)
        class_indices = training_set.class_indices[stored_rows]
        features = samples.encode_with(model.classifiers[0].encoder)
        attribute_matrix = table.marks[class_indices].astype(np.float64)
        return fit_block_detector(features, samples, class_indices, attribute_matrix, table.attributes)


def select_anatomical_sets(training_split: TrainingSplit, encode_blocks: BlockEncoder) -> JointSetSelection:
    """Select the skeleton's anatomical joint sets, such as the arms and the legs, without using labels.

    Parameters
    ----------
    training_split
        The training data. Only its skeleton is read.
    encode_blocks
        Unused. Every selection step of `PipelineSteps` takes it.

    Returns
    -------
    dict
        Maps each joint set to the indices of the classes for which it was selected. Every list is empty, because the
        selection does not depend on the classes.
    """
    skeleton = training_split.samples.skeleton
    return {
        joint_set: [] for joint_set in remove_redundant_arm_set(get_anatomical_joint_sets(skeleton), skeleton)
    }
