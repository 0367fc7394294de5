"""Labels that denote the background class."""

import numpy as np

from actionlet.core.arrays import Array

# The label that the studio (the annotation web app) gives to a proposed segment that the user rejects. This label
# always denotes the background class (no action), whatever the `background` argument is.
NO_ACTION_LABEL = "(no action)"


def is_background(labels: Array, background: object) -> Array:
    """Return which labels denote the background class.

    Parameters
    ----------
    labels
        Shape (n_clips,). Labels are compared as strings.
    background
        The user's background label, or None.

    Returns
    -------
    ndarray
        Boolean, shape (n_clips,): True for `background` and for `NO_ACTION_LABEL`.
    """
    background_labels = [NO_ACTION_LABEL] if background is None else [NO_ACTION_LABEL, str(background)]
    return np.isin(labels.astype(str), background_labels)


def merge_background_labels(labels: Array, background: object) -> Array:
    """Replace `NO_ACTION_LABEL` with the user's background label, under which an estimator predicts both.

    Parameters
    ----------
    labels
        Shape (n_clips,).
    background
        The user's background label, or None to leave `labels` unchanged.

    Returns
    -------
    ndarray
        Shape (n_clips,).
    """
    if background is None or NO_ACTION_LABEL not in labels.tolist():
        return labels
    return np.where(labels == NO_ACTION_LABEL, str(background), labels)
