"""`extend_model`, which merges the training sets, fits, and carries over the attribute table and added classes."""

from dataclasses import replace as replace_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import has_fit_parameter

from actionlet.attributes.reader import load_attributes
from actionlet.attributes.table import AttributeTable, find_name_index
from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core.assumptions import find_consensus_conventions
from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.estimator.adaptation import (
    has_frequent_occlusion,
)
from actionlet.estimator.base import ClipClassifier
from actionlet.estimator.clip_conversion import ClipCollection, convert_clips
from actionlet.estimator.labeled_clips import encode_labels, validate_labeled_clips
from actionlet.extension.inputs import preprocess_new_clips
from actionlet.extension.merging import (
    NO_INDEX,
    concatenate_samples,
    merge_background_recordings,
    merge_conventions,
    merge_summaries,
    order_merged_rows,
)
from actionlet.extension.metadata import (
    concatenate_subjects,
    concatenate_weights,
    unify_labels,
    warn_about_copies,
)
from actionlet.pipeline.clip_summary import ClipSummary, summarize_clips
from actionlet.pipeline.folds import MAX_STORED_CLIPS
from actionlet.pipeline.model import Label
from actionlet.pipeline.training_set import TrainingSet
from actionlet.serialization.container import load_model

# The estimator parameters that `extend_model` can change. The stored clips were preprocessed under the others.
ADJUSTABLE_PARAMETERS = ("attributes", "background", "device", "random_state", "sides_matter")


def extend_model[EstimatorT: ClipClassifier](
    model: EstimatorT | str | PathLike[str],
    X: ClipCollection,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **parameters: Any,
) -> EstimatorT:
    """Train a model again on its stored training clips and further clips, to add a class or a person's own takes.

    The result is that of `fit` on both sets of clips. It keeps the model's method, parameters, conventions, background
    recordings, attribute table and added classes. A clip that the model already has is used once, with its new label.

    Parameters
    ----------
    model
        A fitted estimator, or the path of a model file. It is not modified.
    X
        The further clips, as clips, paths or arrays. If they lack some of the model's joints, axes or modalities, the
        result uses only the common ones, with a warning.
    y
        The label of each clip, shape (n_clips,). The text "3" matches the model's label 3, and the reverse.
    groups
        The subject of each clip, shape (n_clips,). If the model has subjects, the default is one new subject.
    sample_weight
        The weight of each clip, shape (n_clips,), for a `Recognizer`. The stored clips keep their weights.
    **parameters
        New values of `attributes`, `background`, `device`, `random_state` or `sides_matter`.

    Returns
    -------
    ClipClassifier
        A new fitted estimator of the same class. Call its `fit_spotter` before saving it.

    Raises
    ------
    InputError
        If the model is a `DAAL` of depth, which does not store its inputs, or its attribute table lacks a new class.

    Examples
    --------
    >>> is_wave = data.labels == "wave"
    >>> others, waves = data.take(~is_wave), data.take(is_wave)
    >>> model = Recognizer().fit(others.clips, others.labels, others.subjects)
    >>> extend_model(model, waves.clips, waves.labels, waves.subjects).classes_.tolist()
    ['bow', 'kick', 'push', 'sit down', 'wave']
    """
    if isinstance(model, str | PathLike):
        model = cast("EstimatorT", load_model(Path(model)))
    check_extendable(model)
    estimator = _configure_estimator(model, parameters)
    if sample_weight is not None and not has_fit_parameter(model, "sample_weight"):
        raise InputError(f"the method {model.method} does not support sample_weight.")
    clips, new_labels, new_subjects, new_weights = validate_labeled_clips(
        convert_clips(X, model), y, groups, sample_weight
    )
    stored_set, stored_rows, new_samples = preprocess_new_clips(model, clips)
    settings = stored_set.samples.preprocessing
    stored_count = len(stored_set.samples)
    merged_rows = order_merged_rows(stored_count, stored_rows)
    # This call raises `InputError` if the method cannot be fitted on so many clips.
    estimator._get_preprocessing_settings(settings.inputs, len(merged_rows))

    class_labels, new_labels = unify_labels(model, new_labels)
    stored_labels = class_labels[stored_set.class_indices]
    warn_about_copies(clips, new_labels, stored_labels, stored_rows)
    labels, class_indices, background_index = encode_labels(
        np.concatenate([stored_labels, new_labels])[merged_rows],
        estimator.background,
        model.min_class_count,
        model.method,
    )
    # `row_classes` has the new class of each stored clip and then of each new clip. A replaced clip has `NO_INDEX`.
    row_classes = np.full(stored_count + len(clips), NO_INDEX)
    row_classes[merged_rows] = class_indices
    class_map = np.array(
        [labels.index(label) if label in labels else NO_INDEX for label in class_labels.tolist()]
    )
    subjects = concatenate_subjects(stored_set, new_subjects, stored_rows)
    weights = concatenate_weights(stored_set, new_weights, stored_rows)
    summary = stored_set.clip_summary or ClipSummary(stored_count, model.inputs_.skeleton, fps=None)
    training_set = TrainingSet(
        samples=concatenate_samples(stored_set.samples, new_samples).copy_rows(merged_rows),
        class_indices=class_indices,
        subjects=subjects and [subjects[row] for row in merged_rows],
        background_recordings=merge_background_recordings(
            stored_set.background_recordings,
            class_map,
            clips,
            row_classes[stored_count:],
            settings.inputs,
            background_index,
        ),
        has_frequent_occlusion=stored_set.has_frequent_occlusion
        or has_frequent_occlusion(clips, len(merged_rows)),
        conventions=merge_conventions(
            model.conventions_,
            find_consensus_conventions((clip.file_kind, clip.assumptions) for clip in clips),
        ),
        background_index=background_index,
        sample_weights=None if weights is None else weights[merged_rows],
        clip_summary=merge_summaries(summary, summarize_clips(clips), len(merged_rows)),
    )
    if omitted_clips := describe_omitted_clips(model):
        emit_warning(
            f"The model {omitted_clips}. Clips that it does not store are used only if they are among the new clips."
        )
    if model.descriptions_ or "attributes" in parameters:
        estimator.set_params(
            attributes=_resolve_table(model.descriptions_, parameters.get("attributes"), labels)
        )
    estimator._fit_training_set(training_set, labels)
    if model.descriptions_:
        _restore_added_classes(estimator, model.descriptions_)
    return estimator


def check_extendable(model: ClipClassifier) -> None:
    """Raise `InputError` unless `model` is a fitted estimator that stores the inputs of its training clips.

    Parameters
    ----------
    model
        The caller's argument.
    """
    if not isinstance(model, ClipClassifier):
        raise InputError(
            f"model must be a fitted estimator or the path of a model file, got {type(model).__name__}."
        )
    if model.inputs_.has_depth and not model.model_.training_set.samples.depth_features.size:
        raise InputError(
            f"this {model.method} model does not store the depth of its training clips, so it cannot be trained "
            "again. Train a new model on the original clips and the new ones."
        )


def describe_omitted_clips(model: ClipClassifier) -> str:
    """Describe the training clips that a model does not store.

    Parameters
    ----------
    model
        A fitted estimator.

    Returns
    -------
    str
        A phrase such as "stores only 4000 of its 9000 training clips", or "" if the model stores all of them.
    """
    training_set = model.model_.training_set
    stored_count = len(training_set.samples)
    summary = training_set.clip_summary
    if summary and summary.clip_count:
        is_complete = summary.clip_count <= stored_count
        return "" if is_complete else f"stores only {stored_count} of its {summary.clip_count} training clips"
    if summary or stored_count >= MAX_STORED_CLIPS:
        return f"stores {stored_count} clips, and may have been trained on more"
    return ""


def _configure_estimator[EstimatorT: ClipClassifier](
    model: EstimatorT, parameters: dict[str, Any]
) -> EstimatorT:
    """Return a copy of `model` with the parameters of its fit, updated with `parameters`."""
    adjustable_names = [name for name in ADJUSTABLE_PARAMETERS if name in model.get_params(deep=False)]
    if invalid_names := [name for name in parameters if name not in adjustable_names]:
        raise InputError(
            f"only {format_list(adjustable_names)} can be changed in a fitted {model.method} model, "
            f"got {format_list(invalid_names)}."
        )
    background_index = model.model_.training_set.background_index
    if "background" in parameters and background_index is not None:
        background_label = model.model_.classes[background_index]
        if str(parameters["background"]) != str(background_label):
            raise InputError(
                f"`background` must be the model's background class {background_label!r}, "
                f"got {parameters['background']!r}."
            )
    return model._copy_as_fitted(**parameters)


def _resolve_table(
    head: ZeroShotHead | None, table: AttributeTable | str | Path | None, labels: list[Label]
) -> AttributeTable | None:
    """Return `table` or else the model's table, with a row for each class from `add_class` that now has clips."""
    if table is not None:
        return table if isinstance(table, AttributeTable) else load_attributes(table, classes=labels)
    if head is None:
        return None
    class_names = list(head.table.classes)
    signatures = list(head.table.marks)
    label_names = list(map(str, labels))
    for label, signature in zip(head.added_labels, head.added_attribute_matrix, strict=True):
        if find_name_index(label, label_names) is None:
            continue
        if (row := find_name_index(label, class_names)) is None:
            class_names.append(str(label))
            signatures.append(signature)
        else:
            signatures[row] = signature
    if missing_labels := [label for label in labels if find_name_index(label, class_names) is None]:
        raise InputError(
            f"the model's attribute table has no row for {format_list(missing_labels)}. "
            "Pass `attributes`, a table with a row for every class, or first add the class by its attributes."
        )
    return replace_dataclass(head.table, classes=tuple(class_names), marks=np.array(signatures, bool))


def _restore_added_classes(estimator: Any, head: ZeroShotHead) -> None:
    """Add to the fitted `estimator` the classes of `head` that still have no training clips."""
    for label, signature in zip(head.added_labels, head.added_attribute_matrix, strict=True):
        if find_name_index(label, estimator.table_.classes) is not None:
            continue
        attribute_names = np.compress(signature, head.table.attributes).tolist()
        try:
            estimator.add_class(label, attribute_names)
        except InputError as error:
            emit_warning(f"The added class {label!r} is removed: {error}")
