"""Validation of an estimator's arguments `y`, `groups`, `sample_weight` and `background`."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from actionlet.core import Array
from actionlet.core.errors import InputError, format_list
from actionlet.core.labels import NO_ACTION_LABEL


def validate_clip_values(values: ArrayLike, clip_count: int, parameter_name: str, value_name: str) -> Array:
    """Raise `InputError` unless `values` has exactly one string or number for each clip.

    Parameters
    ----------
    values
        The caller's argument.
    clip_count
        The expected number of values.
    parameter_name
        The name of the caller's parameter, such as "y", for error messages.
    value_name
        The term for one value, such as "label", for error messages.

    Returns
    -------
    ndarray
        The values, shape (n_clips,), with a string or numeric dtype.
    """
    array = np.asarray(values, dtype=object)
    if array.shape != (clip_count,):
        raise InputError(
            f"{parameter_name} must have one {value_name} for each of {clip_count} clips, got shape {array.shape}."
        )
    # The type check rejects None and pandas.NA, and `value != value` rejects NaN.
    invalid_values = [
        value for value in array if not isinstance(value, str | Real | np.bool_) or value != value
    ]
    if invalid_values:
        raise InputError(
            f"some clips have no {value_name}: {parameter_name} must contain strings or numbers, "
            f"got {invalid_values[0]!r}."
        )
    return np.array(array.tolist())


def validate_labels(y: ArrayLike, clip_count: int) -> Array:
    """Raise `InputError` unless `y` has one class label for each clip. Continuous values are rejected.

    Parameters
    ----------
    y
        The caller's labels.
    clip_count
        The expected number of labels.

    Returns
    -------
    ndarray
        The labels, shape (n_clips,).
    """
    if y is None:
        raise InputError(
            "fit requires y to be passed, but the target y is None. Pass one label for each clip."
        )
    labels = validate_clip_values(y, clip_count, "y", "label")
    if labels.dtype.kind == "f" and (fractional_parts := labels % 1).any():
        distinct_count = len(np.unique(labels))
        if distinct_count > max(clip_count / 2, 1):
            raise InputError(
                f"y appears to be continuous: it has {distinct_count} distinct values for {clip_count} clips, such as "
                f"{labels[fractional_parts.argmax()]:g}. Bin them into classes or, if they are class names, "
                "pass them as strings."
            )
    return labels


def validate_groups(groups: ArrayLike | None, clip_count: int) -> list[str] | None:
    """Raise `InputError` unless `groups` has one subject for each clip. Fractional numbers are rejected.

    Parameters
    ----------
    groups
        The caller's subjects, or None.
    clip_count
        The expected number of subjects.

    Returns
    -------
    list of str or None
        The subject of each clip, or None if `groups` is None.
    """
    if groups is None:
        return None
    subjects = validate_clip_values(groups, clip_count, "groups", "group")
    if subjects.dtype.kind == "f" and (is_fractional := subjects != subjects.round()).any():
        raise InputError(
            f"groups, the argument after y, must contain strings or integers, got {subjects[is_fractional][0]:g}. "
            "Pass weights by the keyword sample_weight, and subjects such as 1.5 as strings."
        )
    return list(subjects.astype(str).tolist())


def validate_sample_weights(sample_weight: ArrayLike | None, clip_count: int) -> Array | None:
    """Raise `InputError` unless `sample_weight` has a finite, non-negative weight for each clip, and not all are 0.

    Parameters
    ----------
    sample_weight
        The caller's weights, one number for all clips, or None.
    clip_count
        The expected number of weights.

    Returns
    -------
    ndarray or None
        A float64 copy, shape (n_clips,), or None if `sample_weight` is None.
    """
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(clip_count, sample_weight)
    weights = validate_clip_values(sample_weight, clip_count, "sample_weight", "weight")
    if weights.dtype.kind not in "fiub":
        raise InputError(f"sample_weight must contain numbers, got {weights.tolist()[0]!r}.")
    weights = weights.astype(np.float64)
    if (is_invalid := (weights < 0) | np.isinf(weights)).any():
        raise InputError(
            f"sample_weight must be finite and non-negative, got {weights[is_invalid][0]:g} "
            f"at index {is_invalid.argmax()}."
        )
    if not weights.any():
        raise InputError("sample_weight must contain at least one non-zero number, but all weights are zero.")
    return weights


def find_background_index(background: object, labels: Array) -> int | None:
    """Find the index of the background class.

    Labels are compared as strings, because the command line passes the label 0 as "0".

    Parameters
    ----------
    background
        The background label. If it is None and `labels` contains `NO_ACTION_LABEL`, that label is the background.
    labels
        The distinct class labels, shape (n_classes,).

    Returns
    -------
    int or None
        The index into `labels`, or None if there is no background class.

    Raises
    ------
    InputError
        If `background` is not one of `labels`, or if `labels` contains no other label.
    """
    label_names = [str(label) for label in labels]
    if background is None and NO_ACTION_LABEL not in label_names:
        return None
    background_name = NO_ACTION_LABEL if background is None else str(background)
    if background_name not in label_names:
        raise InputError(
            f"`background` must be one of the labels ({format_list(label_names, 20)}), got {background_name!r}."
        )
    if len(label_names) == 1:
        raise InputError(f"all clips have the background label {background_name!r}. Add clips of an action.")
    return label_names.index(background_name)
