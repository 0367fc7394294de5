"""The Gaussian kernels of actionlets, and the classifier on their weighted sum (Wang et al. 2012, section 4.2)."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from msgspec import field

from actionlet.core import Array, StatefulRecord
from actionlet.features.joint_sets import JointSet
from actionlet.methods.ensemble.coupling import compute_coupled_probabilities, fit_pairwise_svms, fit_sigmoids
from actionlet.methods.ensemble.encoder import PyramidEncoder
from actionlet.methods.ensemble.mkl import fit_kernel_machine
from actionlet.pipeline.folds import HeldOutResults, TrainingSplit, predict_held_out
from actionlet.pipeline.model import ClassComparison
from actionlet.pipeline.preprocessing import DepthExtractor, Samples


def compute_actionlet_kernels(joint_distances: Array, membership_matrix: Array, gamma: float) -> Array:
    """Compute each actionlet's Gaussian kernel from the mean squared distance over its joints.

    The exponential of that mean is a product of one Gaussian factor for each joint, so the kernel is near 1 only if
    the two clips are similar in every joint of the actionlet.

    Parameters
    ----------
    joint_distances
        The squared distances for each joint, shape (n_joints, n_clips, n_other_clips).
    membership_matrix
        Whether each actionlet contains each joint, shape (n_actionlets, n_joints).
    gamma
        The coefficient in exp(-gamma * distance).

    Returns
    -------
    ndarray
        Shape (n_actionlets, n_clips, n_other_clips).
    """
    joint_coefficients = -gamma * membership_matrix / membership_matrix.sum(axis=1, keepdims=True)
    exponents = np.tensordot(joint_coefficients.astype(joint_distances.dtype), joint_distances, axes=1)
    return np.exp(exponents, out=exponents)


class KernelBlocks:
    """The encoded training clips, with one kernel for each joint set.

    It implements `actionlet.pipeline.steps.Blocks` once `select_joint_sets` has been called.

    Parameters
    ----------
    encoder
        The encoder of the clips.
    gamma
        The coefficient of the Gaussian kernels.
    training_split
        The training data.

    Attributes
    ----------
    scales
        The factors on the squared distances of `PyramidEncoder.compute_distances`, which give all feature types equal
        weight, shape (n_feature_types, n_joints).
    joint_distances
        The scaled squared distances, summed over feature types, shape (n_joints, n_clips, n_clips).
    membership_matrix
        Whether each selected joint set contains each joint, shape (n_joint_sets, n_joints).
    """

    def __init__(self, encoder: PyramidEncoder, gamma: float, training_split: TrainingSplit) -> None:
        """Encode the training clips, and compute the distances between them."""
        self.encoder = encoder
        self.gamma = gamma
        self.features = training_split.samples.encode_with(encoder)
        distances_by_type = encoder.compute_distances(self.features, self.features, training_split.samples)
        # Dividing by `mean_distances` gives all feature types equal weight. A constant feature, such as an
        # occupancy grid that is always empty, has a mean distance near 0, so its divisor is 1 instead.
        mean_distances = distances_by_type.mean(axis=(2, 3))
        has_variance = mean_distances > 1e-4 * mean_distances.max(axis=1, keepdims=True) + 1e-9
        self.scales = 1 / (len(mean_distances) * np.where(has_variance, mean_distances, 1))
        self.joint_distances = np.einsum("kj,kjnm->jnm", self.scales, distances_by_type)

    def select_joint_sets(self, joint_sets: Sequence[JointSet]) -> KernelBlocks:
        """Compute the kernels of `joint_sets` in place, replacing those of any earlier selection.

        Parameters
        ----------
        joint_sets
            The joint indices of each set.

        Returns
        -------
        KernelBlocks
            This object.
        """
        joint_indices = np.arange(len(self.joint_distances))
        self.joint_sets = list(joint_sets)
        self.prior_weights = np.ones(len(joint_sets))
        self.membership_matrix = np.array([np.isin(joint_indices, joint_set) for joint_set in joint_sets])
        self.kernels = compute_actionlet_kernels(self.joint_distances, self.membership_matrix, self.gamma)
        self.variances = np.maximum(1 - self.kernels.mean(axis=(1, 2)), 1e-3)
        return self


class KernelClassifier[DepthT: DepthExtractor](StatefulRecord, tag="kernel"):
    """A kernel machine on a weighted sum of actionlet kernels.

    Attributes
    ----------
    encoder
        The encoder of the clips.
    support
        The preprocessed training clips, against which the kernels are evaluated.
    support_classes
        The class of each support clip, shape (n_support_clips,).
    scales
        The factors on the squared distances of `PyramidEncoder.compute_distances`, which give all feature types equal
        weight, shape (n_feature_types, n_joints).
    gamma
        The coefficient of the Gaussian kernels.
    membership_matrix
        Whether each actionlet contains each joint, shape (n_actionlets, n_joints).
    weights
        The weight of each actionlet's kernel, shape (n_actionlets,).
    coefficients
        The dual coefficients, shape (n_support_clips, n_outputs).
    intercepts
        Shape (n_outputs,).
    sigmoids
        None if there is one output for each class. Otherwise there is one output for each pair of classes, and
        `sigmoids` holds the slopes and intercepts of the sigmoids that convert those outputs to probabilities.
    """

    encoder: PyramidEncoder
    support: Samples[DepthT]
    support_classes: Array
    scales: Array
    gamma: float
    membership_matrix: Array = field(name="members")
    weights: Array
    coefficients: Array
    intercepts: Array
    sigmoids: tuple[Array, Array] | None

    @property
    def outputs_probabilities(self) -> bool:
        """Whether the scores are probabilities."""
        return self.sigmoids is not None

    @cached_property
    def support_features(self) -> Array:
        """The encoded support clips, which are computed on first use and not stored in model files."""
        return self.encoder.encode(self.support)

    def compute_scores(self, features: Array) -> tuple[Array, ClassComparison]:
        """Return the scores, shape (n_clips, n_classes), and a function that measures distances to classes.

        The function takes one class index for each clip, and returns the scores and the clip's mean squared distance
        to the support clips of that class.
        """
        joint_distances = self._compute_joint_distances(features, self.support_features)
        class_count = self.support_classes.max() + 1
        kernels = compute_actionlet_kernels(joint_distances, self.membership_matrix, self.gamma)
        combined_kernel = np.tensordot(self.weights.astype(kernels.dtype), kernels, 1)
        scores = combined_kernel @ self.coefficients + self.intercepts
        if self.sigmoids:
            scores = compute_coupled_probabilities(scores, *self.sigmoids, class_count)
        averaging_matrix = _build_class_averaging_matrix(self.support_classes, class_count)
        class_distances = joint_distances.mean(axis=0) @ averaging_matrix
        return scores, lambda class_indices: (scores, class_distances[np.arange(len(scores)), class_indices])

    def predict_scores(self, samples: Samples) -> Array:
        """Return the scores of `compute_scores` for preprocessed clips."""
        return self.compute_scores(samples.encode_with(self.encoder))[0]

    def compute_part_scores(self, samples: Samples) -> tuple[list[tuple[str, ...]], Array]:
        """Return each actionlet's joint names and its part of the scores, shape (n_clips, n_actionlets, n_classes).

        If `sigmoids` is set, the scores are probabilities from `compute_coupled_probabilities`. Those are not a sum
        over actionlets, so the result is empty.
        """
        if self.sigmoids:
            return [], np.zeros((len(samples), 0, self.support_classes.max() + 1))
        joint_distances = self._compute_joint_distances(
            samples.encode_with(self.encoder), self.support_features
        )
        kernels = compute_actionlet_kernels(joint_distances, self.membership_matrix, self.gamma)
        actionlet_scores = self.weights[:, None, None] * (kernels @ self.coefficients)
        actionlet_joint_names = [
            tuple(np.compress(joint_mask, samples.skeleton.joints).tolist())
            for joint_mask in self.membership_matrix
        ]
        return actionlet_joint_names, actionlet_scores.swapaxes(0, 1)

    def compute_distances(self, features: Array, other_features: Array) -> Array:
        """Return the squared distances, averaged over joints, shape (n_clips, n_other_clips)."""
        return self._compute_joint_distances(features, other_features).mean(axis=0)

    def _compute_joint_distances(self, features: Array, other_features: Array) -> Array:
        """Return the scaled squared distances for each joint, shape (n_joints, n_clips, n_other_clips)."""
        distances_by_type = self.encoder.compute_distances(features, other_features, self.support)
        return np.einsum("kj,kjnm->jnm", self.scales, distances_by_type)


def fit_kernel_classifier(
    blocks: KernelBlocks, kernel_weights: Array, training_split: TrainingSplit, *, loss: str, cost: float
) -> tuple[KernelClassifier, HeldOutResults]:
    """Fit a kernel machine on the weighted sum of the kernels, and evaluate it on the held-out folds.

    Parameters
    ----------
    blocks
        The training clips' kernels.
    kernel_weights
        The relative weight of each kernel, shape (n_kernels,).
    training_split
        The training data and its folds.
    loss
        "squared" or "hinge" for the multiclass machine of Wang et al. 2012 (equation 7), or "pairwise" for
        one-against-one SVMs.
    cost
        The penalty C on training errors.

    Returns
    -------
    classifier : KernelClassifier
        The classifier, fitted on all clips, without the actionlets whose weight is 0.
    held_out_results : HeldOutResults
        The scores and distances of the held-out clips.
    """
    kernel_weights = kernel_weights / (kernel_weights @ blocks.variances)
    kernel = np.tensordot(kernel_weights.astype(np.float32), blocks.kernels, 1).astype(np.float64)
    class_indices = training_split.class_indices
    class_count = len(training_split.class_targets)

    def fit_on_rows(rows: Array) -> tuple[Array, Array]:
        """Return the dual coefficients and the intercepts of a machine that is fitted on the clips at `rows`."""
        if loss == "pairwise":
            return fit_pairwise_svms(kernel[rows][:, rows], class_indices[rows], class_count, cost)
        return fit_kernel_machine(kernel[rows][:, rows], training_split.targets[rows], loss, cost)[:2]

    held_out_scores = compute_held_out_outputs(kernel, fit_on_rows, training_split)
    sigmoid_parameters = None
    if loss == "pairwise":
        sigmoid_parameters = fit_sigmoids(
            held_out_scores, class_indices[np.concatenate(training_split.folds)], class_count
        )
        held_out_scores = compute_coupled_probabilities(held_out_scores, *sigmoid_parameters, class_count)
    nonzero_indices = np.flatnonzero(kernel_weights)
    all_rows = np.arange(len(class_indices))
    coefficients, intercepts = fit_on_rows(all_rows)
    classifier = KernelClassifier(
        encoder=blocks.encoder,
        support=training_split.samples.copy_rows(all_rows),
        support_classes=class_indices,
        scales=blocks.scales,
        gamma=blocks.gamma,
        membership_matrix=blocks.membership_matrix[nonzero_indices],
        weights=kernel_weights[nonzero_indices],
        coefficients=coefficients,
        intercepts=intercepts,
        sigmoids=sigmoid_parameters,
    )
    # Filling the cached property saves the first prediction from encoding the support clips again.
    classifier.support_features = blocks.features
    return classifier, _build_held_out_results(
        held_out_scores, blocks.joint_distances.mean(axis=0), training_split
    )


def _build_held_out_results(
    scores: Array, clip_distances: Array, training_split: TrainingSplit
) -> HeldOutResults:
    """Combine held-out `scores` with the distances to and between classes.

    `clip_distances` holds the squared distances between the training clips, shape (n_clips, n_clips).
    """
    class_indices = training_split.class_indices
    class_count = len(training_split.class_targets)

    def compute_fold_distances(train_rows: Array, test_rows: Array) -> Array:
        """Return each test clip's mean squared distance to the training clips of each class."""
        fold_averaging_matrix = _build_class_averaging_matrix(class_indices[train_rows], class_count)
        return clip_distances[test_rows][:, train_rows] @ fold_averaging_matrix

    held_out_distances = predict_held_out(compute_fold_distances, class_indices, training_split.folds)
    averaging_matrix = _build_class_averaging_matrix(class_indices, class_count)
    mean_distances = averaging_matrix.T @ clip_distances @ averaging_matrix
    # `mean_distances[a, b]`, the mean squared distance between a clip of class a and a clip of class b, equals the
    # squared distance between the two class means plus the variances of both classes. `mean_distances[a, a]` is thus
    # twice the variance of class a, so subtracting half of both diagonal entries leaves the squared distance between
    # the class means.
    within_class_distances = mean_distances.diagonal()
    class_distances = mean_distances - (within_class_distances + within_class_distances[:, None]) / 2
    # `fit_novelty` rejects a clip that is too far from its class, by a default threshold that is proportional to
    # `mean_squared_norm`. A kernel classifier has no feature vectors whose norm could be measured. In classifiers that
    # have them, the mean squared norm was observed to be about twice the mean squared distance between clips.
    # `KernelBlocks` scales `clip_distances` to a mean of 1, so `mean_squared_norm` is set to 2.0.
    return HeldOutResults(scores, held_out_distances, class_distances, mean_squared_norm=2.0)


def compute_held_out_outputs(
    kernel: Array, fit_on_rows: Callable[[Array], tuple[Array, Array]], training_split: TrainingSplit
) -> Array:
    """Compute a kernel machine's outputs for each fold, after fitting it on the clips outside that fold.

    Parameters
    ----------
    kernel
        The Gram matrix of the training clips, shape (n_clips, n_clips).
    fit_on_rows
        A function from the indices of training clips to the dual coefficients and the intercepts.
    training_split
        The training data and its folds.

    Returns
    -------
    ndarray
        Shape (n_held_out_clips, n_outputs), in the order of the concatenated folds.
    """

    def predict_fold(train_rows: Array, test_rows: Array) -> Array:
        """Fit on `train_rows`, and return the outputs for `test_rows`."""
        coefficients, intercepts = fit_on_rows(train_rows)
        return kernel[test_rows][:, train_rows] @ coefficients + intercepts

    return predict_held_out(predict_fold, training_split.class_indices, training_split.folds)


def _build_class_averaging_matrix(class_indices: Array, class_count: int) -> Array:
    """Return the matrix M, shape (n_clips, n_classes), for which `values @ M` is each class's mean of `values`."""
    one_hot_labels = np.eye(class_count)[class_indices]
    return one_hot_labels / one_hot_labels.sum(axis=0).clip(1)
