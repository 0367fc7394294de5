"""scikit-learn's transformer interface, for the estimators whose classifiers have explicit features."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.core.parallel import map_batches
from actionlet.estimator.adaptation import describe_available_inputs, get_declared_inputs
from actionlet.estimator.batching import Clips, FittedEstimator
from actionlet.estimator.clip_conversion import ClipCollection, convert_clips, convert_training_clips
from actionlet.pipeline.linear_classifier import LinearClassifier
from actionlet.pipeline.model import Model
from actionlet.pipeline.preprocessing import Samples, preprocess_clips


class EmbeddingMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Adds `fit_transform`, `get_feature_names_out` and `set_output` to a `ClipClassifier` that has `transform`."""

    model_: Model

    def fit_transform(self: Any, X: ClipCollection, y: ArrayLike | None = None, **fit_params: Any) -> Array:
        """Fit the estimator, and transform the training clips.

        Parameters
        ----------
        X
            The training clips, as for `fit`.
        y
            The label of each clip, shape (n_clips,).
        **fit_params
            The other arguments of `fit`, such as `groups`.

        Returns
        -------
        ndarray
            The result of `transform`, shape (n_clips, n_features).
        """
        # `X` is converted once, because it may be an iterator, and files are slow to read.
        clips = convert_training_clips(X, self)
        return self.fit(clips, y, **fit_params).transform(clips)

    @property
    def _n_features_out(self) -> int:
        """The number of columns of `transform`, under the name that `get_feature_names_out` reads."""
        return sum(classifier.class_means[0].size for classifier in _get_linear_classifiers(self.model_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def embed_clips(estimator: FittedEstimator, X: Clips) -> Array:
    """Map clips to vectors whose squared Euclidean distances are those of `Model.compute_training_distances`.

    Parameters
    ----------
    estimator
        A fitted estimator with linear classifiers. It is never refitted, because that would change the vector space.
    X
        Clips, paths or arrays, or samples that are preprocessed for `estimator`.

    Returns
    -------
    ndarray
        Shape (n_clips, n_features), float32. The origin is the average of the class means.
    """
    model = estimator.get_fitted_model()
    samples = (
        X if isinstance(X, Samples) else _preprocess_without_adaptation(convert_clips(X, estimator), model)
    )
    batch_embeddings = map_batches(
        lambda rows: _embed_samples(model, samples.select_rows(rows)), len(samples), estimator.batch_size
    )
    return np.concatenate(batch_embeddings)


def _preprocess_without_adaptation(clips: list[Clip], model: Model) -> Samples:
    """Preprocess `clips` for `model`, or raise `InputError` if one lacks a joint, an axis or a modality."""
    settings = model.training_set.samples.preprocessing
    for clip in clips:
        available_inputs = get_declared_inputs(clip, model.training_set)
        if available_inputs != settings.inputs:
            raise InputError(
                f"{clip.name}: has only {describe_available_inputs(available_inputs, settings.inputs)}, but transform "
                "requires all the model's inputs. Call suited_to(clip).transform on all clips that are to be compared."
            )
    return preprocess_clips(clips, settings)


def _embed_samples(model: Model, samples: Samples) -> Array:
    """Centre and weight the features of each modality, and concatenate them, shape (n_clips, n_features)."""
    modality_embeddings = []
    for classifier, fusion_weight in zip(_get_linear_classifiers(model), model.fusion_weights, strict=True):
        features = samples.encode_with(classifier.encoder) - classifier.class_means.mean(axis=0)
        features *= np.sqrt(fusion_weight * classifier.weights)[:, None]
        modality_embeddings.append(features.reshape(len(features), -1))
    return np.concatenate(modality_embeddings, axis=1, dtype=np.float32)


def _get_linear_classifiers(model: Model) -> list[LinearClassifier]:
    """Return the classifiers of `model`, which are linear for every estimator that has this mixin."""
    return cast(list[LinearClassifier], model.classifiers)
