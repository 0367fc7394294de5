"""The estimators of Wang, Liu, Wu and Yuan (2012): the Actionlet Ensemble and its baseline."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar

from msgspec.structs import replace

from actionlet.core.errors import InputError
from actionlet.core.modalities import parse_modalities
from actionlet.estimator.arrays import SkeletonLike
from actionlet.estimator.base import ClipClassifier
from actionlet.estimator.parameters import RandomStateLike
from actionlet.features import occupancy
from actionlet.features.filtering import TrackSettings
from actionlet.methods.ensemble.encoder import PyramidEncoder
from actionlet.methods.ensemble.kernels import KernelBlocks, fit_kernel_classifier
from actionlet.methods.ensemble.mining import select_mined_sets
from actionlet.methods.ensemble.mkl import compute_mkl_weights
from actionlet.methods.ensemble.occupancy import OccupancyExtractor
from actionlet.pipeline.fitting import FitOptions, fit_model
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.model import Label, Model
from actionlet.pipeline.preprocessing import PreprocessingSettings
from actionlet.pipeline.prior_limits import PriorLimitFormula
from actionlet.pipeline.steps import BlockEncoder, PipelineSteps, get_prior_weights, select_all_joints
from actionlet.pipeline.training_set import TrainingSet

# The limits on the number of training clips, and on the clip count times the number of joint pairs in the skeleton.
# Fitting computes the distance between every two clips from the features of every joint pair, which takes a few GB of
# memory at these limits.
MAX_CLIP_COUNT = 3000
MAX_TOTAL_JOINT_PAIR_COUNT = 4_000_000


@dataclass(eq=False, repr=False)
class PyramidClassifier(ClipClassifier):
    """The base class of kernel classifiers on Fourier Temporal Pyramids. Its subclasses document the parameters."""

    requires_skeleton = True
    # The number of held-out folds.
    fold_count: ClassVar[int]
    # A clip is rejected as unknown if its scores and features are too far from those of its predicted class. This
    # factor multiplies the thresholds that `PriorLimitFormula` gives with its default constants. Both subclasses set it
    # above 1, because a new subject's clips are far from the training clips in Fourier Temporal Pyramid features.
    novelty_limit_scale: ClassVar[float]

    use: str | Sequence[str] | None = None
    _: KW_ONLY
    levels: int = 3
    keep: float = 0.25
    lop_bins: tuple[int, int, int] = occupancy.OCCUPANCY_BINS
    lop_size: float = occupancy.OCCUPANCY_CUBE_SIZE_METERS
    gamma: float = 0.25
    skeleton: SkeletonLike | None = None
    fps: float | None = None
    background: Label | None = None
    random_state: RandomStateLike = 0

    @abstractmethod
    def get_joint_steps(self) -> PipelineSteps:
        """Return the pipeline steps. They also cover depth, because occupancy patterns are computed per joint."""

    def _get_preprocessing_settings(self, inputs: InputSpec, clip_count: int) -> PreprocessingSettings:
        """Validate the joints and the size of the training set, and return the settings for tracks and occupancy."""
        joint_count = len(inputs.skeleton or ())
        if joint_count < 2:
            raise InputError(
                f"the method {self.method} compares pairs of joints and requires at least 2, got {joint_count}."
            )
        if inputs.has_depth and inputs.axis_count < 3:
            raise InputError(
                f"the method {self.method} requires 3D joints to compute occupancy patterns from depth, "
                "got 2D joints."
            )
        total_joint_pair_count = clip_count * joint_count * (joint_count - 1) / 2
        if clip_count > MAX_CLIP_COUNT or total_joint_pair_count > MAX_TOTAL_JOINT_PAIR_COUNT:
            raise InputError(
                f"{clip_count} clips of {joint_count} joints are too many for the method {self.method}, which "
                "compares every pair of joints in every pair of clips. Use the method auto (Recognizer)."
            )
        x_bin_count, y_bin_count, z_bin_count = self.lop_bins
        depth_extractor = OccupancyExtractor((x_bin_count, y_bin_count, z_bin_count), self.lop_size)
        return PreprocessingSettings(inputs, TrackSettings(), depth_extractor)

    def _make_block_encoder(self, training_split: TrainingSplit) -> BlockEncoder:
        """Compute the distances between training clips, and return the function from joint sets to their kernels."""
        encoder = PyramidEncoder(self.levels, self.keep, uses_joints=parse_modalities(self.use) != ("depth",))
        return KernelBlocks(encoder, self.gamma, training_split).select_joint_sets

    def _fit(self, training_set: TrainingSet, labels: list[Label]) -> tuple[Model, None]:
        """Return the fitted model, and None for the attribute detector, which these estimators do not have."""
        limit_formula = PriorLimitFormula().scale_limits(self.novelty_limit_scale)
        options = FitOptions(self.fold_count, self._seed, prior_limit_formula=limit_formula)
        return fit_model([self.get_joint_steps()], training_set, labels, options), None


@dataclass(eq=False, repr=False)
class ActionletEnsemble(PyramidClassifier):
    """A classifier that mines sets of joints (actionlets) and combines them by multiple kernel learning.

    docs/actionlet-ensemble.md describes the method.

    Parameters
    ----------
    use
        "skeleton" for pairwise joint positions, "depth" for Local Occupancy Patterns around the joints, or both.
        The default is the modalities that all training clips have. The clips must have a skeleton in every case.
    levels
        The number of levels of the Fourier Temporal Pyramid.
    keep
        The number of Fourier coefficients that a pyramid segment retains, as a fraction of its length.
    lop_bins
        The number of bins along x, y and z in the occupancy grid around each joint.
    lop_size
        The side length of the occupancy grid's cube, in metres.
    gamma
        The coefficient of the Gaussian kernels, applied to squared distances that are scaled to a mean of 1.
    skeleton, fps
        The joints and the frame rate of the arrays in `X`, as for `Recognizer`.
    background
        The label of the training clips that contain no action.
    random_state
        The seed of the held-out folds.
    C
        The penalty on training errors.
    min_confidence
        The lower bound on a mined actionlet's confidence (equation 4 of the paper). An actionlet is mined for one
        class, and its score for a clip is the sum of its joints' log probabilities of that class. The confidence is
        the highest score among the clips of the class.
    max_ambiguity
        The upper bound on a mined actionlet's ambiguity: its mean score over the clips of the other classes (equation
        5).
    per_class
        The maximum number of actionlets that are mined for one class.
    loss
        The loss of multiple kernel learning (Wang et al. 2012, equation 7): "squared" or "hinge".
    max_weight
        The upper bound on one actionlet's weight. The weights sum to 1, so `max_weight=1` imposes no bound, as in the
        paper.

    Attributes
    ----------
    actionlets_
        The actionlets that have a non-zero weight, in descending order of weight.

    Examples
    --------
    >>> model = ActionletEnsemble("skeleton").fit(data.clips, data.labels)
    >>> model.predict([clip]).tolist()
    ['wave']
    >>> round(sum(actionlet.weight for actionlet in model.actionlets_), 3)
    1.0
    """

    method = "actionlet"
    fold_count = 3
    novelty_limit_scale = 1.5

    _: KW_ONLY
    C: float = 10.0
    min_confidence: float = -1.0
    max_ambiguity: float = -2.0
    per_class: int = 10
    loss: str = "squared"
    max_weight: float = 0.05

    def get_joint_steps(self) -> PipelineSteps:
        """Return the pipeline steps: mining, multiple kernel learning and a kernel classifier."""
        return PipelineSteps(
            make_block_encoder=self._make_block_encoder,
            select_joint_sets=partial(
                select_mined_sets,
                cost=self.C,
                min_confidence=self.min_confidence,
                max_ambiguity=self.max_ambiguity,
                per_class=self.per_class,
            ),
            compute_weights=partial(
                compute_mkl_weights, loss=self.loss, cost=self.C, max_weight=self.max_weight
            ),
            fit_classifier=partial(fit_kernel_classifier, loss=self.loss, cost=self.C),
        )


@dataclass(eq=False, repr=False)
class FourierSVM(PyramidClassifier):
    """An SVM on the Fourier Temporal Pyramids of all joints: the baseline in Table 2 of Wang et al. 2012.

    Parameters
    ----------
    use
        "skeleton" for pairwise joint positions, "depth" for Local Occupancy Patterns around the joints, or both.
        The default is the modalities that all training clips have. The clips must have a skeleton in every case.
    levels
        The number of levels of the Fourier Temporal Pyramid.
    keep
        The number of Fourier coefficients that a pyramid segment retains, as a fraction of its length.
    lop_bins
        The number of bins along x, y and z in the occupancy grid around each joint.
    lop_size
        The side length of the occupancy grid's cube, in metres.
    gamma
        The coefficient of the Gaussian kernel, applied to squared distances that are scaled to a mean of 1.
    skeleton, fps
        The joints and the frame rate of the arrays in `X`, as for `Recognizer`.
    background
        The label of the training clips that contain no action.
    random_state
        The seed of the held-out folds.
    C
        The penalty on training errors.
    """

    method = "fourier-svm"
    fold_count = 5
    novelty_limit_scale = 1.9

    _: KW_ONLY
    C: float = 30.0

    def get_joint_steps(self) -> PipelineSteps:
        """Return the pipeline steps: one kernel over all joints, and one-against-one SVMs."""
        return PipelineSteps(
            make_block_encoder=self._make_block_encoder,
            select_joint_sets=select_all_joints,
            compute_weights=get_prior_weights,
            fit_classifier=partial(fit_kernel_classifier, loss="pairwise", cost=self.C),
        )

    def _fit(self, training_set: TrainingSet, labels: list[Label]) -> tuple[Model, None]:
        """Fit the pipeline, and clear `actionlets`, because the set of all joints is not an actionlet."""
        model, _ = super()._fit(training_set, labels)
        return replace(model, actionlets=[]), None
