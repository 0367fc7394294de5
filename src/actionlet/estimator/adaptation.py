"""Adaptation to clips that lack some of a model's inputs, by refitting on the joints, axes and modalities they have."""

from collections.abc import Sequence

from msgspec.structs import replace

from actionlet.core import Clip, Skeleton
from actionlet.core.anatomy import PARTNER_PREFIX
from actionlet.core.errors import InputError, NoPersonDetectedError, emit_warning, format_list
from actionlet.core.person_pairs import is_pair_skeleton, make_pair_clip, make_pair_skeleton
from actionlet.pipeline.inputs import InputSpec, find_missing_joints
from actionlet.pipeline.model import Model
from actionlet.pipeline.training_set import TrainingSet

# Minimum number of joints that a clip must share with a model for the model to be refitted on those joints. Fewer
# joints carry too little information to train on.
MIN_JOINT_COUNT = 4
# Maximum fraction of the joints that may be NaN in every frame of a clip without causing the model to be refitted on
# the remaining joints. Up to this fraction, each NaN joint is given the position of its parent joint.
MAX_IMPUTED_JOINT_FRACTION = 0.25
# Minimum ratio of a refitted model's held-out accuracy to the original model's, after the chance accuracy (1 /
# n_classes) is subtracted from both.
MIN_RETAINED_ACCURACY_FRACTION = 0.7


def has_frequent_occlusion(clips: Sequence[Clip], clip_count: int | None = None) -> bool:
    """Test whether `clips` lack joints so often that a model trained on them tolerates missing joints.

    Parameters
    ----------
    clips
        The training clips.
    clip_count
        The size of the training set, if it has further clips without missing joints.

    Returns
    -------
    bool
        True if over 5% of the clips have more than `MAX_IMPUTED_JOINT_FRACTION` of their joints NaN in every frame.
    """
    occluded_clip_count = sum(
        len(find_missing_joints(clip)) > MAX_IMPUTED_JOINT_FRACTION * len(clip.skeleton or ())
        for clip in clips
    )
    return 20 * occluded_clip_count > (clip_count or len(clips))


def get_available_inputs(clip: Clip, training_set: TrainingSet) -> InputSpec:
    """Determine which of a model's inputs a clip has.

    Parameters
    ----------
    clip
        The clip to classify.
    training_set
        The model's stored training set.

    Returns
    -------
    InputSpec
        The joints, axes and modalities that both the model and `clip` have.

    Raises
    ------
    InputError
        If the model and `clip` have no modality or too few joints in common, or no joint of `clip` is tracked.
    """
    model_inputs = training_set.samples.preprocessing.inputs
    model_skeleton = model_inputs.skeleton
    if clip.skeleton and is_pair_skeleton(model_skeleton) and not is_pair_skeleton(clip.skeleton):
        return _get_available_pair_inputs(clip, training_set)
    has_depth = model_inputs.has_depth and clip.depth is not None
    if model_skeleton is None or clip.skeleton is None or clip.positions is None:
        if not has_depth:
            missing_input = "skeleton" if model_skeleton else "depth video"
            raise InputError(f"{clip.name}: has no {missing_input}, which this model requires.")
        return model_inputs if model_skeleton is None else InputSpec(None, axis_count=0, has_depth=True)

    axis_count = min(model_inputs.axis_count, clip.positions.shape[2])
    is_same_skeleton = clip.skeleton is model_skeleton or clip.skeleton == model_skeleton
    # A model that was trained with frequent occlusion imputes any missing joints, so they need not be found here.
    is_occlusion_tolerated = is_same_skeleton and training_set.has_frequent_occlusion
    missing_joints = [] if is_occlusion_tolerated else find_missing_joints(clip)
    if len(missing_joints) == len(clip.skeleton):
        raise NoPersonDetectedError(clip.name)
    if is_same_skeleton and not missing_joints:
        if axis_count == model_inputs.axis_count and has_depth == model_inputs.has_depth:
            return model_inputs
        return replace(model_inputs, axis_count=axis_count, has_depth=has_depth)

    # Generated names such as "joint_3" denote different joints in different trackers, so such names are matched only
    # if both skeletons have the same number of joints.
    # The training clips' skeleton also has the joints that the model omits because they were rarely tracked.
    training_skeleton = (training_set.clip_summary and training_set.clip_summary.skeleton) or model_skeleton
    are_names_comparable = training_skeleton.joints[0] != "joint_0" or len(clip.skeleton) in (
        len(training_skeleton),
        len(model_skeleton),
    )
    common_joints = [
        joint for joint in model_skeleton.joints if joint in clip.skeleton and are_names_comparable
    ]
    missing_joint_count = len(set(missing_joints) & set(common_joints))
    if not training_set.has_frequent_occlusion and missing_joint_count > MAX_IMPUTED_JOINT_FRACTION * len(
        common_joints
    ):
        common_joints = [joint for joint in common_joints if joint not in missing_joints]
    if len(common_joints) < min(MIN_JOINT_COUNT, len(model_skeleton)):
        raise InputError(
            f"{clip.name}: has too few joints in common with the model ({format_list(common_joints) or 'none'}). "
            f"The model has {format_list(model_skeleton.joints)}, and the clip has {format_list(clip.skeleton.joints)}."
            + (
                " To name the model's joints, fit it with `skeleton`."
                if "joint_0" in training_skeleton
                else ""
            )
        )
    return replace(
        model_inputs, skeleton=Skeleton(tuple(common_joints)), axis_count=axis_count, has_depth=has_depth
    )


def get_declared_inputs(clip: Clip, training_set: TrainingSet) -> InputSpec:
    """Determine which of a model's inputs a clip has, including the joints that are NaN in every frame.

    Parameters
    ----------
    clip
        The clip, whose NaN joints preprocessing will impute.
    training_set
        The model's stored training set.

    Returns
    -------
    InputSpec
        The result of `get_available_inputs` for a model that tolerates missing joints.
    """
    if not training_set.has_frequent_occlusion and find_missing_joints(clip):
        training_set = replace(training_set, has_frequent_occlusion=True)
    return get_available_inputs(clip, training_set)


def _get_available_pair_inputs(clip: Clip, training_set: TrainingSet) -> InputSpec:
    """Return the inputs of a two-person model that `clip` has, limited to the joints that both people have."""
    if not clip.others and not training_set.has_single_person_clips:
        emit_warning(
            "Some clips show one person, but the model was trained only on two-person clips, "
            "so its predictions are unreliable."
        )
    available_inputs = get_available_inputs(make_pair_clip(clip), training_set)
    skeleton = available_inputs.skeleton
    if skeleton is None or is_pair_skeleton(skeleton):
        return available_inputs
    common_joints = [joint for joint in skeleton.joints if PARTNER_PREFIX + joint in skeleton]
    person_skeleton = Skeleton(tuple(common_joints or skeleton.joints[:1]))
    return replace(available_inputs, skeleton=make_pair_skeleton(person_skeleton))


def describe_available_inputs(available_inputs: InputSpec, model_inputs: InputSpec) -> str:
    """Describe a clip's inputs relative to a model's, for a warning or an error message.

    Parameters
    ----------
    available_inputs
        The model's inputs that the clip has.
    model_inputs
        All inputs of the model.

    Returns
    -------
    str
        A phrase such as "15 of the model's 20 joints, in 2D, without depth".
    """
    if available_inputs.skeleton is None or model_inputs.skeleton is None:
        return "depth, without a skeleton"
    phrases = ["the joints"]
    if len(available_inputs.skeleton) < len(model_inputs.skeleton):
        phrases = [f"{len(available_inputs.skeleton)} of the model's {len(model_inputs.skeleton)} joints"]
    if available_inputs.axis_count < model_inputs.axis_count:
        phrases.append("in 2D")
    if model_inputs.has_depth and not available_inputs.has_depth:
        phrases.append("without depth")
    return ", ".join(phrases)


def restrict_training_set(
    training_set: TrainingSet,
    available_inputs: InputSpec,
    modalities: tuple[str, ...],
    requires_skeleton: bool,
    error_prefix: str,
) -> tuple[TrainingSet, tuple[str, ...]]:
    """Reduce a model's stored training set to the inputs that a clip has.

    Parameters
    ----------
    training_set
        The stored training set.
    available_inputs
        The model's inputs that the clip has.
    modalities
        The modalities that the model classifies.
    requires_skeleton
        True if the method needs joint positions even to classify depth video.
    error_prefix
        The start of the error message, which names the clip and its inputs.

    Returns
    -------
    training_set : TrainingSet
        The training set to refit on.
    modalities : tuple of str
        The modalities that remain.

    Raises
    ------
    InputError
        If the method cannot be fitted on the remaining inputs.
    """
    has_skeleton = available_inputs.skeleton is not None
    is_available = {
        "skeleton": has_skeleton,
        "depth": available_inputs.has_depth and training_set.samples.depth_features.size > 0,
    }
    remaining_modalities = tuple(modality for modality in modalities if is_available[modality])
    if not remaining_modalities or (requires_skeleton and not has_skeleton):
        raise InputError(f"{error_prefix}, and this model cannot be refitted without the missing inputs.")
    restricted_inputs = replace(available_inputs, has_depth="depth" in remaining_modalities)
    restricted_set = training_set.restrict_inputs(restricted_inputs)
    return replace(restricted_set, clip_summary=training_set.clip_summary), remaining_modalities


def check_refit_accuracy(original_model: Model, refitted_model: Model, error_prefix: str) -> None:
    """Reject a refitted model whose held-out accuracy is much lower than the original model's.

    Parameters
    ----------
    original_model
        The model that was fitted on all inputs.
    refitted_model
        The model that was refitted on a clip's inputs.
    error_prefix
        The start of the error message, which names the clip and its inputs.

    Raises
    ------
    InputError
        If the ratio of the refitted accuracy to the original accuracy, after the chance accuracy is subtracted from
        both, is below `MIN_RETAINED_ACCURACY_FRACTION`.
    """
    original_accuracy = original_model.held_out_accuracy
    refitted_accuracy = refitted_model.held_out_accuracy
    chance_accuracy = 1 / len(original_model.classes)
    # The check is skipped if an accuracy is unknown, or if `original_accuracy` is so close to `chance_accuracy` that
    # their difference is too small to serve as a reference.
    if original_accuracy is None or refitted_accuracy is None or original_accuracy <= 1.5 * chance_accuracy:
        return
    if refitted_accuracy - chance_accuracy < MIN_RETAINED_ACCURACY_FRACTION * (
        original_accuracy - chance_accuracy
    ):
        raise InputError(
            f"{error_prefix}, which is insufficient to separate the classes: "
            f"the held-out accuracy falls from {original_accuracy:.0%} to {refitted_accuracy:.0%}."
        )
