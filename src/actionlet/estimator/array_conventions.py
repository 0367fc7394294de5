"""Inference of the channels and axes of arrays of joint positions, by the rules of the file readers.

The arrays of one call share their conventions, on which a sample of them votes.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip, Skeleton
from actionlet.core.assumptions import MIN_AGREEMENT_FRACTION, Assumption, AssumptionKind
from actionlet.core.errors import InputError, emit_warning
from actionlet.core.geometry import normalize_vectors
from actionlet.core.pose_statistics import PoseStatistics, subsample_frames
from actionlet.features.normalization import get_body_axis_operators
from actionlet.io.conventions import axes
from actionlet.io.conventions.conversion import CoordinateTransform, compute_file_kind, mask_undetected_joints
from actionlet.io.conventions.layout_inference import has_pixel_scale, is_third_channel_score
from actionlet.io.conventions.producers import UNKNOWN_PRODUCER
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.training_set import TrainingSet

# The number of arrays that vote. It bounds the cost, which is about a millisecond for each array.
MAX_VOTER_COUNT = 15
# A trunk's direction is unfamiliar if it has a smaller cosine than this to every training clip's. It corresponds to 60
# degrees: more than a camera's tilt, and less than the 90 degrees between two axes.
MIN_TRUNK_COSINE = 0.5
_OVERRIDE_HINT = "To use the values unchanged, pass Clip(array, skeleton, fps)."


def convert_training_arrays(clips: list[Clip], has_joint_names: bool) -> list[Clip]:
    """Convert the arrays of `fit` to right-handed axes with y up, and record the conventions for the model to store.

    Parameters
    ----------
    clips
        The result of `make_array_clips`, with at least one clip.
    has_joint_names
        False if the joints are numbered. Their posture is then unknown, so the axes are not changed.

    Returns
    -------
    list of Clip
        The converted clips.
    """
    file_kind = compute_file_kind(RawTrack(Path(), _get_positions(clips[0])))
    clips, channels = _remove_non_spatial_channel(clips)
    if has_joint_names:
        transform = _infer_transform(clips, stored_transform=None)
        if transform is None:
            return clips
        clips = _apply_transform(clips, transform)
        file_kind = _get_array_kind(clips[0])
        values: dict[AssumptionKind, str] = {"up": transform.up, "handedness": transform.handedness}
    else:
        # A file with an array of this shape must be read as these arrays were: without joint names or conversion.
        values = {"skeleton": "", "channels": channels, "up": "y", "handedness": "right", "units": "m"}
        values["fps"] = f"{clips[0].fps:g}"
    assumptions = tuple(
        Assumption(assumption_kind, value, "body", is_binding=True)
        for assumption_kind, value in values.items()
    )
    for clip in clips:
        clip.file_kind, clip.assumptions = file_kind, assumptions
    return clips


def convert_prediction_arrays(clips: list[Clip], training_set: TrainingSet) -> list[Clip]:
    """Convert arrays as a model's training arrays were converted, unless their posture rules that out.

    Parameters
    ----------
    clips
        The result of `make_array_clips`, with at least one clip.
    training_set
        The model's stored training clips. They must have a skeleton.

    Returns
    -------
    list of Clip
        The converted clips.
    """
    clips, _ = _remove_non_spatial_channel(clips)
    transform = CoordinateTransform.from_assumptions(
        training_set.conventions.get(_get_array_kind(clips[0]), ())
    )
    converted_clips = _apply_transform(clips, transform)
    if _has_familiar_trunk_direction(converted_clips, training_set.samples):
        return converted_clips
    if inferred_transform := _infer_transform(clips, transform):
        converted_clips = _apply_transform(clips, inferred_transform)
    if not _has_familiar_trunk_direction(converted_clips, training_set.samples):
        emit_warning(
            "The body in the arrays points in a direction that no training clip has. "
            "Check that they have the same up axis as the training clips."
        )
    return converted_clips


def _get_positions(clip: Clip) -> Array:
    """Return the positions of a clip that was made from an array."""
    assert clip.positions is not None
    return clip.positions


def _get_array_kind(clip: Clip) -> str:
    """Return the key of the axes of arrays in a model's conventions. Model files store it, so it must not change."""
    return f"array: {_get_positions(clip).shape[2]} axes"


def _select_voters(clips: Sequence[Clip]) -> list[tuple[Array, Skeleton]]:
    """Return the positions and skeletons of at most `MAX_VOTER_COUNT` evenly spaced clips."""
    step = (len(clips) - 1) // MAX_VOTER_COUNT + 1
    return [(_get_positions(clip), clip.skeleton) for clip in clips[::step] if clip.skeleton]


def _remove_non_spatial_channel(clips: list[Clip]) -> tuple[list[Clip], str]:
    """Reduce `clips` to 2D if their third channel is constant or a confidence score, and return the channel order."""
    voters = [(subsample_frames(values), skeleton) for values, skeleton in _select_voters(clips)]
    if any(_get_positions(clip).shape[2] == 2 for clip in clips):
        return clips, "x,y" if voters[0][0].shape[2] == 2 else "x,y,z"
    # Without bones, a score cannot be told from a z that is scaled to the range 0 to 1 along with x and y.
    score_count = sum(
        bool(skeleton.edges or has_pixel_scale(values[..., :2])) and is_third_channel_score(values, skeleton)
        for values, skeleton in voters
    )
    if 2 * score_count > len(voters):
        emit_warning(
            f"The third channel of the arrays is read as a confidence score, not as z. {_OVERRIDE_HINT}"
        )
        channel_values = map(_get_positions, clips)
        arrays = [
            mask_undetected_joints(values[..., :2], values[..., 2], UNKNOWN_PRODUCER)
            for values in channel_values
        ]
        channels = "x,y,score"
    elif all(_is_constant(_get_positions(clip)[..., 2]) for clip in clips):
        arrays = [_get_positions(clip)[..., :2] for clip in clips]
        channels = "x,y,_"
    else:
        return clips, "x,y,z"
    return [clip.replace(positions=array) for clip, array in zip(clips, arrays, strict=True)], channels


def _is_constant(values: Array) -> bool:
    """Return whether `values` has exactly one distinct value other than NaN."""
    return bool(np.fmin.reduce(values, axis=None) == np.fmax.reduce(values, axis=None))


def _infer_transform(
    clips: list[Clip], stored_transform: CoordinateTransform | None
) -> CoordinateTransform | None:
    """Infer the axes of `clips` from the posture. Return None to keep `stored_transform` or, without one, y up."""
    default_up = stored_transform.up if stored_transform else "y"
    axis_count = min(_get_positions(clip).shape[2] for clip in clips)
    voters = [
        PoseStatistics(values[..., :axis_count], skeleton) for values, skeleton in _select_voters(clips)
    ]
    votes: Counter[str] = Counter()
    for voter in voters:
        if not np.isfinite(voter.up_vectors).any():
            continue
        inference = axes.infer_up_axis_3d(voter, None) if axis_count == 3 else axes.infer_up_axis_2d(voter)
        # As for a file, a model's up axis is replaced only if the poses rule it out: the person may be lying down.
        is_overruled = stored_transform and default_up not in inference.excluded_values
        if is_overruled or inference.value == default_up:
            votes[default_up] += 1
        elif inference.value and inference.source == "body":
            votes[inference.value] += 1
    if 2 * votes.total() < len(voters):
        return None
    [(up_axis, vote_count)] = votes.most_common(1)
    if up_axis == default_up:
        return None
    if vote_count < MIN_AGREEMENT_FRACTION * votes.total():
        emit_warning(
            f"The up axis of the arrays is assumed to be {default_up}, but many postures suggest {up_axis}."
        )
        return None
    handedness = _infer_handedness(voters, up_axis) if axis_count == 3 else "right"
    emit_warning(
        f"The posture shows that the up axis of the arrays is {up_axis}"
        f"{', and that their axes are left-handed' if handedness == 'left' else ''}. "
        f"They are read accordingly. {_OVERRIDE_HINT}"
    )
    return CoordinateTransform(up_axis, handedness)


def _infer_handedness(voters: list[PoseStatistics], up_axis: str) -> str:
    """Return "right" or "left" for 3D poses, or raise `InputError` if the poses do not agree on either."""
    votes = Counter(value for voter in voters if (value := axes.infer_handedness(voter).value))
    for handedness, vote_count in votes.items():
        if vote_count >= MIN_AGREEMENT_FRACTION * votes.total():
            return handedness
    raise InputError(
        f"the up axis of the arrays in X appears to be {up_axis}, but the handedness of their axes cannot be inferred. "
        f"Convert them to right-handed axes with y up. {_OVERRIDE_HINT}"
    )


def _apply_transform(clips: list[Clip], transform: CoordinateTransform) -> list[Clip]:
    """Return `clips` in the canonical axes."""
    if transform == CoordinateTransform():
        return clips
    return [clip.replace(positions=transform(_get_positions(clip))) for clip in clips]


def _has_familiar_trunk_direction(clips: Sequence[Clip], training_samples: Samples) -> bool:
    """Return False if most `clips` start with the trunk in a direction that no training clip has."""
    assert clips[0].skeleton is not None
    first_poses = [_get_positions(clip)[0] for clip in clips]
    axis_count = min(training_samples.tracks.shape[3], *(pose.shape[1] for pose in first_poses))
    directions = _compute_trunk_directions(
        np.array([pose[:, :axis_count] for pose in first_poses]), clips[0].skeleton
    )
    training_directions = _compute_trunk_directions(
        training_samples.tracks[:, 0, :, :axis_count], training_samples.skeleton
    )
    if not directions.size or not training_directions.size:
        return True
    return bool(np.median((directions @ training_directions.T).max(axis=1)) >= MIN_TRUNK_COSINE)


def _compute_trunk_directions(poses: Array, skeleton: Skeleton) -> Array:
    """Return the unit vector from the feet to the shoulders of each pose that has those joints."""
    joint_weights = get_body_axis_operators(skeleton)[0]
    is_used = joint_weights != 0
    vectors = joint_weights[is_used] @ poses[:, is_used]
    return normalize_vectors(vectors[np.linalg.norm(vectors, axis=1) > 0])
