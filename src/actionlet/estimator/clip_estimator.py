"""Fitting and the fitted state, which all methods have in common. `base` adds prediction."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array
from actionlet.core.assumptions import Conventions
from actionlet.core.modalities import get_common_modalities, parse_modalities
from actionlet.core.parallel import limit_blas_to_one_thread
from actionlet.estimator.arrays import SkeletonLike
from actionlet.estimator.clip_conversion import ClipCollection, convert_training_clips
from actionlet.estimator.labeled_clips import (
    build_training_set,
    encode_labels,
    validate_labeled_clips,
)
from actionlet.estimator.parameters import RandomStateLike, snapshot_parameters
from actionlet.pipeline.inputs import InputSpec, find_common_inputs
from actionlet.pipeline.model import Actionlet, Label, Model
from actionlet.pipeline.preprocessing import PreprocessingSettings, Samples, preprocess_clips
from actionlet.pipeline.training_set import TrainingSet
from actionlet.spotting.network import FrameClassifier


class ClipEstimator(BaseEstimator, ABC):
    """The fitting methods and the fitted attributes of `ClipClassifier`, which documents them."""

    # The name of the method on the command line and in model files.
    method: ClassVar[str]
    min_class_count: ClassVar[int] = 2
    # True if the method needs joint positions even to classify depth video.
    requires_skeleton: ClassVar[bool] = False
    can_fit_in_parallel: ClassVar[bool] = True
    # The number of clips that one worker classifies at once.
    batch_size: ClassVar[int] = 256
    # With metadata routing enabled, `fit` receives the subjects without a call of `set_fit_request`.
    __metadata_request__fit: ClassVar = {"groups": True}
    use: str | Sequence[str] | None
    skeleton: SkeletonLike | None
    fps: float | None
    background: Label | None
    random_state: RandomStateLike
    fitted_parameters_: dict[str, Any]
    classes_: Array
    model_: Model
    descriptions_: ZeroShotHead | None
    frame_classifier_: FrameClassifier | None

    def fit(self, X: ClipCollection, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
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

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> model = Recognizer().fit(data.clips, data.labels, data.subjects)
        >>> model.classes_.tolist()
        ['bow', 'kick', 'push', 'sit down', 'wave']
        """
        return self.fit_prepared(X, None, y, groups)

    def prepare(self, clips: ClipCollection) -> Samples:
        """Preprocess clips before fitting, so that several fits can reuse the result. No labels are used.

        Parameters
        ----------
        clips
            Clips, paths or arrays of any lengths. The joints and modalities that all of them have are used.

        Returns
        -------
        Samples
            One row for each clip. Pass it, or a subset from its `select_rows`, to `fit_prepared` and then to `predict`.
        """
        clips = convert_training_clips(clips, self)
        modalities = parse_modalities(self.use) or get_common_modalities(clips)
        inputs = find_common_inputs(
            clips,
            uses_skeleton=self.requires_skeleton or "skeleton" in modalities,
            uses_depth="depth" in modalities,
        )
        return preprocess_clips(clips, self._get_preprocessing_settings(inputs, len(clips)))

    def fit_prepared(
        self, X: ClipCollection, samples: Samples | None, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the classifier as `fit` does, on clips that are already preprocessed.

        Parameters
        ----------
        X
            The training clips.
        samples
            The output of `prepare`, with one row for each clip of `X` in the same order. If None, it is computed.
        y
            The label of each clip, as strings or numbers, shape (n_clips,).
        groups
            The subject of each clip, shape (n_clips,). If given, probabilities and novelty are calibrated on held-out
            subjects.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_clips(X, samples, y, groups, sample_weight=None)

    def _fit_clips(
        self,
        X: ClipCollection,
        samples: Samples | None,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
    ) -> Self:
        """Validate the arguments of `fit`, and fit. `samples` must be None if `sample_weight` is given."""
        labeled_clips = validate_labeled_clips(convert_training_clips(X, self), y, groups, sample_weight)
        labels, class_indices, background_index = encode_labels(
            labeled_clips.labels, self.background, self.min_class_count, self.method
        )
        samples = samples or self.prepare(labeled_clips.clips)
        training_set = build_training_set(labeled_clips, samples, class_indices, background_index)
        return self._fit_training_set(training_set, labels)

    def _fit_training_set(self, training_set: TrainingSet, labels: list[Label]) -> Self:
        """Fit the estimator on `training_set`, whose class indices refer to `labels`."""
        parameters = snapshot_parameters(self.get_params(deep=False))
        with limit_blas_to_one_thread():
            model, zero_shot_head = self._copy_with(parameters)._fit(training_set, labels)
        return self._set_fitted_state(model, zero_shot_head, parameters=parameters)

    def _copy_with(self, parameters: dict[str, Any]) -> Self:
        """Return a shallow copy of the estimator, with the given values of its parameters."""
        estimator = copy.copy(self)
        for name, value in parameters.items():
            setattr(estimator, name, value)
        return estimator

    def _copy_as_fitted(self, **changes: Any) -> Self:
        """Return a shallow copy whose parameters are `fitted_parameters_`, updated with `changes`."""
        return self._copy_with(self.fitted_parameters_ | changes)

    def _set_fitted_state(
        self,
        model: Model,
        zero_shot_head: ZeroShotHead | None,
        frame_classifier: FrameClassifier | None = None,
        *,
        parameters: dict[str, Any],
    ) -> Self:
        """Set all fitted attributes, and clear the cache of the copies that `suited_to` has refitted."""
        labels = model.classes + (zero_shot_head.added_labels if zero_shot_head else [])
        # Without the object dtype, adding a string label would make NumPy convert the numeric labels to strings.
        has_mixed_types = len({isinstance(label, str) for label in labels}) > 1
        self.classes_ = np.array(labels, dtype=object if has_mixed_types else None)
        self.fitted_parameters_ = parameters
        self.model_ = model
        self.descriptions_ = zero_shot_head
        self._refit_cache: dict[InputSpec, Self] = {}
        self.frame_classifier_ = frame_classifier
        return self

    def get_fitted_model(self) -> Model:
        """Return `model_`, or raise `NotFittedError` if the estimator is not fitted."""
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def inputs_(self) -> InputSpec:
        """The joints, axes and modalities that the estimator was fitted on."""
        return self.get_fitted_model().training_set.samples.preprocessing.inputs

    @property
    def conventions_(self) -> Conventions:
        """The assumptions, such as units and axes, with which each kind of training file was read.

        `load_clip(path, model=model)` applies them to other files of the same kind.
        """
        return self.get_fitted_model().training_set.conventions

    @property
    def actionlets_(self) -> list[Actionlet]:
        """The sets of joints whose features the model combines.

        They are in descending order of `Actionlet.weight`, which is a set's fraction of the ensemble's total weight.
        """
        return self.get_fitted_model().actionlets

    @property
    def sources_(self) -> tuple[str, ...]:
        """The modalities that the fitted model classifies: "skeleton", "depth" or both."""
        modalities = []
        # With use="depth", some methods still read the skeleton, but only to compute depth features around the joints.
        # The skeleton then does not count as a classified modality.
        if self.inputs_.skeleton is not None and parse_modalities(self.fitted_parameters_["use"]) != (
            "depth",
        ):
            modalities.append("skeleton")
        if self.inputs_.has_depth:
            modalities.append("depth")
        return tuple(modalities)

    @property
    def _seed(self) -> int:
        """The seed of the current fit. `_fit` runs on a copy of the estimator whose `random_state` is an integer."""
        assert isinstance(self.random_state, int)
        return self.random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # `X` is a sequence of clips, paths or arrays, or one array of four dimensions, for which there is no tag.
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _get_preprocessing_settings(self, inputs: InputSpec, clip_count: int) -> PreprocessingSettings:
        """Return the settings for preprocessing clips that have the joints, axes and modalities in `inputs`.

        Raise `InputError` if the estimator cannot be fitted on `clip_count` such clips.
        """

    @abstractmethod
    def _fit(self, training_set: TrainingSet, labels: list[Label]) -> tuple[Model, ZeroShotHead | None]:
        """Fit and return the values for `model_` and `descriptions_`, without modifying the estimator."""
