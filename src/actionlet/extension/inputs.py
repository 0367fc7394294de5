"""Preprocessing further clips for a model, on the joints, axes and modalities that both have."""

from warnings import catch_warnings

import numpy as np
from msgspec.structs import replace

from actionlet.core import Array, Clip, Skeleton
from actionlet.core.errors import ActionletWarning, InputError, emit_warning, format_list
from actionlet.core.modalities import parse_modalities
from actionlet.core.person_pairs import is_pair_skeleton
from actionlet.estimator.adaptation import (
    MIN_JOINT_COUNT,
    describe_available_inputs,
    get_declared_inputs,
    restrict_training_set,
)
from actionlet.estimator.base import ClipClassifier
from actionlet.extension.merging import (
    NO_INDEX,
    find_stored_rows,
)
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.preprocessing import Samples, preprocess_clips
from actionlet.pipeline.training_set import TrainingSet


def preprocess_new_clips(model: ClipClassifier, clips: list[Clip]) -> tuple[TrainingSet, Array, Samples]:
    """Preprocess clips with a model's settings, and find those that it already stores.

    Parameters
    ----------
    model
        A fitted estimator.
    clips
        The new clips.

    Returns
    -------
    stored_set : TrainingSet
        The model's training set, restricted to the inputs that all `clips` have.
    stored_rows : ndarray
        The result of `find_stored_rows`, shape (n_clips,).
    samples : Samples
        `clips`, preprocessed with the settings of `stored_set`.
    """
    stored_set = model.model_.training_set
    stored_samples = stored_set.samples
    # The warnings of `get_declared_inputs` concern predictions.
    with catch_warnings(action="ignore", category=ActionletWarning):
        clip_inputs = [get_declared_inputs(clip, stored_set) for clip in clips]
    multi_person_count = sum(bool(clip.others) for clip in clips)
    if multi_person_count and not is_pair_skeleton(model.inputs_.skeleton):
        emit_warning(f"{multi_person_count} of the new clips contain other people, whom this model ignores.")
    # Copies are found on all the model's inputs, because a track's resampling depends on all its joints.
    complete_rows = [row for row, inputs in enumerate(clip_inputs) if inputs == model.inputs_]
    stored_rows = np.full(len(clips), NO_INDEX)
    if complete_rows:
        samples = preprocess_clips([clips[row] for row in complete_rows], stored_samples.preprocessing)
        stored_rows[complete_rows] = find_stored_rows(samples, stored_samples)
        if len(complete_rows) == len(clips):
            return stored_set, stored_rows, samples
    restricted_set = _restrict_stored_set(model, _intersect_inputs(set(clip_inputs), model.inputs_))
    return restricted_set, stored_rows, preprocess_clips(clips, restricted_set.samples.preprocessing)


def _intersect_inputs(clip_inputs: set[InputSpec], model_inputs: InputSpec) -> InputSpec:
    """Return the inputs of the model that are in each of `clip_inputs`."""
    has_depth = all(inputs.has_depth for inputs in clip_inputs)
    model_joints = model_inputs.skeleton.joints if model_inputs.skeleton else ()
    joints = tuple(
        joint for joint in model_joints if all(joint in (inputs.skeleton or ()) for inputs in clip_inputs)
    )
    if joints and len(joints) >= min(MIN_JOINT_COUNT, len(model_joints)):
        axis_count = min(inputs.axis_count for inputs in clip_inputs)
        return replace(model_inputs, skeleton=Skeleton(joints), axis_count=axis_count, has_depth=has_depth)
    if not has_depth:
        raise InputError(
            f"the new clips and the model have too few joints in common ({format_list(joints) or 'none'}), "
            "and no common depth."
        )
    return InputSpec(skeleton=None, axis_count=0, has_depth=True)


def _restrict_stored_set(model: ClipClassifier, inputs: InputSpec) -> TrainingSet:
    """Reduce the model's stored training set to `inputs`, with a warning."""
    stored_set = model.model_.training_set
    description = describe_available_inputs(inputs, model.inputs_)
    error_prefix = f"some new clips have only {description}"
    # `restrict_training_set` would add mirrored copies for 2D inputs, so the third axis is removed afterwards.
    all_axes = replace(inputs, axis_count=model.inputs_.axis_count) if inputs.skeleton else inputs
    restricted_set, modalities = restrict_training_set(
        stored_set, all_axes, model.sources_, model.requires_skeleton, error_prefix
    )
    required_modalities = parse_modalities(model.fitted_parameters_["use"])
    if not set(required_modalities) <= set(modalities):
        raise InputError(
            f'{error_prefix}, but the model was trained with `use="{",".join(required_modalities)}"`.'
        )
    emit_warning(
        f"Some new clips have only {description}, so the new model uses and stores only those inputs."
    )
    samples = restricted_set.samples
    return replace(
        stored_set,
        samples=replace(
            samples,
            preprocessing=replace(samples.preprocessing, inputs=inputs),
            tracks=samples.tracks[:, : None if inputs.skeleton else 0, :, : inputs.axis_count],
            timestamps=samples.timestamps[:, : None if inputs.skeleton else 0],
        ),
        background_recordings=[
            replace(recording, positions=recording.positions[..., : inputs.axis_count])
            for recording in restricted_set.background_recordings
        ],
    )
