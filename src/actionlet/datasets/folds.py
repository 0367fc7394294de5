"""Stratified folds for cross-validation."""

import numpy as np

from actionlet.core import Array


def make_stratified_folds(labels: Array, fold_count: int, seed: int) -> list[Array]:
    """Shuffle the clips of each class and assign them to folds round-robin.

    A class may have fewer clips than there are folds.

    Parameters
    ----------
    labels
        The class of each clip, shape (n_clips,).
    fold_count
        The number of folds. It is reduced to n_clips if it is larger.
    seed
        The seed of the shuffle.

    Returns
    -------
    list of ndarray
        The sorted clip indices of each fold.
    """
    shuffled_indices = np.random.default_rng(seed).permutation(len(labels))
    class_sorted_indices = shuffled_indices[np.argsort(labels[shuffled_indices], kind="stable")]
    return [
        np.sort(class_sorted_indices[fold_index::fold_count])
        for fold_index in range(min(fold_count, len(labels)))
    ]
