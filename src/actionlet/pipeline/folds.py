"""Cross-validation folds within a training set, whose held-out scores calibrate the model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.datasets.folds import make_stratified_folds
from actionlet.pipeline.preprocessing import Samples

# The maximum number of training clips that are stored in the model. The classifier is still fitted on every clip.
MAX_STORED_CLIPS = 4000


class TrainingSplit(NamedTuple):
    """The training clips with their weights, regression targets and held-out folds.

    Attributes
    ----------
    samples
        The preprocessed clips.
    class_indices
        The class of each clip, shape (n_clips,).
    class_targets
        The score that the classifier is trained to give each class on that class's clips, shape (n_classes,). The
        target of every other class is 0.
    folds
        The row indices of each held-out fold. The folds may overlap, and need not cover all clips.
    sample_weights
        The positive weight of each clip as float32, shape (n_clips,). The mean is 1.
    """

    samples: Samples
    class_indices: Array
    class_targets: Array
    folds: list[Array]
    sample_weights: Array

    @property
    def class_sizes(self) -> Array:
        """The sum of `sample_weights` in each class as float32, shape (n_classes,)."""
        return np.bincount(self.class_indices, self.sample_weights).astype(np.float32)

    @property
    def targets(self) -> Array:
        """The one-hot labels scaled by `class_targets`, shape (n_clips, n_classes)."""
        return np.diag(self.class_targets)[self.class_indices]

    def get_class_fractions(self) -> Array:
        """Return the matrix that maps per-clip values to weighted class means, shape (n_classes, n_clips)."""
        return self.get_class_memberships() / self.class_sizes[:, None]

    def get_class_memberships(self) -> Array:
        """Return each clip's weight in the row of its class and 0 in other rows, shape (n_classes, n_clips)."""
        return (np.arange(len(self.class_targets))[:, None] == self.class_indices) * self.sample_weights

    def get_held_out_rows(self) -> tuple[Array, Array]:
        """Return the rows of all folds, and which of them are valid test clips.

        Returns
        -------
        rows : ndarray
            The concatenated folds, shape (n_held_out,).
        is_testable : ndarray
            Whether the row's class also has clips outside the row's fold, shape (n_held_out,).
        """
        # The empty array makes the concatenation valid when there are no folds.
        empty_indices = self.class_indices[:0]
        rows = np.concatenate([empty_indices, *self.folds])
        class_sizes = np.bincount(self.class_indices)[self.class_indices[rows]]
        class_sizes_in_fold = [
            np.bincount(self.class_indices[fold])[self.class_indices[fold]] for fold in self.folds
        ]
        return rows, np.concatenate([empty_indices, *class_sizes_in_fold]) < class_sizes


class HeldOutResults(NamedTuple):
    """A classifier's cross-validated outputs. The rows are in the order of the concatenated folds.

    Attributes
    ----------
    scores
        Class scores, shape (n_held_out, n_classes).
    distances
        Squared distances to the class means, shape (n_held_out, n_classes).
    class_distances
        Squared distances between the class means, shape (n_classes, n_classes).
    mean_squared_norm
        The mean squared norm of a clip's feature vector, in the same feature space as `distances`.
    """

    scores: Array
    distances: Array
    class_distances: Array
    mean_squared_norm: float

    def select_rows(self, rows: Array) -> HeldOutResults:
        """Select a subset of the held-out clips.

        Parameters
        ----------
        rows
            Indices or a boolean mask into the held-out clips.

        Returns
        -------
        HeldOutResults
            A copy with only those rows of `scores` and `distances`.
        """
        return self._replace(scores=self.scores[rows], distances=self.distances[rows])


def make_held_out_folds(
    class_indices: Array, subjects: Array | None, fold_count: int, seed: int
) -> tuple[list[Array], bool]:
    """Split the training clips into folds, by subject if possible and stratified by class otherwise.

    The split is not by subject if that would put all clips of a class into one fold for at least half the classes (as
    when each subject performed different actions), because holding out a fold would then leave its classes without
    training clips.

    Parameters
    ----------
    class_indices
        The class of each clip, shape (n_clips,).
    subjects
        The subject of each clip, shape (n_clips,), or None if unknown.
    fold_count
        The number of folds, provided that there are that many subjects or clips. With 0, there are none.
    seed
        The seed of the stratified split.

    Returns
    -------
    folds : list of ndarray
        The row indices of each fold.
    is_split_by_subject : bool
        Whether all clips of a subject are in the same fold.
    """
    if not fold_count:
        return [], False
    folds = make_stratified_folds(class_indices, fold_count, seed)
    is_split_by_subject = False
    if subjects is not None:
        fold_indices = np.unique(subjects, return_inverse=True)[1] % fold_count
        class_fold_pairs = np.unique(class_indices * fold_count + fold_indices)
        fold_counts_by_class = np.bincount(class_fold_pairs // fold_count)
        if (fold_counts_by_class > 1).mean() > 0.5:
            folds = [np.flatnonzero(fold_indices == fold_index) for fold_index in np.unique(fold_indices)]
            is_split_by_subject = True
    return folds if len(folds) > 1 else [], is_split_by_subject


def select_balanced_rows(class_indices: Array, max_row_count: int) -> Array:
    """Draw a reproducible random subset with equally many rows of each class. A smaller class keeps all its rows.

    Parameters
    ----------
    class_indices
        The class of each row, shape (n_rows,).
    max_row_count
        The maximum size of the subset. It is exceeded only to include one row of each class.

    Returns
    -------
    ndarray
        The selected row indices, in ascending order.
    """
    class_sizes = np.bincount(class_indices)
    class_start_indices = class_sizes.cumsum() - class_sizes
    shuffled_rows = np.random.default_rng(0).permutation(len(class_indices))
    rows_by_class = shuffled_rows[np.argsort(class_indices[shuffled_rows], kind="stable")]
    ranks_in_class = np.arange(len(class_indices)) - class_start_indices[class_indices[rows_by_class]]
    row_count = max(max_row_count, len(class_sizes))
    return np.sort(rows_by_class[np.argsort(ranks_in_class, kind="stable")[:row_count]])


def predict_held_out(
    fit_predict: Callable[[Array, Array], Array], class_indices: Array, folds: Sequence[Array]
) -> Array:
    """Predict each fold with a model that is fitted on all other rows.

    A row whose class does not occur outside its fold is predicted by a model that is fitted on all rows instead.

    Parameters
    ----------
    fit_predict
        Maps the training row indices and the test row indices to one output for each test row.
    class_indices
        The class of each row, shape (n_rows,).
    folds
        The row indices of each fold. There must be at least one fold.

    Returns
    -------
    ndarray
        The outputs in the order of the concatenated folds, shape (n_held_out, ...).
    """
    all_rows = np.arange(len(class_indices))
    fold_outputs = []
    for fold in folds:
        training_rows = np.setdiff1d(all_rows, fold)
        outputs = fit_predict(training_rows, fold)
        is_class_untrained = ~np.isin(class_indices[fold], class_indices[training_rows])
        if is_class_untrained.any():
            outputs[is_class_untrained] = fit_predict(all_rows, fold[is_class_untrained])
        fold_outputs.append(outputs)
    return np.concatenate(fold_outputs)
