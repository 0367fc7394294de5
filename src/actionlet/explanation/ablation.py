"""Explanation of one prediction by ablation.

The importance of a joint, a body part or a time window is measured by freezing it (replacing its motion with a constant
pose) and predicting again. Its weight is the resulting decrease in the log odds of the predicted class against all
other classes. Only the model's predictions are needed, so ablation works for every estimator.
"""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np
from scipy.special import softmax

from actionlet.core import Array, Clip
from actionlet.core.anatomy import PARTNER_PREFIX
from actionlet.core.person_pairs import find_partner_positions, is_pair_skeleton, make_pair_clip
from actionlet.estimator.attribute_classifier import DescribedClassifier
from actionlet.estimator.base import ClipClassifier
from actionlet.explanation.body_parts import (
    group_joints_by_part,
    sort_by_weight,
)
from actionlet.explanation.freezing import freeze_joints, freeze_time_window, subsample_clip
from actionlet.explanation.result import Example, Explanation, Moment
from actionlet.features.interpolation import interpolate_missing, interpolate_poses
from actionlet.io.clip_argument import resolve_clip
from actionlet.pipeline.model import Label, Model
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.sides import CentroidClassifier
from actionlet.pipeline.training_set import TrainingSet
from actionlet.spotting.frame_features import SPOTTING_FPS

# The number of equal-length time windows into which a clip is divided. Each window is frozen separately.
# In a typical action of 2 s, a window lasts 0.25 s.
TIME_WINDOW_COUNT = 8
# The number of nearest training examples that are reported. The value is the number of clips that the HTML page of an
# explanation shows side by side.
NEIGHBOR_COUNT = 5
# A body part counts as moving if the variance of its position exceeds this fraction of the largest part's. The value is
# a quarter of the amplitude. In the one-armed actions of UTD-MHAD, a resting limb has about a twentieth.
MIN_MOTION_RATIO = 0.25**2
# A clip is assumed to contain more than one action if its duration exceeds both `MIN_MULTI_ACTION_SECONDS` and this
# multiple of the longest training example's duration.
MAX_DURATION_RATIO = 3
# A clip of at most this many seconds is always explained as one action, whatever `MAX_DURATION_RATIO` allows.
MIN_MULTI_ACTION_SECONDS = 15


def explain(model: ClipClassifier, clip: Clip | str | Path) -> Explanation:
    """Attribute a model's prediction for a clip to body parts, joints and time windows.

    Parameters
    ----------
    model
        A fitted estimator.
    clip
        A clip of one action, or its path. Use `clip.during(start, end)` to slice it from a long recording.

    Returns
    -------
    Explanation
        The prediction, the weights of its evidence, and the nearest training examples.

    Examples
    --------
    >>> explain(model, clip).sentence
    'Wave, mainly because of the right arm between ... s.'
    """
    clip = resolve_clip(clip, model)
    model = model.suited_to(clip)
    skeleton = model.inputs_.skeleton
    # If the person is alone, preprocessing fills the partner's joints with a copy of the person's own. That must happen
    # after freezing, so that a body part is frozen in both copies.
    if is_pair_skeleton(skeleton) and find_partner_positions(clip) is not None:
        clip = make_pair_clip(clip)
    clip = subsample_clip(clip, needs_depth=model.inputs_.has_depth).replace(others=())
    joint_names = [name for name in skeleton.joints if name in (clip.skeleton or ())] if skeleton else []
    joints_by_part = group_joints_by_part(joint_names)
    time_windows = list(pairwise(np.linspace(clip.times[0], clip.times[-1], TIME_WINDOW_COUNT + 1).tolist()))
    ablated_clips = [
        *(freeze_joints(clip, part_joints) for part_joints in joints_by_part.values()),
        *(freeze_joints(clip, [name]) for name in joint_names),
        *(freeze_time_window(clip, start, end) for start, end in time_windows),
    ]
    samples = model.sample([clip])
    [prediction] = model.recognize(samples)
    class_labels = model.classes_.tolist()
    # In `probabilities` and `log_odds`, row 0 is for `clip`, and the rest are for `ablated_clips`.
    if len(class_labels) > 1:
        probabilities = model.predict_proba([clip, *ablated_clips])
        predicted_index, runner_up_index = np.argsort(-probabilities[0], kind="stable")[:2].tolist()
        runner_up = class_labels[runner_up_index]
        runner_up_probability = float(probabilities[0, runner_up_index])
        actionlets = _compute_actionlet_margins(model.model_, samples, probabilities[0], predicted_index)
        log_odds = _compute_log_odds(probabilities, predicted_index)
    else:
        # A one-class model has no other class against which to compute log odds. The importance of a frozen joint,
        # body part or time window is instead the increase that freezing causes in log novelty (the clip's
        # dissimilarity from the training clips).
        runner_up = None
        runner_up_probability = 0.0
        actionlets = []
        log_odds = -_compute_finite_log(model.decide([clip, *ablated_clips]).novelty)
    part_weights, joint_weights, window_weights = np.split(
        log_odds[0] - log_odds[1:], np.cumsum([len(joints_by_part), len(joint_names)])
    )

    training_set = model.model_.training_set
    training_distances = model.model_.compute_training_distances(samples)[0]
    neighbor_indices = _find_neighbor_indices(training_distances, training_set)
    is_too_long = _is_multi_action_clip(clip, training_set)
    attribute_scores = {}
    if isinstance(model, DescribedClassifier) and model.table_:
        [attribute_scores] = model.seen_attributes(samples)
    return Explanation(
        prediction=replace(prediction, known=False) if is_too_long else prediction,
        runner_up=runner_up,
        runner_up_probability=runner_up_probability,
        actionlets=actionlets,
        joints=dict(sort_by_weight(zip(joint_names, joint_weights.tolist(), strict=True))),
        moments=[
            Moment(start, end, weight)
            for (start, end), weight in zip(time_windows, window_weights.tolist(), strict=True)
        ],
        nearest=[
            Example(
                name=training_set.samples.names[index],
                label=class_labels[training_set.class_indices[index]],
                distance=float(training_distances[index]),
            )
            for index in neighbor_indices
        ],
        attributes=attribute_scores,
        parts=dict(sort_by_weight(zip(joints_by_part, part_weights.tolist(), strict=True))),
        moment_shares=_compute_window_fractions(clip, time_windows, window_weights),
        is_too_long=is_too_long,
        nearest_clips=[
            _reconstruct_clip(training_set.samples, index) for index in neighbor_indices if skeleton
        ],
        part_motion_ratios=_compute_motion_ratios(samples, joints_by_part),
        is_motionless=_is_motionless(clip, uses_depth=model.inputs_.has_depth),
        mirrored_label=None if prediction.known else _find_mirrored_label(model.model_, samples),
    )


def _is_motionless(clip: Clip, uses_depth: bool) -> bool:
    """Return whether `clip` has one frame or, for a model without depth, each joint has a constant position."""
    if len(clip.times) == 1:
        return True
    if uses_depth or clip.positions is None:
        return False
    return not (np.fmax.reduce(clip.positions) > np.fmin.reduce(clip.positions)).any()


def _find_mirrored_label(model: Model, samples: Samples) -> Label | None:
    """Return the one-sided class as whose mirror image `model.sides` rejects the one clip in `samples`, or None."""
    if model.sides is None:
        return None
    classifier = model.classifiers[0]
    [novelty], dissimilarities = model.sides.compare_mirror_images(
        cast(CentroidClassifier, classifier), samples.encode_with(classifier.encoder), samples
    )
    class_index = int(np.flatnonzero(model.sides.is_one_sided)[dissimilarities.argmin()])
    return model.classes[class_index] if novelty > 1 else None


def _compute_finite_log(values: Array) -> Array:
    """Return the logarithm of non-negative `values`, with the smallest positive float64 in place of 0."""
    return np.log(np.maximum(values.astype(np.float64), np.finfo(np.float64).tiny))


def _compute_log_odds(probabilities: Array, class_index: int) -> Array:
    """Return log(p / (1 - p)) of the class `class_index`, for `probabilities` of shape (n_clips, n_classes).

    1 - p is computed as the sum of the other classes' probabilities, which keeps its precision where p rounds to 1.
    """
    other_class_probabilities = np.delete(probabilities, class_index, axis=1).sum(axis=1)
    return _compute_finite_log(probabilities[:, class_index]) - _compute_finite_log(other_class_probabilities)


def _compute_actionlet_margins(
    model: Model, samples: Samples, probabilities: Array, predicted_index: int
) -> list[tuple[tuple[str, ...], float]]:
    """Return (joint names, margin) for each actionlet of `model`, in descending order of margin.

    An actionlet is a set of joints whose features the model scores together. Its margin is its contribution to the log
    odds of class `predicted_index` against each other trained class, averaged with those classes' `probabilities` as
    weights. `samples` holds one clip, and `probabilities` has shape (n_classes,).

    The result is empty if `predicted_index` is beyond `model.classes`, or if no other class is trained. A class that
    `add_class` defined from a list of attributes has no training clips, so no actionlet contributes to its score.
    """
    trained_class_count = len(model.classes)
    if predicted_index >= trained_class_count or trained_class_count == 1:
        return []
    actionlets, [contributions] = model.compute_contributions(samples)
    other_class_indices = np.delete(np.arange(trained_class_count), predicted_index)
    other_class_weights = softmax(_compute_finite_log(probabilities[other_class_indices]))
    actionlet_margins = (
        contributions[:, predicted_index] - contributions[:, other_class_indices] @ other_class_weights
    )
    return sort_by_weight(zip(actionlets, actionlet_margins.tolist(), strict=True))


def _compute_motion_ratios(samples: Samples, joints_by_part: dict[str, list[str]]) -> dict[str, float]:
    """Return `Explanation.part_motion_ratios` for the one clip in `samples`, whose tracks are denoised.

    Each person has their own denominator, so that one person's large motion does not hide the other's small one.
    """
    if not joints_by_part:
        return {}
    joint_variances = samples.tracks[0].var(axis=0).sum(axis=1)
    variances = np.array(
        [joint_variances[samples.skeleton.find(names)].mean() for names in joints_by_part.values()]
    )
    is_partner = np.array([names[0].startswith(PARTNER_PREFIX) for names in joints_by_part.values()])
    return {
        body_part: float(variances[index] / variances[is_partner == is_partner[index]].max())
        for index, body_part in enumerate(joints_by_part)
        if variances[index] > MIN_MOTION_RATIO * variances.max()
    }


def _find_neighbor_indices(training_distances: Array, training_set: TrainingSet) -> list[int]:
    """Return the indices of the `NEIGHBOR_COUNT` nearest distinct training examples.

    `training_distances` holds the explained clip's distance to each row of `training_set`. A model that was refitted
    for 2D clips also stores each example's mirror image, under the example's name. The nearest `2 * NEIGHBOR_COUNT`
    rows are therefore searched, and of the rows with the same name and class only the nearest is returned.
    """
    index_by_example: dict[tuple[str, int], int] = {}
    for index in np.argsort(training_distances)[: 2 * NEIGHBOR_COUNT].tolist():
        index_by_example.setdefault(
            (training_set.samples.names[index], training_set.class_indices[index]), index
        )
    return list(index_by_example.values())[:NEIGHBOR_COUNT]


def _is_multi_action_clip(clip: Clip, training_set: TrainingSet) -> bool:
    """Return whether `clip` is too long, compared with the training examples, to be a single action."""
    max_training_seconds = np.ptp(training_set.samples.time_ranges, axis=1).max()
    return bool(clip.duration > max(MAX_DURATION_RATIO * max_training_seconds, MIN_MULTI_ACTION_SECONDS))


def _compute_window_fractions(
    clip: Clip, time_windows: list[tuple[float, float]], window_weights: Array
) -> list[float]:
    """Convert `window_weights` to fractions that sum to 1, or to zeros if no window supports the prediction.

    A window's weight is the decrease in the prediction's log odds when the window is frozen (its motion is replaced
    with a constant pose). Negative weights are clipped to 0.

    Each weight is multiplied by the squared distance from the pose at the window's midpoint to the clip's first or last
    pose, whichever is nearer. The person is assumed to be at rest in those two poses, so the factor suppresses windows
    in which the person rests. Freezing such a window can change the model's output, but the window does not show the
    action.
    """
    window_weights = window_weights.clip(0)
    if clip.positions is not None:
        poses = np.nan_to_num(interpolate_missing(clip.positions, clip.times))
        midpoint_poses = interpolate_poses(np.mean(time_windows, axis=1), clip.times, poses)
        rest_poses = poses[[0, -1], None]
        squared_distances = np.square(midpoint_poses - rest_poses).sum(axis=(2, 3)).min(axis=0)
        window_weights = window_weights * squared_distances
    return (window_weights / (window_weights.sum() or 1)).tolist()


def _reconstruct_clip(samples: Samples, row_index: int) -> Clip:
    """Interpolate the stored joint positions `samples.tracks[row_index]` to a clip at `SPOTTING_FPS`."""
    timestamps = samples.timestamps[row_index]
    times = np.arange(timestamps[0], timestamps[-1] + 1 / SPOTTING_FPS, 1 / SPOTTING_FPS)
    positions = interpolate_poses(times, timestamps, samples.tracks[row_index])
    return Clip(positions, samples.skeleton, SPOTTING_FPS, name=samples.names[row_index])
