"""The joints, axes and modalities that a model requires, and their extraction from a clip."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count

import numpy as np
from msgspec import field

from actionlet.core import Array, Clip, Record, Skeleton
from actionlet.core.aspect_ratio import is_aspect_ratio_plausible, parse_aspect_ratio, scale_by_aspect_ratio
from actionlet.core.assumptions import Assumption
from actionlet.core.errors import InputError, NoPersonDetectedError, emit_warning, format_list
from actionlet.core.person_pairs import (
    has_active_partner,
    is_pair_skeleton,
    make_pair_clip,
    make_pair_skeleton,
)

# A model's input includes the joints of two people only if at least this fraction of its training clips show two
# people interacting. For comparison, the fraction is 0.18 in NTU RGB+D, a public data set of one-person and
# two-person actions.
MIN_INTERACTION_FRACTION = 0.08
# The maximum number of multi-person clips that `_is_interaction_dataset` tests for an interaction.
_MAX_INTERACTION_TEST_CLIPS = 200


class InputSpec(Record, frozen=True):
    """The inputs that a model requires of a clip.

    Attributes
    ----------
    skeleton
        The joints, in the model's order, or None if the model uses only depth.
    axis_count
        The number of coordinates of a joint: 2 or 3, or 0 without a skeleton.
    has_depth
        Whether the model uses a depth video.
    image_size
        The most common aspect ratio of the training clips that have normalised image coordinates, or None.
    preserves_normalized_coordinates
        Whether the model was trained on normalised image coordinates without correcting their aspect ratio.
    """

    skeleton: Skeleton | None
    axis_count: int = field(name="axes")
    has_depth: bool = field(name="depth")
    image_size: str | None = None
    preserves_normalized_coordinates: bool = field(default=False, name="keeps_shares")


def find_common_inputs(clips: Sequence[Clip], uses_skeleton: bool, uses_depth: bool) -> InputSpec:
    """Determine the inputs that all training clips provide, and warn about those that are discarded.

    Parameters
    ----------
    clips
        The training clips.
    uses_skeleton
        Whether the model uses joints.
    uses_depth
        Whether the model uses depth.

    Returns
    -------
    InputSpec
        Its joints are those that every clip's skeleton has and that are tracked in at least half the clips.
    """
    if not uses_skeleton:
        return InputSpec(skeleton=None, axis_count=0, has_depth=uses_depth)
    skeleton = _find_common_skeleton(clips)
    axis_count = min(clip.positions.shape[2] for clip in clips if clip.positions is not None)
    clip_names_2d = [
        clip.name for clip in clips if clip.positions is not None and clip.positions.shape[2] == 2
    ]
    if 0 < len(clip_names_2d) < len(clips):
        emit_warning(f"All clips are used as 2D, because some are 2D: {format_list(clip_names_2d, 3)}.")
    image_size_counts = Counter(
        assumption.value
        for clip in clips
        if clip.units == "image" and (assumption := clip.get_assumption("image_size"))
    )
    image_size = max(image_size_counts, key=image_size_counts.__getitem__, default=None)
    if _is_interaction_dataset(clips) and not is_pair_skeleton(skeleton):
        skeleton = make_pair_skeleton(skeleton)
    return InputSpec(skeleton, axis_count, has_depth=uses_depth, image_size=image_size)


def _find_common_skeleton(clips: Sequence[Clip]) -> Skeleton:
    """Return the joints that all `clips` have, except those that are NaN throughout more than half of the clips."""
    clip_name_by_skeleton: dict[Skeleton, str] = {}
    for clip in clips:
        if clip.skeleton is None or clip.positions is None:
            raise InputError(f"{clip.name}: has no skeleton.")
        clip_name_by_skeleton[clip.skeleton] = clip.name
    skeletons = list(clip_name_by_skeleton)
    first_skeleton = skeletons[0]
    common_joints = [
        joint for joint in first_skeleton.joints if all(joint in skeleton for skeleton in skeletons)
    ]
    if len(common_joints) < min(map(len, skeletons)) / 2:
        outlier_skeleton = min(skeletons, key=lambda skeleton: len(skeleton.find(first_skeleton.joints)))
        raise InputError(
            f"{clip_name_by_skeleton[outlier_skeleton]}: has too few joints in common with "
            f"{clip_name_by_skeleton[first_skeleton]}."
        )
    largest_skeleton = max(skeletons, key=len)
    if len(common_joints) < len(largest_skeleton):
        emit_warning(
            f"Only the {len(common_joints)} joints common to all clips are used. "
            f"{clip_name_by_skeleton[largest_skeleton]} has {len(largest_skeleton)}."
        )
    missing_counts_by_joint = Counter(joint for clip in clips for joint in find_missing_joints(clip))
    tracked_joints = [joint for joint in common_joints if missing_counts_by_joint[joint] <= len(clips) / 2]
    selected_joints = tracked_joints or common_joints
    return first_skeleton if len(selected_joints) == len(first_skeleton) else Skeleton(tuple(selected_joints))


def _is_interaction_dataset(clips: Sequence[Clip]) -> bool:
    """Return whether enough `clips` show two people interacting. If not, warn that the other people are ignored."""
    multi_person_clips = [clip for clip in clips if clip.others]
    tested_clips = multi_person_clips[:: len(multi_person_clips) // _MAX_INTERACTION_TEST_CLIPS + 1]
    active_fraction = sum(map(has_active_partner, tested_clips)) / max(len(tested_clips), 1)
    interaction_count = active_fraction * len(multi_person_clips)
    # `has_active_partner` can return True for a clip in which a bystander only walks through the scene. So that a few
    # such clips do not set `has_interactions`, `active_fraction` (the fraction of the tested multi-person clips for
    # which it returns True) must be at least 0.5.
    has_interactions = active_fraction >= 0.5 and interaction_count >= MIN_INTERACTION_FRACTION * len(clips)
    if multi_person_clips and not has_interactions:
        emit_warning(
            f"{len(multi_person_clips)} of {len(clips)} clips contain other people, "
            "who are treated as bystanders and ignored."
        )
    return has_interactions


def find_missing_joints(clip: Clip) -> list[str]:
    """Find the joints that are NaN in every frame.

    Parameters
    ----------
    clip
        A clip, with or without a skeleton.

    Returns
    -------
    list of str
        The names of those joints.
    """
    if clip.positions is None or clip.skeleton is None:
        return []
    # If the first frame has no NaN, no joint is NaN in every frame. On one frame, Python's `sum` is faster than
    # `np.sum`, and does not release the global interpreter lock.
    first_coordinates = clip.positions[0, :, 0].tolist()
    if not math.isnan(sum(first_coordinates)):
        return []
    # Searching the bytes for False is several times as fast as `np.all`.
    return [
        clip.skeleton.joints[joint_index]
        for joint_index in compress(count(), map(math.isnan, first_coordinates))
        if False not in np.isnan(clip.positions[:, joint_index, 0]).tobytes()
    ]


def resolve_image_size(assumption: Assumption, inputs: InputSpec) -> str:
    """Choose the aspect ratio by which to scale a clip's normalised image coordinates.

    An estimate from one clip is imprecise, so the training clips' aspect ratio is preferred if it is plausible.

    Parameters
    ----------
    assumption
        The clip's `Assumption` about "image_size", whose `value` is the aspect ratio that was assumed for that clip.
    inputs
        The model's inputs.

    Returns
    -------
    str
        An aspect ratio, such as "16:9".
    """
    if inputs.preserves_normalized_coordinates:
        return "1:1"
    if inputs.image_size and is_aspect_ratio_plausible(parse_aspect_ratio(inputs.image_size), assumption):
        return inputs.image_size
    return assumption.value


def select_joints(clip: Clip, inputs: InputSpec) -> Array:
    """Extract the joints and axes that a model requires, in the model's order.

    A joint that is NaN in every frame is replaced by its nearest tracked ancestor.

    Parameters
    ----------
    clip
        The clip to extract from.
    inputs
        The model's inputs, which must include a skeleton.

    Returns
    -------
    ndarray
        Joint positions, shape (n_frames, n_joints, n_axes). A joint that is NaN in only some frames remains NaN in
        those frames.

    Raises
    ------
    InputError
        If `clip` lacks a required joint or axis, or none of the required joints is tracked.
    """
    model_skeleton = inputs.skeleton
    assert model_skeleton is not None
    clip = make_pair_clip(clip) if is_pair_skeleton(model_skeleton) else clip
    if clip.positions is None or clip.skeleton is None:
        raise InputError(f"{clip.name}: has no skeleton, which this model requires.")
    if clip.positions.shape[2] < inputs.axis_count:
        raise InputError(f"{clip.name}: is 2D, but this model requires 3D.")
    positions = clip.positions[..., : inputs.axis_count]
    if clip.units == "image" and (assumption := clip.get_assumption("image_size")):
        resolved_aspect_ratio = parse_aspect_ratio(resolve_image_size(assumption, inputs))
        positions = scale_by_aspect_ratio(
            positions, resolved_aspect_ratio / parse_aspect_ratio(assumption.value)
        )
    if clip.skeleton is not model_skeleton and clip.skeleton != model_skeleton:
        if absent_joints := [joint for joint in model_skeleton.joints if joint not in clip.skeleton]:
            raise InputError(
                f"{clip.name}: lacks joints that this model requires: {format_list(absent_joints)}."
            )
        positions = positions.take(clip.skeleton.find(model_skeleton.joints), axis=1)
    if not (missing_joints := find_missing_joints(clip)):
        return positions
    missing_indices = frozenset(model_skeleton.find(missing_joints))
    if len(missing_indices) == len(model_skeleton):
        raise NoPersonDetectedError(clip.name)
    return positions.take(_find_substitute_indices(model_skeleton, missing_indices), axis=1)


@lru_cache(maxsize=1024)
def _find_substitute_indices(skeleton: Skeleton, missing_indices: frozenset[int]) -> Array:
    """Map each missing joint to its nearest tracked ancestor, or else to the first tracked joint.

    The result has shape (n_joints,), and maps each tracked joint to itself.
    """
    parent_indices = {child: parent for parent, child in reversed(skeleton.edges)}
    first_tracked_index = min(set(range(len(skeleton))) - missing_indices)
    substitute_indices = np.arange(len(skeleton))
    for joint_index in missing_indices:
        while substitute_indices[joint_index] in missing_indices:
            substitute_indices[joint_index] = parent_indices.get(
                substitute_indices[joint_index], first_tracked_index
            )
    return substitute_indices
