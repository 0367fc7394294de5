"""The base class of all methods, which provides scikit-learn's classifier interface over the pipeline."""

from pathlib import Path
from typing import Self
from warnings import catch_warnings

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from actionlet.core import Array, Clip
from actionlet.core.errors import ActionletWarning, emit_warning
from actionlet.core.labels import merge_background_labels
from actionlet.core.modalities import parse_modalities
from actionlet.estimator.adaptation import (
    check_refit_accuracy,
    describe_available_inputs,
    get_available_inputs,
    restrict_training_set,
)
from actionlet.estimator.batching import Clips, apply_in_batches
from actionlet.estimator.clip_conversion import ClipCollection, convert_clips
from actionlet.estimator.clip_estimator import ClipEstimator
from actionlet.estimator.prediction import (
    Prediction,
    compute_decision,
    compute_probabilities,
    convert_to_logits,
)
from actionlet.estimator.validation import validate_clip_values, validate_sample_weights
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.model import Decision
from actionlet.pipeline.preprocessing import Samples, preprocess_clips
from actionlet.spotting.training import fit_frame_classifier

# Maximum number of copies that `suited_to` caches. Each copy is refitted for one combination of joints, axes and
# modalities, and a directory of clips rarely has more than 8 combinations.
MAX_CACHED_REFIT_COUNT = 8


class ClipClassifier(ClassifierMixin, ClipEstimator):
    """A scikit-learn classifier of clips.

    `X` is a list of clips of any lengths, each a `Clip`, a path, or an array of shape (n_frames, n_joints, 2 or 3). It
    may also be one array of shape (n_clips, n_frames, n_joints, 2 or 3), padded with NaN or zeros.

    The fitted attributes are set together after a fit has succeeded, so a failed fit leaves the estimator unchanged.
    A change of parameters, except DAAL's `device`, has no effect until the next fit.

    Attributes
    ----------
    classes_
        The class labels, shape (n_classes,), in the order of the columns of `predict_proba`.
    fitted_parameters_
        The parameters of the last fit, with the integer seed that it used as "random_state".
    model_
        The fitted classifiers, with their probability calibration, their thresholds for rejecting a clip that matches
        no class, and the stored training clips.
    descriptions_
        The `ZeroShotHead`, which detects attributes such as "arm motion" and scores the classes that have no training
        clips. None if no attribute table was given.
    frame_classifier_
        The per-frame classifier for spotting, or None until `fit_spotter` has fitted it.
    """

    def fit_spotter(self) -> Self:
        """Fit the per-frame classifier for spotting, so that `save_model` stores it.

        Without this call, `frame_classifier_` is fitted when spotting starts.
        The call has no effect if `frame_classifier_` is already fitted, or if the model has no skeleton.

        Returns
        -------
        self
            This estimator.
        """
        if self.inputs_.skeleton and self.frame_classifier_ is None:
            self.frame_classifier_ = fit_frame_classifier(
                self.model_, self.fitted_parameters_["random_state"]
            )
        return self

    def decide(self, X: Clips) -> Decision:
        """Compute the class probabilities and the novelty of each clip.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        Decision
            `probabilities` has shape (n_clips, n_classes), in the order of `classes_`. `novelty` has shape (n_clips,),
            and exceeds 1 for a clip that matches no class.
        """
        return Decision(*apply_in_batches(self, X, compute_decision))

    def predict_proba(self, X: Clips) -> Array:
        """Compute the class probabilities of each clip.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        ndarray
            Shape (n_clips, n_classes), with columns in the order of `classes_`. Each row sums to 1.
        """
        return apply_in_batches(self, X, compute_probabilities)[0]

    def decision_function(self, X: Clips) -> Array:
        """Compute the logits of each clip, as scikit-learn's `LogisticRegression` does.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        ndarray
            Shape (n_clips, n_classes), in the order of `classes_`. Each row sums to 0, and its softmax is
            `predict_proba`. With two classes, the log odds of `classes_[1]`, shape (n_clips,).
        """
        return convert_to_logits(self.predict_proba(X))

    def predict(self, X: Clips) -> Array:
        """Predict the most probable label of each clip.

        A clip that matches no class also gets a label. Use `recognize` to detect such clips.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        ndarray
            Labels from `classes_`, shape (n_clips,).

        Examples
        --------
        >>> model.predict([load_clip("new.csv")]).tolist()
        ['wave']
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def recognize(self, X: Clips) -> list[Prediction]:
        """Predict the most probable label of each clip, and whether the clip shows any known action.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        list of Prediction
            One for each clip, with its `label`, `probability`, `known` and `novelty`.

        Examples
        --------
        >>> [prediction.label for prediction in model.recognize([clip]) if prediction.known]
        ['wave']
        """
        probabilities, novelty = self.decide(X)
        class_indices = probabilities.argmax(axis=1)
        is_known = (novelty <= 1) & (class_indices != self.model_.training_set.background_index)
        prediction_columns = (self.classes_[class_indices], probabilities.max(axis=1), is_known, novelty)
        return list(map(Prediction, *(column.tolist() for column in prediction_columns), strict=True))

    def score(self, X: Clips, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.
        y
            The true label of each clip, shape (n_clips,). "(no action)" counts as the `background` label.
        sample_weight
            The weight of each clip, shape (n_clips,). By default, all clips have the same weight.

        Returns
        -------
        float
            The weighted fraction of the clips that are classified correctly.
        """
        predicted_labels = self.predict(X).astype(object)
        validate_clip_values(y, len(predicted_labels), "y", "label")
        weights = validate_sample_weights(sample_weight, len(predicted_labels))
        labels = merge_background_labels(np.asarray(y, dtype=object), self.fitted_parameters_["background"])
        return float(np.average(predicted_labels == labels, weights=weights))

    def sample(self, clips: ClipCollection) -> Samples:
        """Preprocess clips with the settings of the fitted model.

        Parameters
        ----------
        clips
            Clips, paths or arrays with all the model's inputs. For other clips, call this on the result of `suited_to`.

        Returns
        -------
        Samples
            One row for each clip. `predict` and the related methods accept it as `X`.
        """
        settings = self.get_fitted_model().training_set.samples.preprocessing
        return preprocess_clips(convert_clips(clips, self), settings)

    def suited_to(self, clip: Clip | str | Path) -> Self:
        """Adapt the fitted estimator to the joints, axes and modalities of a clip.

        `predict` and the related methods do this automatically.

        Parameters
        ----------
        clip
            A clip or its path. It may lack some of the model's inputs.

        Returns
        -------
        ClipClassifier
            This estimator if `clip` has all its inputs. Otherwise, with a warning, a cached copy that is refitted on
            the stored training clips, restricted to the inputs that `clip` has.

        Raises
        ------
        InputError
            If those inputs are insufficient to refit the model or to separate its classes.
        """
        if not isinstance(clip, Clip):
            [clip] = convert_clips([clip], self)
        available_inputs = get_available_inputs(clip, self.get_fitted_model().training_set)
        if available_inputs == self.inputs_:
            return self
        inputs_description = describe_available_inputs(available_inputs, self.inputs_)
        refitted_estimator = self._refit_cache.get(available_inputs)
        if refitted_estimator is None:
            refitted_estimator = _refit_estimator(
                self, available_inputs, f"{clip.name}: has only {inputs_description}"
            )
            recent_refits = list(self._refit_cache.items())[1 - MAX_CACHED_REFIT_COUNT :]
            self._refit_cache = dict([*recent_refits, (available_inputs, refitted_estimator)])
        emit_warning(f"Some clips have only {inputs_description}. The model was refitted on those inputs.")
        return refitted_estimator


def get_required_modalities(estimator: ClipClassifier) -> tuple[str, ...]:
    """Determine the modalities that every training clip must have.

    Parameters
    ----------
    estimator
        A fitted or unfitted estimator.

    Returns
    -------
    tuple of str
        The modality names. Empty if `estimator` uses whichever modalities all clips have.
    """
    modalities = parse_modalities(estimator.use)
    if modalities and estimator.requires_skeleton:
        return parse_modalities([*modalities, "skeleton"])
    return modalities


def _refit_estimator[EstimatorT: ClipClassifier](
    estimator: EstimatorT, inputs: InputSpec, error_prefix: str
) -> EstimatorT:
    """Return a copy of `estimator`, fitted on its stored training set as restricted to `inputs`."""
    model = estimator.model_
    zero_shot_head = estimator.descriptions_
    training_set, modalities = restrict_training_set(
        model.training_set, inputs, estimator.sources_, estimator.requires_skeleton, error_prefix
    )
    refitted_estimator = estimator._copy_as_fitted(use=modalities)
    if zero_shot_head:
        refitted_estimator.set_params(attributes=zero_shot_head.table)
    with catch_warnings(action="ignore", category=ActionletWarning):
        refitted_estimator._fit_training_set(training_set, model.classes)
    if zero_shot_head:
        # The refitted `descriptions_` lacks the classes from `add_class`. To retain them, the original `zero_shot_head`
        # is reused, with only its attribute detector replaced by the refitted one.
        assert refitted_estimator.descriptions_ is not None
        refitted_head = replace(zero_shot_head, detector=refitted_estimator.descriptions_.detector)
        refitted_estimator._set_fitted_state(
            refitted_estimator.model_, refitted_head, parameters=refitted_estimator.fitted_parameters_
        )
    check_refit_accuracy(model, refitted_estimator.model_, error_prefix)
    return refitted_estimator
