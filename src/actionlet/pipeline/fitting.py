"""Fitting a `Model`: the steps of each modality, then fusion, calibration and the rejection of unknown clips."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from actionlet.core import Array
from actionlet.pipeline.calibration import fit_fusion, fit_inverse_temperature, fit_matrix_scaling
from actionlet.pipeline.folds import (
    MAX_STORED_CLIPS,
    HeldOutResults,
    TrainingSplit,
    make_held_out_folds,
    select_balanced_rows,
)
from actionlet.pipeline.model import Actionlet, Classifier, Label, Model, fuse_modalities
from actionlet.pipeline.novelty import compute_min_amplitudes, fit_novelty
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.prior_limits import PriorLimitFormula
from actionlet.pipeline.sides import CentroidClassifier, fit_sides
from actionlet.pipeline.steps import Blocks, JointSetSelection, PipelineSteps
from actionlet.pipeline.training_set import TrainingSet

# A clip's weight is raised to at least this fraction of the largest weight. A smaller weight has no further effect at
# the precision of float32, and the solvers divide by it.
MIN_RELATIVE_WEIGHT = 1e-9


class FitOptions(NamedTuple):
    """A method's settings that apply to all its modalities.

    Attributes
    ----------
    fold_count
        The number of held-out folds. With 0, no clip is held out.
    seed
        The seed of the fold assignment.
    balance_exponent
        The classifier is trained to give a clip's true class the score `(mean class size / class size) **
        balance_exponent`, so a positive exponent favours rare classes.
    uses_matrix_scaling
        Whether to calibrate by matrix scaling, which may change the predicted class, instead of temperature scaling.
        The matrix is fitted on stratified folds, so it does not depend on the subjects.
    rejects_opposite_side
        Whether to reject the mirror images of classes that the training clips show on one side only. It has no effect
        unless the first modality's classifier is a `CentroidClassifier`.
    prior_limit_formula
        The formula for the thresholds for rejecting a clip as unknown that apply without held-out subjects.
    pools_residual_limit
        Whether all classes get the same novelty limit on the score residual. That rejects more unknown clips with ridge
        regression, whose scores have the same scale in every class.
    stores_features
        Whether the model stores the encoded training clips instead of their depth inputs, which are too large.
    """

    fold_count: int
    seed: int
    balance_exponent: float = 0.0
    uses_matrix_scaling: bool = False
    rejects_opposite_side: bool = False
    prior_limit_formula: PriorLimitFormula = PriorLimitFormula()
    pools_residual_limit: bool = False
    stores_features: bool = False


def fit_model(
    modality_steps: Sequence[PipelineSteps],
    training_set: TrainingSet,
    labels: list[Label],
    options: FitOptions,
) -> Model:
    """Fit a classifier for each modality, then fit fusion, calibration and novelty on their held-out scores.

    Parameters
    ----------
    modality_steps
        The steps of each of one or two modalities.
    training_set
        All training clips, preprocessed.
    labels
        The class labels, which `training_set.class_indices` index.
    options
        The settings that apply to all modalities.

    Returns
    -------
    Model
        The fitted model. It stores a class-balanced subset of `training_set` if that exceeds `MAX_STORED_CLIPS`.
    """
    training_split, subject_fold_count = _make_training_split(training_set, options)
    stored_rows = select_balanced_rows(training_set.class_indices, MAX_STORED_CLIPS)
    stored_set = training_set.select_rows(stored_rows)

    classifiers: list[Classifier] = []
    modality_results = []
    actionlets: list[Actionlet] = []
    side_model = None
    for steps in modality_steps:
        encode_blocks = steps.make_block_encoder(training_split)
        joint_set_selection = steps.select_joint_sets(training_split, encode_blocks)
        blocks = encode_blocks(tuple(joint_set_selection))
        block_weights = steps.compute_weights(blocks, training_split)
        classifier, held_out_results = steps.fit_classifier(blocks, block_weights, training_split)
        if options.rejects_opposite_side and not classifiers and isinstance(classifier, CentroidClassifier):
            side_model = fit_sides(classifier, blocks.features, training_split)
        classifiers.append(classifier)
        modality_results.append(held_out_results)
        actionlets += _make_actionlets(
            joint_set_selection, blocks, block_weights, training_split.samples, labels
        )
        if options.stores_features:
            empty_depth_features = np.empty((len(stored_set.samples), 0))
            samples_without_depth = replace(stored_set.samples, depth_features=empty_depth_features)
            stored_set = replace(
                stored_set, samples=samples_without_depth, features=blocks.features[stored_rows]
            )

    held_out_rows, is_testable = training_split.get_held_out_rows()
    true_classes = training_set.class_indices[held_out_rows]
    fold_sizes = [len(fold) for fold in training_split.folds]
    fold_indices = np.repeat(np.arange(len(fold_sizes)), fold_sizes)
    is_subject_row = is_testable & (fold_indices < subject_fold_count)
    is_stratified_row = is_testable & ~is_subject_row
    # Whatever can change a predicted class is fitted on the stratified folds, if there are any. Whatever describes a
    # new subject (confidence, novelty and accuracy) is fitted on the subject folds, if there are any.
    row_weights = training_split.sample_weights[held_out_rows]
    decision_rows = _resample_rows(
        is_stratified_row if is_stratified_row.any() else is_subject_row, row_weights
    )
    validation_rows = _resample_rows(is_subject_row if subject_fold_count else is_stratified_row, row_weights)

    modality_scores = np.array([results.scores[decision_rows] for results in modality_results])
    fusion_factors = fit_fusion(modality_scores, true_classes[decision_rows])
    inverse_temperature = fusion_factors.sum()
    fusion_weights = (fusion_factors / inverse_temperature).tolist()
    fused_results = HeldOutResults(
        *(
            fuse_modalities(field_values, fusion_weights)
            for field_values in zip(*modality_results, strict=True)
        )
    )
    validation_results = fused_results.select_rows(validation_rows)
    validation_classes = true_classes[validation_rows]

    calibration_matrix = inverse_temperature * np.eye(len(labels))
    if options.uses_matrix_scaling:
        calibration_matrix = fit_matrix_scaling(
            fused_results.scores[decision_rows], true_classes[decision_rows], calibration_matrix
        )
        if is_subject_row.any():
            calibration_matrix /= inverse_temperature
            calibration_matrix *= fit_inverse_temperature(
                validation_results.scores @ calibration_matrix, validation_classes
            )
    novelty_model = fit_novelty(
        validation_results,
        validation_classes,
        training_split,
        training_set.subjects,
        fold_indices[validation_rows] if subject_fold_count else None,
        compute_min_amplitudes(stored_set.samples.tracks, stored_set.class_indices),
        options.prior_limit_formula,
        options.pools_residual_limit,
    )
    held_out_accuracy = None
    if len(validation_classes):
        held_out_accuracy = float(np.mean(validation_results.scores.argmax(axis=1) == validation_classes))
    return Model(
        classes=labels,
        classifiers=classifiers,
        fusion_weights=fusion_weights,
        calibration=None if classifiers[0].outputs_probabilities else calibration_matrix,
        novelty=novelty_model,
        actionlets=sorted(actionlets, key=lambda actionlet: -actionlet.weight),
        held_out_accuracy=held_out_accuracy,
        training_set=stored_set,
        sides=side_model,
    )


def _resample_rows(is_selected: Array, weights: Array) -> Array:
    """Return the selected row indices, each repeated as often as its weight on average (systematic resampling).

    Unweighted estimates from the result thus honour `weights`. With weights of 1, each selected row occurs once.
    """
    rows = np.flatnonzero(is_selected)
    cumulative_counts = np.rint(np.cumsum(weights[rows], dtype=float)).astype(int)
    return rows.repeat(np.diff(cumulative_counts, prepend=0))


def _make_training_split(training_set: TrainingSet, options: FitOptions) -> tuple[TrainingSplit, int]:
    """Return the clips with their weights, targets and folds, and how many of the first folds are split by subject."""
    class_indices = training_set.class_indices
    sample_weights = _normalize_weights(training_set)
    class_sizes = np.bincount(class_indices, sample_weights)
    class_targets = (class_sizes.mean() / class_sizes) ** options.balance_exponent
    subjects = None if training_set.subjects is None else np.array(training_set.subjects)
    folds, is_split_by_subject = make_held_out_folds(
        class_indices, subjects, options.fold_count, options.seed
    )
    subject_fold_count = len(folds) if is_split_by_subject else 0
    if is_split_by_subject and options.uses_matrix_scaling:
        # Subject folds misrepresent a class that few subjects recorded. With one such subject, the class is never the
        # true class of a held-out clip, and matrix scaling would learn never to predict it.
        folds = folds + make_held_out_folds(class_indices, None, options.fold_count, options.seed)[0]
    training_split = TrainingSplit(training_set.samples, class_indices, class_targets, folds, sample_weights)
    return training_split, subject_fold_count


def _normalize_weights(training_set: TrainingSet) -> Array:
    """Return the clips' weights as float32 with a mean of 1, so that only their ratios affect the fit."""
    if training_set.sample_weights is None:
        return np.ones(len(training_set.class_indices), np.float32)
    relative_weights = np.maximum(
        training_set.sample_weights / training_set.sample_weights.max(), MIN_RELATIVE_WEIGHT
    )
    return (relative_weights / relative_weights.mean()).astype(np.float32)


def _make_actionlets(
    joint_set_selection: JointSetSelection,
    blocks: Blocks,
    block_weights: Array,
    samples: Samples,
    labels: list[Label],
) -> Iterator[Actionlet]:
    """Yield an `Actionlet` for each joint set of `joint_set_selection` whose weight is not 0.

    A joint set's weight is the fraction of the sum of `block_weights * blocks.variances` that comes from the feature
    blocks of that set.
    """
    variance_fractions = block_weights * blocks.variances / (block_weights @ blocks.variances)
    for joint_set, mined_class_indices in joint_set_selection.items():
        is_block_of_set = [block_joint_set == joint_set for block_joint_set in blocks.joint_sets]
        if actionlet_weight := float(variance_fractions @ is_block_of_set):
            joint_names = tuple(samples.skeleton.joints[joint_index] for joint_index in joint_set)
            mined_labels = tuple(labels[class_index] for class_index in mined_class_indices)
            yield Actionlet(joint_names, actionlet_weight, mined_labels)
