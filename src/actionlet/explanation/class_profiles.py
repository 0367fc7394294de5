"""Model-level explanations: the body parts that identify each class, and the features that detect each attribute.

The class profiles correspond to Figure 9 of the actionlet paper (Wang et al.).
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.spatial.distance import cdist

from actionlet.attributes.table import AttributeTable
from actionlet.core import Array, Skeleton
from actionlet.core.errors import InputError
from actionlet.estimator.attribute_classifier import DescribedClassifier
from actionlet.estimator.base import ClipClassifier
from actionlet.explanation.body_parts import (
    format_body_parts,
    get_body_part,
    select_dominant_parts,
)
from actionlet.features.normalization import get_trunk_operators
from actionlet.methods.recognizer.depth_encoder import BLOCK_NAMES
from actionlet.methods.recognizer.joint_encoder import JointEncoder
from actionlet.pipeline.linear_classifier import LinearClassifier
from actionlet.pipeline.model import Model
from actionlet.pipeline.preprocessing import Samples

# The maximum number of classes that are profiled, which is as many as fit in one figure.
MAX_CLASS_COUNT = 60
# The maximum number of training examples over which a class's profile is averaged.
MAX_EXAMPLES_PER_CLASS = 24
# The number of index ranges into which `compute_attribute_weights` groups a neural network's activations. Each range is
# one column of the figure of attribute weights, which cannot show a column per activation.
ACTIVATION_GROUP_COUNT = 20
# `ClassProfile.description` includes a body part only if its importance for the class (`leading_weights` in
# `_describe_parts`) is at least this fraction of the most important body part's.
MIN_PART_WEIGHT_FRACTION = 0.4
# `ClassProfile.description` names both limbs of a pair if the one that moves less in each clip has at least this
# fraction of the other's importance. A clip is one-sided if a limb has less than this fraction of the other's motion.
MIN_SECOND_LIMB_FRACTION = 0.5
# `ClassProfile.description` says "either arm" if each side is the only moving side in at least this fraction of the
# class's clips. The value is just below the 10% of people who are left-handed.
MIN_MINORITY_SIDE_FRACTION = 0.08
# `ClassProfile.description` starts with "mainly depth" if the depth features separate the class from its nearest class
# by more than this multiple of the separation in the skeleton features. `_compute_class_separations` defines
# separation.
MIN_DEPTH_SEPARATION_RATIO = 2
# The matrix that projects body coordinates to 2D for drawing. The view is rotated by about 30 degrees about the
# vertical axis, so that motion towards the viewer is visible.
_OBLIQUE_PROJECTION = np.array([[-0.85, 0], [0, 1], [-0.53, 0]])


class ClassProfile(NamedTuple):
    """The body parts on which a model relies to recognise one class.

    Attributes
    ----------
    label
        The class.
    description
        The most important body parts as a phrase, such as "both legs", "the left arm", or "either arm" if each clip
        uses one arm and the side varies.
    joints
        The names of the joints in those body parts. For "either arm", they are those of the arm that `track` uses.
    track
        The normalised training example nearest to the class's mean, shape (n_frames, n_joints, n_axes).
    """

    label: Any
    description: str
    joints: list[str]
    track: Array


def compute_class_profiles(model: ClipClassifier) -> list[ClassProfile]:
    """Find the body parts on which `model` relies most to recognise each class.

    An actionlet is a set of joints whose features the model scores together. A joint is important if an actionlet that
    contains it raises the class's score on the class's training examples, and if the joint moves in them.

    Parameters
    ----------
    model
        A fitted estimator.

    Returns
    -------
    list of ClassProfile
        The profiles of the first `MAX_CLASS_COUNT` trained classes.

    Raises
    ------
    InputError
        If `model` has no actionlets.
    """
    training_set = model.get_fitted_model().training_set
    skeleton = model.inputs_.skeleton
    if skeleton is None:
        raise InputError("a depth-only model has no actionlets.")
    # The baseline is the same for both sides. Otherwise, in a data set of right-handed people, any small motion of the
    # left arm would be unusual enough to be named.
    mean_amplitudes = _compute_joint_amplitudes(training_set.samples).mean(axis=0)
    baseline_amplitudes = (mean_amplitudes + mean_amplitudes[list(skeleton.mirror)]) / 2
    depends_on_depth = _find_depth_dependent_classes(model.model_)
    unpruned_model = _restore_pruned_features(model.model_)
    profiles = []
    for class_index in np.unique(training_set.class_indices)[:MAX_CLASS_COUNT]:
        class_row_indices = np.flatnonzero(training_set.class_indices == class_index)
        row_step = len(class_row_indices) // MAX_EXAMPLES_PER_CLASS + 1
        samples = training_set.samples.select_rows(class_row_indices[::row_step])
        actionlets, contributions = unpruned_model.compute_contributions(samples)
        if not any(joint_names[0] in skeleton for joint_names in actionlets):
            raise InputError(f"this {model.method} model has no actionlets.")
        actionlet_margins = contributions[:, :, class_index] - contributions.mean(axis=2)
        # A one-class model has no margins, so all joints count equally, and motion alone ranks them.
        joint_margins = np.full((len(samples), len(skeleton)), float(len(model.model_.classes) == 1))
        for joint_names, margins in zip(actionlets, actionlet_margins.T, strict=True):
            joint_indices = skeleton.find(joint_names)
            joint_margins[:, joint_indices] = np.maximum(joint_margins[:, joint_indices], margins[:, None])
        # `joint_margins` measures how much each joint favours this class in each clip. Its square root is multiplied by
        # `amplitudes`, the amount that each joint moves in that clip, so that a joint that is discriminative but
        # stationary is not named in the description. Dividing by the square root of `baseline_amplitudes`, the
        # amplitudes over all classes, partly compensates for joints such as the hands moving more than others in most
        # actions.
        amplitudes = _compute_joint_amplitudes(samples)
        joint_weights = np.sqrt(joint_margins) * amplitudes / np.sqrt(baseline_amplitudes + 1e-6)
        tracks = samples.normalize_tracks()
        typical_index = int(np.square(tracks - tracks.mean(axis=0)).sum(axis=(1, 2, 3)).argmin())
        description, body_parts = _describe_parts(skeleton, joint_weights, amplitudes, typical_index)
        if depends_on_depth[class_index]:
            description = f"mainly depth, then {description}"
        profiles.append(
            ClassProfile(
                label=model.classes_.tolist()[class_index],
                description=description,
                joints=[name for name in skeleton.joints if get_body_part(name) in body_parts],
                track=tracks[typical_index],
            )
        )
    return profiles


def _restore_pruned_features(model: Model) -> Model:
    """Return `model` with the coefficients that it had before pruning.

    Pruning drops a body part's features if another part suffices, such as the legs in jogging, whose arms are
    distinctive too. A profile should name both.
    """
    classifiers = [
        replace(classifier, coefficients=classifier.unpruned_coefficients)
        if isinstance(classifier, LinearClassifier) and classifier.unpruned_coefficients is not None
        else classifier
        for classifier in model.classifiers
    ]
    return replace(model, classifiers=classifiers)


def _compute_joint_amplitudes(samples: Samples) -> Array:
    """Return each joint's standard deviation over time, relative to the trunk, shape (n_clips, n_joints)."""
    tracks = samples.normalize_tracks()
    trunk_centers = get_trunk_operators(samples.skeleton)[0] @ tracks
    relative_tracks = tracks - trunk_centers[:, :, None]
    return np.sqrt(relative_tracks.var(axis=1).sum(axis=2))


def _describe_parts(
    skeleton: Skeleton, joint_weights: Array, amplitudes: Array, typical_index: int
) -> tuple[str, list[str]]:
    """Return the phrase that names a class's important body parts, and the parts to highlight in clip `typical_index`.

    `joint_weights` and `amplitudes` are each joint's importance and motion in each clip of the class, shape (n_clips,
    n_joints). Of a left and a right limb, the one that moves more in a clip is that clip's leading limb. Importance is
    averaged over the leading limbs and over the others, not over each side: an average by side is the same whether
    each person uses both arms, or half of the people use each arm.
    """
    joint_parts = np.array([get_body_part(name) for name in skeleton.joints])
    opposite_parts = dict(zip(joint_parts.tolist(), joint_parts[list(skeleton.mirror)].tolist(), strict=True))
    # A part on the midline is paired with itself.
    part_pairs = dict.fromkeys(tuple(sorted(pair)) for pair in opposite_parts.items())
    leading_weights = {}
    names_by_pair = {}
    highlighted_parts_by_pair = {}
    for pair in part_pairs:
        # The mean over a part's joints is used because a sum would favour parts with many joints. Both arrays have
        # shape (2, n_clips).
        side_weights, side_amplitudes = (
            np.array([joint_values[:, joint_parts == body_part].mean(axis=1) for body_part in pair])
            for joint_values in (joint_weights, amplitudes)
        )
        side_order = np.argsort(-side_amplitudes, axis=0)
        leading_weights[pair], second_weight = np.take_along_axis(side_weights, side_order, 0).mean(axis=1)
        # For each side, the number of clips in which it clearly moves more than the other side.
        one_sided_counts = (side_amplitudes[::-1] < MIN_SECOND_LIMB_FRACTION * side_amplitudes).sum(axis=1)
        if second_weight >= MIN_SECOND_LIMB_FRACTION * leading_weights[pair]:
            names_by_pair[pair] = highlighted_parts_by_pair[pair] = list(pair)
        elif one_sided_counts.min() >= MIN_MINORITY_SIDE_FRACTION * len(amplitudes):
            names_by_pair[pair] = [pair[0].replace("the left", "either", 1)]
            highlighted_parts_by_pair[pair] = [pair[side_order[0, typical_index]]]
        else:
            names_by_pair[pair] = highlighted_parts_by_pair[pair] = [pair[side_weights.sum(axis=1).argmax()]]
    dominant_pairs = select_dominant_parts(leading_weights, MIN_PART_WEIGHT_FRACTION)
    return (
        format_body_parts(name for pair in dominant_pairs for name in names_by_pair[pair]),
        [body_part for pair in dominant_pairs for body_part in highlighted_parts_by_pair[pair]],
    )


def _find_depth_dependent_classes(model: Model) -> Array:
    """Return a mask of the classes that depth separates far better than the skeleton does, shape (n_classes,).

    Each class is paired with the class from which it has the smallest separation (see `_compute_class_separations`) in
    the skeleton features. The mask is True if the pair's separation in the depth features exceeds
    `MIN_DEPTH_SEPARATION_RATIO` times that value.
    """
    if len(model.classifiers) < 2 or len(model.classes) < 2:
        return np.zeros(len(model.classes), bool)
    skeleton_separations, depth_separations = (
        _compute_class_separations(features, model.training_set.class_indices)
        for features in model.training_features
    )
    class_count = len(skeleton_separations)
    nearest_class_indices = (skeleton_separations + np.diag(np.full(class_count, np.inf))).argmin(axis=1)
    class_pairs = (np.arange(class_count), nearest_class_indices)
    return depth_separations[class_pairs] > MIN_DEPTH_SEPARATION_RATIO * skeleton_separations[class_pairs]


def _compute_class_separations(features: Array, class_indices: Array) -> Array:
    """Return the squared distances between class means over the within-class variance, shape (n_classes, n_classes).

    The mean of n examples has a sampling error that adds 1 / n to the expected value of this ratio, so 1 / n is
    subtracted for each of the two classes. The result is clipped to at least 0.01.
    """
    feature_matrix = features.reshape(len(features), -1)
    class_sizes = np.bincount(class_indices)
    class_means = np.array(
        [feature_matrix[class_indices == class_index].mean(axis=0) for class_index in range(len(class_sizes))]
    )
    degrees_of_freedom = max(len(feature_matrix) - len(class_sizes), 1)
    within_class_variance = (
        np.square(feature_matrix - class_means[class_indices]).sum() / degrees_of_freedom + 1e-9
    )
    separations = cdist(class_means, class_means, "sqeuclidean") / within_class_variance
    return np.maximum(separations - 1 / class_sizes - 1 / class_sizes[:, None], 0.01)


def project_track_to_2d(track: Array) -> tuple[Array, Array]:
    """Project a sequence of poses to 2D for drawing, as viewed from about 30 degrees to one side of the front.

    Parameters
    ----------
    track
        Normalised joint positions, shape (n_frames, n_joints, n_axes). A 2D track is not projected.

    Returns
    -------
    track_2d : ndarray
        Shape (n_frames, n_joints, 2).
    key_pose : ndarray
        The projection of the pose that is furthest from the initial pose, shape (n_joints, 2).
    """
    track_2d = track @ _OBLIQUE_PROJECTION if track.shape[2] == 3 else track
    key_frame_index = np.square(track - track[0]).sum(axis=(1, 2)).argmax()
    return track_2d, track_2d[key_frame_index]


def compute_attribute_weights(model: ClipClassifier) -> tuple[AttributeTable, list[str], Array]:
    """Compute how strongly each attribute's detector depends on each group of features.

    Parameters
    ----------
    model
        An estimator that was fitted with an attribute table.

    Returns
    -------
    table : AttributeTable
        The trained classes' rows of the attribute table.
    group_names : list of str
        The feature groups: body parts, blocks of depth features, or ranges of a network's activations.
    weights : ndarray
        Coefficient norms, shape (n_attributes, n_groups), scaled so that each row's maximum is 1.

    Raises
    ------
    InputError
        If `model` has no attributes.
    """
    if not isinstance(model, DescribedClassifier) or model.table_ is None or model.descriptions_ is None:
        raise InputError("this model was trained without an attribute table. Train it with `attributes`.")
    coefficients = model.descriptions_.detector.coefficients
    encoder = model.model_.classifiers[0].encoder
    block_count, feature_count = coefficients.shape[:2]
    if block_count == 1:
        # Axis 0 of `coefficients` indexes blocks (groups of features). A single block holds the activations of a neural
        # network. Activations have no names, so they are grouped into ranges of indices.
        index_groups = np.array_split(np.arange(feature_count), min(ACTIVATION_GROUP_COUNT, feature_count))
        block_names = [f"activations {indices[0] + 1}-{indices[-1] + 1}" for indices in index_groups]
        squared_norms = np.array(
            [np.square(coefficients[0, indices]).sum(axis=0) for indices in index_groups]
        )
    else:
        skeleton = model.inputs_.skeleton
        squared_norms = np.square(coefficients).sum(axis=1)
        if skeleton and isinstance(encoder, JointEncoder):
            # Each block of features encodes a set of joints and the same joints of the opposite side, so the block's
            # name includes the joints of both sides.
            bilateral_joint_sets = [
                [*joint_indices, *(skeleton.mirror[index] for index in joint_indices)]
                for joint_indices in encoder.block_joint_sets
            ]
            block_names = [
                format_body_parts(get_body_part(skeleton.joints[index]) for index in joint_indices)
                for joint_indices in bilateral_joint_sets
            ]
        else:
            block_names = [f"depth: {name}" for name in BLOCK_NAMES]
    group_names = list(dict.fromkeys(block_names))
    group_weights = np.sqrt(
        [squared_norms[np.array(block_names) == name].mean(axis=0) for name in group_names]
    ).T
    return model.table_, group_names, group_weights / (group_weights.max(axis=1, keepdims=True) + 1e-12)
