"""The estimator of DAAL: deep activation-based attribute learning (Zhang, Tian, Guo and Liu)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from actionlet.attributes.detectors import AttributeDetector
from actionlet.attributes.learner import AttributeLearner
from actionlet.attributes.table import AttributeTable
from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.estimator.arrays import SkeletonLike
from actionlet.estimator.attribute_classifier import DescribedClassifier
from actionlet.estimator.batching import Clips, apply_in_batches
from actionlet.estimator.embedding import EmbeddingMixin
from actionlet.estimator.parameters import RandomStateLike
from actionlet.features.filtering import TrackSettings
from actionlet.methods.daal.encoder import ActivationEncoder, require_torch, train_networks
from actionlet.methods.daal.inputs import MotionMapExtractor
from actionlet.methods.daal.presets import Preset, resolve_preset
from actionlet.pipeline.fitting import FitOptions, fit_model
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.linear_classifier import FeatureBlocks, fit_linear_classifier
from actionlet.pipeline.model import Label, Model
from actionlet.pipeline.preprocessing import PreprocessingSettings
from actionlet.pipeline.prior_limits import PriorLimitFormula
from actionlet.pipeline.steps import BlockEncoder, PipelineSteps, get_prior_weights, select_no_joints
from actionlet.pipeline.training_set import TrainingSet

# The weight of the attribute scores in the class scores, for each value of the `evidence` parameter.
ATTRIBUTE_WEIGHTS = {"activations": 0.0, "attributes": 1.0, "both": 0.2}
# The limits on the number of training clips and on the size of their depth volumes. All inputs are held in memory.
MAX_CLIP_COUNT = 5000
MAX_VOLUME_BYTES = 8 << 30
# The ridge penalty on the activations. The networks were trained on the same clips as the ridge regression, so the
# activations separate those clips better than new clips, and a strong penalty limits overfitting.
RIDGE_ALPHA = 1.0
# A clip is rejected as unknown if its scores and features are too far from those of its predicted class. This factor
# multiplies the default thresholds for that (those of `PriorLimitFormula` with its default constants). It is below 1
# because the networks map the clips of a class, even those of a new subject, close to the class mean, so lower
# thresholds still accept those clips.
NOVELTY_LIMIT_SCALE = 0.45


@dataclass(eq=False, repr=False)
class DAAL(EmbeddingMixin, DescribedClassifier):
    """Convolutional networks on joints, motion maps and depth volumes, with attributes learned from activations.

    It requires the `torch` extra. docs/daal.md describes the method.

    Parameters
    ----------
    use
        The modalities to use: "skeleton", "depth" or both. The default is those that all training clips have.
    preset
        The sizes of the inputs and networks: "compact", "paper", "paper-utkinect", "paper-pairs", or a `Preset`.
    attributes
        An `AttributeTable` or the path of its file. If None, classes are predicted from the activations alone.
    evidence
        The scores from which classes are predicted: "activations", "attributes" or "both".
    regularizer
        The penalty on the attribute detectors: "graph", "none", "lasso", "all-sharing" or "group-lasso".
        See `AttributeLearner`.
    lam
        The weight of the sparsity penalty on the attribute detectors (equation 2 of the paper).
    beta
        The weight of the graph penalty, which couples the detectors of related attributes (equation 2).
    device
        The name of a torch device. "auto" selects CUDA or Apple's GPU if one is available, and otherwise the CPU.
    skeleton, fps
        The joints and the frame rate of the arrays in `X`, as for `Recognizer`.
    background
        The label of the training clips that contain no action.
    random_state
        The seed of network training.

    Examples
    --------
    >>> model = DAAL(attributes="attributes.csv").fit(data.clips[::4], data.labels[::4])
    >>> model.predict_attributes([clip]).shape
    (1, 4)
    """

    method = "daal"
    # Concurrent fits would not be faster, because one fit already uses all cores, and would not be reproducible,
    # because they would share torch's global random state.
    can_fit_in_parallel = False
    batch_size = 512

    use: str | Sequence[str] | None = None
    _: KW_ONLY
    preset: str | Preset = "compact"
    attributes: AttributeTable | str | Path | None = None
    evidence: str = "both"
    regularizer: str = "graph"
    lam: float = 1.0
    beta: float = 1.0
    device: str = "auto"
    skeleton: SkeletonLike | None = None
    fps: float | None = None
    background: Label | None = None
    random_state: RandomStateLike = 0

    def transform(self, X: Clips) -> Array:
        """Compute the activations of all networks.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the result of `prepare`.

        Returns
        -------
        ndarray
            The concatenated activations, shape (n_clips, n_activations).
        """
        [activations] = apply_in_batches(
            self, X, lambda estimator, samples: [samples.encode_with(estimator.get_encoder())[:, 0]]
        )
        return activations

    def for_zero_shot(self) -> Preset:
        """Return the preset without its volume network.

        The DAAL paper omits the volume network in its zero-shot experiments, in which the networks are retrained for
        each pair of held-out classes.
        """
        return replace(resolve_preset(self.preset), volume=None)

    def get_fitted_model(self) -> Model:
        """Return the fitted model, with its encoder set to the current value of `device`."""
        self.get_encoder().device = self.device
        return self.model_

    def get_encoder(self) -> ActivationEncoder:
        """Return the encoder that holds the trained networks."""
        return cast(ActivationEncoder, super().get_fitted_model().classifiers[0].encoder)

    def _get_preprocessing_settings(self, inputs: InputSpec, clip_count: int) -> PreprocessingSettings:
        """Validate the parameters and the size of the training set, and return the preset's settings."""
        require_torch()
        preset = resolve_preset(self.preset)
        if self.evidence not in ATTRIBUTE_WEIGHTS:
            raise InputError(
                f"evidence must be one of {', '.join(ATTRIBUTE_WEIGHTS)}, got {self.evidence!r}."
            )
        if self.evidence == "attributes" and self.attributes is None:
            raise InputError(
                "evidence is 'attributes', which requires an attribute table. Pass `attributes`."
            )
        if not (preset.joints or inputs.has_depth):
            raise InputError(
                f"preset {self.preset!r} has no network for joints, and the clips have no depth."
            )
        _check_training_set_size(preset, clip_count, inputs.has_depth)
        return PreprocessingSettings(inputs, TrackSettings(preset.frames), MotionMapExtractor(preset))

    def _fit_model(self, training_set: TrainingSet, labels: list[Label]) -> Model:
        """Train the networks, and fit ridge regression on their activations."""
        steps = PipelineSteps(
            make_block_encoder=self._make_block_encoder,
            select_joint_sets=select_no_joints,
            compute_weights=get_prior_weights,
            fit_classifier=partial(fit_linear_classifier, alpha=RIDGE_ALPHA),
        )
        # The networks are trained on every clip, so no fold would give a valid held-out estimate.
        options = FitOptions(
            fold_count=0,
            seed=self._seed,
            prior_limit_formula=PriorLimitFormula().scale_limits(NOVELTY_LIMIT_SCALE),
            stores_features=True,
        )
        return fit_model([steps], training_set, labels, options)

    def _make_block_encoder(self, training_split: TrainingSplit) -> BlockEncoder:
        """Train the networks, and return the `BlockEncoder` that computes the training clips' activations.

        All activations form one feature block. They do not depend on joint sets, so the returned function ignores its
        `joint_sets` argument.
        """
        preset = resolve_preset(self.preset)
        encoder = train_networks(
            preset, training_split.samples, training_split.class_indices, self._seed, self.device
        )
        return lambda joint_sets: FeatureBlocks(encoder, np.ones(1), training_split)

    def _get_attribute_weight(self) -> float:
        """Return the weight of the attribute scores in the class scores."""
        return ATTRIBUTE_WEIGHTS[self.evidence]

    def _fit_detector(
        self, model: Model, training_set: TrainingSet, table: AttributeTable
    ) -> AttributeDetector:
        """Fit the attribute detectors with the estimator's `regularizer`."""
        return self.detector_under(self.regularizer, model, table)

    def detector_under(self, regularizer: str, model: Model, table: AttributeTable) -> AttributeDetector:
        """Fit attribute detectors on the stored training activations, by solving equation 2 of the DAAL paper.

        Parameters
        ----------
        regularizer
            The penalty, as in `AttributeLearner`.
        model
            The fitted model, which stores the activations and the classes of the training clips.
        table
            The attribute table, with one row for each class of `model`, in the same order.

        Returns
        -------
        AttributeDetector
            Linear detectors whose scores are near 1 for a present attribute and near 0 for an absent one.
        """
        [activations] = model.training_features
        attribute_matrix = table.marks[model.training_set.class_indices]
        mean_activations = activations.mean(axis=0)
        learner = AttributeLearner(
            regularizer, lam=self.lam, beta=self.beta, graph=table.graph, groups=table.groups
        )
        detector_weights = learner.fit((activations - mean_activations)[:, 0], attribute_matrix).weights_
        # `learner` encodes an absent and a present attribute as -1 and 1, and `AttributeDetector` as 0 and 1. The
        # second range is half as wide, so `detector_weights` is divided by 2.
        return AttributeDetector(
            feature_means=mean_activations,
            coefficients=detector_weights[None] / 2,
            intercepts=attribute_matrix.mean(axis=0),
        )


def _check_training_set_size(preset: Preset, clip_count: int, has_depth: bool) -> None:
    """Raise an `InputError` if the inputs of `clip_count` clips exceed the memory limits."""
    error_hint = "Use the method auto (Recognizer)."
    if clip_count > MAX_CLIP_COUNT:
        raise InputError(f"daal accepts at most {MAX_CLIP_COUNT} clips, got {clip_count}. {error_hint}")
    voxels_per_clip = preset.view_count * preset.volume_frames * preset.volume_size**2
    bytes_per_clip = voxels_per_clip * np.dtype(np.float16).itemsize
    if has_depth and clip_count * bytes_per_clip > MAX_VOLUME_BYTES:
        raise InputError(
            f"daal accepts at most {MAX_VOLUME_BYTES // bytes_per_clip} clips with depth for this `preset`, "
            f"got {clip_count}. {error_hint}"
        )
