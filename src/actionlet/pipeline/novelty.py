"""Novelty detection: a clip whose novelty exceeds 1 matches no trained class. docs/spotting.md describes the method."""

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Record
from actionlet.features.normalization import compute_motion_amplitudes
from actionlet.pipeline.folds import HeldOutResults, TrainingSplit
from actionlet.pipeline.prior_limits import PriorLimitFormula

# Without subjects, the prior limits are raised if they accept less than this fraction of the held-out clips.
STRATIFIED_ACCEPTANCE_FRACTION = 0.93
# With subjects, the limit is the average of two estimates of the log novelty that about 90% of clips stay below. One
# is the mean of these quantiles, because a single quantile would depend on a few clips, often all of one subject.
ACCEPTANCE_QUANTILES = np.linspace(0.8, 0.99, 8)
# The other estimate is the mean plus a number of standard deviations, which is interpolated between these (subject
# count, number) points. It is lower for few subjects, because a model that lacks one of them overstates the novelty.
# On the public data sets, about 91% of a new subject's clips of trained classes are then accepted.
STANDARD_DEVIATION_CURVE = ((5, 1.06), (15, 1.5))
# With n held-out clips, `1 / (1 + (n / MARGIN_CLIPS) ** 2)` standard deviations are added for the estimate's error.
MARGIN_CLIPS = 65
# The covariance of the held-out score errors is scaled to a mean variance of 1, and this is added to each variance
# before it is inverted. Results are nearly constant from 3 to 8.
COVARIANCE_SHRINKAGE = 8.0
# If subjects are held out, the fraction of the log novelty that comes from the distance to the class mean rises with
# the held-out error rate, because the scores of a poor classifier say little about novelty. It is interpolated between
# these (error rate, fraction) points, and is at least 1 / sqrt(n_classes).
DISTANCE_FRACTION_CURVE = ((0.0, 0.15), (0.25, 0.75))
# A class's mean of a held-out statistic is averaged with that of all classes, which counts as this many classes of
# average size, plus 2 clips.
SHRINKAGE_CLASSES = 0.5
# A class that has `rarity` times fewer clips or subjects than the median class generalises less well, and too few of
# its clips are held out to measure that. Its limits are multiplied by `(rarity / MIN_RARITY) ** RARITY_EXPONENT`, after
# `rarity` is clipped to the next two values. All were chosen on five public data sets, with classes of 1 to 3 subjects.
RARITY_EXPONENT = 0.5
MIN_RARITY = 1.6
MAX_RARITY = 10
# `fit_novelty` has two estimates of the thresholds above which a clip is rejected as unknown (`NoveltyModel.limits`):
# one measured on n held-out clips, and a prior one from the formula in `PriorLimitFormula`. If the folds are split
# by subject, it takes their geometric mean, with weight n on the first and this weight on the second.
PRIOR_WEIGHT_CLIPS = 4
# A clip is rejected as static if its motion amplitude is below
# `MIN_AMPLITUDE_FRACTION * quartile - TRACKER_JITTER_AMPLITUDE`, where `quartile` is the lower quartile of the
# amplitudes of the predicted class's training clips.
MIN_AMPLITUDE_FRACTION = 0.3
# The motion amplitude (the largest standard deviation over time of any joint coordinate) that tracker noise alone
# produces. Its unit is the RMS radius of the clip's first pose, as in `compute_motion_amplitudes`.
TRACKER_JITTER_AMPLITUDE = 0.01


class NoveltyModel(Record, frozen=True):
    """The per-class thresholds (limits) for rejecting a clip as unknown, which happens if its novelty exceeds 1.

    Novelty is a product of two statistics, each divided by its limit for the predicted class and raised to an exponent.
    The first is the score residual: the squared error of the scores if the predicted class were the true one, in the
    metric of `score_precision`. It is informative when there are many classes. The second is the squared distance to
    the class mean, which is the only informative statistic when there is one class.

    Attributes
    ----------
    class_targets
        The expected score of each class on that class's clips, shape (n_classes,). Scores are normalised by dividing
        them by it.
    limits
        The limits of the score residual and of the squared distance, shape (n_classes, 2).
    exponents
        The exponents of the two statistics, shape (2,).
    min_amplitudes
        The motion amplitude below which a clip is rejected as static, shape (n_classes,).
    score_precision
        The scaled inverse covariance of the score errors of held-out subjects, shape (n_classes, n_classes), or None
        for the identity. It discounts the errors that known clips have too, such as between two similar classes.
    """

    class_targets: Array = field(name="levels")
    limits: Array
    exponents: Array = field(name="powers")
    min_amplitudes: Array
    score_precision: Array | None = None

    def select_classes(self, scores: Array) -> Array:
        """Select the class relative to which each clip's novelty is computed.

        Parameters
        ----------
        scores
            Uncalibrated scores, shape (n_clips, n_classes).

        Returns
        -------
        ndarray
            The index of the highest entry in each row of `scores / class_targets`, shape (n_clips,).
        """
        return (scores / self.class_targets).argmax(axis=1)

    def compute_novelty(
        self, scores: Array, class_indices: Array, distances: Array, amplitudes: Array | float = np.inf
    ) -> Array:
        """Compute the novelty of each clip.

        Parameters
        ----------
        scores
            Uncalibrated scores, shape (n_clips, n_classes).
        class_indices
            The output of `select_classes`, shape (n_clips,).
        distances
            The squared distance of each clip to the mean of that class, shape (n_clips,).
        amplitudes
            The motion amplitude of each clip, shape (n_clips,). The default disables the rejection of static clips.

        Returns
        -------
        ndarray
            Shape (n_clips,). A value above 1 means that the clip matches no class.
        """
        score_errors = _compute_score_errors(scores, self.class_targets, class_indices)
        residuals = _compute_residuals(score_errors, self.score_precision)
        feature_novelty = self.combine_statistics(residuals, distances, class_indices)
        amplitude_novelty = self.min_amplitudes[class_indices] / (amplitudes + 1e-3)
        return np.maximum(feature_novelty, amplitude_novelty)

    def combine_statistics(self, residuals: Array, distances: Array, class_indices: Array) -> Array:
        """Compute the novelty from the two statistics, without the rejection of static clips.

        Parameters
        ----------
        residuals, distances
            The score residual and the squared distance of each clip, shape (n_clips,).
        class_indices
            The class relative to which they were computed, shape (n_clips,).

        Returns
        -------
        ndarray
            Shape (n_clips,).
        """
        statistics = _stack_statistics(residuals, distances)
        return ((statistics / self.limits[class_indices]) ** self.exponents).prod(axis=1)


def fit_novelty(
    held_out_results: HeldOutResults,
    true_classes: Array,
    training_split: TrainingSplit,
    subjects: list[str] | None,
    subject_folds: Array | None,
    min_amplitudes: Array,
    prior_limit_formula: PriorLimitFormula,
    pools_residual_limit: bool,
) -> NoveltyModel:
    """Fit the thresholds (`NoveltyModel.limits`) above which a new subject's clip is rejected as unknown.

    Parameters
    ----------
    held_out_results
        The outputs for the held-out clips, averaged over the modalities. If there are no such clips, the result has the
        prior limits: the thresholds that `PriorLimitFormula` computes by a fixed formula.
    true_classes
        The class index of each held-out clip, shape (n_held_out,).
    training_split
        The training clips and their regression targets.
    subjects
        The subject of each training clip, or None if unknown.
    subject_folds
        The fold index of each held-out clip, shape (n_held_out,), or None if the folds are not split by subject. With
        None, the held-out clips underestimate the variation between subjects, so the limits that are measured on them
        are used only where they exceed the prior limits.
    min_amplitudes
        The output of `compute_min_amplitudes`, shape (n_classes,).
    prior_limit_formula
        The formula for the prior limits.
    pools_residual_limit
        Whether the limit of the score residual is measured on all classes together, instead of on each class.

    Returns
    -------
    NoveltyModel
        The fitted limits.
    """
    # A rare class has a target above 1, which only clips like its own training clips reach. Its scores are divided by
    # less than that, so that a new subject's clip is still compared with the class that is predicted for it.
    class_targets = np.minimum(training_split.class_targets, np.sqrt(training_split.class_targets))
    class_count = len(class_targets)
    # `exponents` weights the two statistics whose product is a clip's novelty (see `NoveltyModel`): the score residual,
    # then the squared distance to the class mean. With one class only the distance counts, and more classes shift
    # weight to the residual. The exponents always sum to 2.
    exponents = 2 * np.array([1 - class_count**-0.5, class_count**-0.5])
    mean_class_size = len(training_split.class_indices) / class_count
    shared_limits = prior_limit_formula.estimate_limits(held_out_results, mean_class_size)
    class_factors = _compute_rare_class_factors(training_split.class_indices, subjects)[:, None]
    prior_limits = class_factors * shared_limits
    prior_model = NoveltyModel(class_targets, prior_limits, exponents, min_amplitudes)
    if not len(true_classes):
        return prior_model
    if subjects is not None and subject_folds is not None:
        return _fit_on_subjects(
            prior_model,
            held_out_results,
            true_classes,
            subject_folds,
            class_factors,
            len(set(subjects)),
            pools_residual_limit,
        )
    predicted_classes = prior_model.select_classes(held_out_results.scores)
    distances = held_out_results.distances[np.arange(len(true_classes)), predicted_classes]
    novelty = prior_model.compute_novelty(held_out_results.scores, predicted_classes, distances)
    limit_factor = np.sqrt(np.quantile(novelty, STRATIFIED_ACCEPTANCE_FRACTION))
    return replace(prior_model, limits=prior_limits * max(limit_factor, 1))


def _fit_on_subjects(
    prior_model: NoveltyModel,
    held_out_results: HeldOutResults,
    true_classes: Array,
    fold_indices: Array,
    class_factors: Array,
    subject_count: int,
    pools_residual_limit: bool,
) -> NoveltyModel:
    """Replace the metric, exponents and limits of `prior_model` with those that held-out subjects give."""
    scores, class_distances = held_out_results.scores, held_out_results.distances
    clip_count, class_count = scores.shape
    rows = np.arange(clip_count)
    predicted_classes = prior_model.select_classes(scores)
    true_errors = _compute_score_errors(scores, prior_model.class_targets, true_classes)
    predicted_errors = _compute_score_errors(scores, prior_model.class_targets, predicted_classes)
    # A precision matrix understates the errors that it was estimated from, so each clip is measured with the matrix of
    # the other folds. A single fold is divided into halves instead.
    if np.ptp(fold_indices) == 0:
        fold_indices = 2 * rows // clip_count
    residuals = np.empty(clip_count)
    for fold_index in np.unique(fold_indices):
        is_in_fold = fold_indices == fold_index
        fold_precision = _estimate_precision(true_errors[~is_in_fold])
        residuals[is_in_fold] = _compute_residuals(predicted_errors[is_in_fold], fold_precision)

    precision = _estimate_precision(true_errors)
    mean_residuals = _compute_shrunk_class_means(
        _compute_residuals(true_errors, precision), true_classes, class_count
    )
    if pools_residual_limit:
        mean_residuals[:] = residuals.mean()
    mean_distances = _compute_shrunk_class_means(
        class_distances[rows, true_classes], true_classes, class_count
    )
    error_rate = np.mean(predicted_classes != true_classes)
    distance_fraction = np.interp(error_rate, *np.transpose(DISTANCE_FRACTION_CURVE))
    distance_exponent = max(prior_model.exponents[1], 2 * distance_fraction)
    unscaled_model = replace(
        prior_model,
        limits=class_factors * _stack_statistics(mean_residuals, mean_distances),
        exponents=np.array([2 - distance_exponent, distance_exponent]),
        score_precision=precision,
    )
    novelty = unscaled_model.combine_statistics(
        residuals, class_distances[rows, predicted_classes], predicted_classes
    )
    measured_limits = unscaled_model.limits * _compute_limit_factor(novelty, subject_count)
    measured_weight = clip_count / (clip_count + PRIOR_WEIGHT_CLIPS)
    limits = measured_limits**measured_weight * prior_model.limits ** (1 - measured_weight)
    return replace(unscaled_model, limits=limits)


def _compute_shrunk_class_means(values: Array, class_indices: Array, class_count: int) -> Array:
    """Return each class's mean of `values`, shrunk towards the overall mean by `SHRINKAGE_CLASSES`."""
    shrinkage_clip_count = SHRINKAGE_CLASSES * len(values) / class_count + 2
    class_sums = np.bincount(class_indices, values, class_count) + shrinkage_clip_count * values.mean()
    return class_sums / (np.bincount(class_indices, minlength=class_count) + shrinkage_clip_count)


def _compute_rare_class_factors(class_indices: Array, subjects: list[str] | None) -> Array:
    """Return the factor on each class's limits, which exceeds 1 if it has fewer clips or subjects than the median."""
    counts = [np.bincount(class_indices)]
    if subjects is not None:
        class_subject_pairs = set(zip(class_indices.tolist(), subjects, strict=True))
        counts.append(np.bincount([class_index for class_index, _ in class_subject_pairs]))
    # The lower median keeps one large background class from making the only other class rare.
    rarities = (np.quantile(counts, 0.5, axis=1, method="lower", keepdims=True) / counts).max(axis=0)
    return (rarities.clip(MIN_RARITY, MAX_RARITY) / MIN_RARITY) ** RARITY_EXPONENT


def _compute_limit_factor(novelty: Array, subject_count: int) -> float:
    """Return the factor on both limits that accepts a little over 90% of new clips, given held-out `novelty`."""
    log_novelty = np.log(novelty)
    standard_deviation = log_novelty.std()
    quantile_estimate = np.quantile(log_novelty, ACCEPTANCE_QUANTILES).mean()
    z_score = np.interp(subject_count, *np.transpose(STANDARD_DEVIATION_CURVE))
    gaussian_estimate = log_novelty.mean() + z_score * standard_deviation
    margin = standard_deviation / (1 + (len(novelty) / MARGIN_CLIPS) ** 2)
    # The two exponents sum to 2, so a factor on both limits divides the novelty by its square.
    return float(np.exp(((quantile_estimate + gaussian_estimate) / 2 + margin) / 2))


def compute_min_amplitudes(tracks: Array, class_indices: Array) -> Array:
    """Compute for each class the motion amplitude below which a clip is rejected as static.

    Parameters
    ----------
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes). Empty for a model without a skeleton.
    class_indices
        The class of each clip, shape (n_clips,).

    Returns
    -------
    ndarray
        Shape (n_classes,). It is 0 for a class whose training clips are static.
    """
    amplitudes = compute_motion_amplitudes(tracks) if tracks.size else np.zeros(len(class_indices))
    sorted_amplitudes = amplitudes[np.lexsort((amplitudes, class_indices))]
    class_sizes = np.bincount(class_indices)
    class_start_indices = class_sizes.cumsum() - class_sizes
    lower_quartiles = sorted_amplitudes[class_start_indices + class_sizes // 4]
    return np.maximum(MIN_AMPLITUDE_FRACTION * lower_quartiles - TRACKER_JITTER_AMPLITUDE, 0)


def _stack_statistics(residuals: Array, distances: Array) -> Array:
    """Return the two statistics as columns. Each is kept above 0, which would make their product 0."""
    return np.array([residuals + 0.02, np.maximum(distances, 1e-6)]).T


def _compute_score_errors(scores: Array, class_targets: Array, class_indices: Array) -> Array:
    """Return `scores / class_targets` minus the one-hot vectors of `class_indices`, shape (n_clips, n_classes)."""
    return scores / class_targets - (class_indices[:, None] == np.arange(len(class_targets)))


def _compute_residuals(score_errors: Array, precision: Array | None) -> Array:
    """Return each row's squared Mahalanobis norm, or its squared Euclidean norm if `precision` is None."""
    return np.vecdot(score_errors if precision is None else score_errors @ precision, score_errors)


def _estimate_precision(score_errors: Array) -> Array:
    """Return the shrunk inverse covariance of `score_errors`, scaled so that it preserves their mean squared norm."""
    class_count = score_errors.shape[1]
    identity = np.eye(class_count)
    # The added term keeps the trace positive if all errors are 0, as with one class.
    covariance = score_errors.T @ score_errors + 1e-9 * identity
    covariance *= class_count / covariance.trace()
    precision = np.linalg.inv(covariance + COVARIANCE_SHRINKAGE * identity)
    return precision * class_count / np.vdot(precision, covariance)
