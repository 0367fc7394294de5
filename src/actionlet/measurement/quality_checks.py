"""Checks for conditions that make a recording's measurements unreliable."""

from collections.abc import Iterator, Sequence

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import format_list
from actionlet.measurement.curves import Curves
from actionlet.measurement.repetitions import Repetition
from actionlet.measurement.sides import compute_joint_variances

# If the median angle between the trunk and the vertical exceeds this value, the body is reported as upside down.
MAX_TRUNK_LEAN_DEGREES = 150
# `_has_mixed_exercises` describes each repetition by the vector of its joints' standard deviations over time. A
# repetition is an outlier if its vector's cosine similarity to the vector nearest to the mean is below this value.
# Within one exercise of the public exercise data sets UI-PRMD and RepCount, the similarity is nearly always over 0.85.
MIN_COSINE_SIMILARITY = 0.7
# A recording in which more than this fraction of the repetitions are outliers (see `MIN_COSINE_SIMILARITY`) is reported
# as containing several exercises.
MAX_OUTLIER_FRACTION = 0.25


def iter_quality_warnings(
    curves: Curves, repetitions: Sequence[Repetition], unlabeled_clips: Sequence[Clip]
) -> Iterator[str]:
    """Yield a warning for each quality check that a recording fails.

    Parameters
    ----------
    curves
        The recording's joint angles.
    repetitions
        The recording's repetitions, in chronological order.
    unlabeled_clips
        The clip of each repetition, to check for mixed exercises. Empty if a model has labelled the repetitions.

    Yields
    ------
    str
        A message, to be prefixed with the recording's name.
    """
    if not curves.names:
        yield "no joint angle can be computed from its joints, so only times are measured."
    if "trunk_lean" in curves.names:
        lean_degrees = curves.degrees[:, curves.names.index("trunk_lean")]
        if np.nanmedian(lean_degrees) > MAX_TRUNK_LEAN_DEGREES:
            yield (
                "the body is upside down. If the person was upright, the y axis points down, as in image coordinates, "
                "and must be flipped to point up."
            )
    # Each description includes the start time, because `repetition_number` counts over the entire recording, whereas
    # the displayed tables restart their numbering for each set.
    mistracked_descriptions = [
        f"{repetition_number} (at {repetition.start:.1f} s)"
        for repetition_number, repetition in enumerate(repetitions, 1)
        if repetition.mistracked
    ]
    if mistracked_descriptions:
        angle_names = dict.fromkeys(name for repetition in repetitions for name in repetition.mistracked)
        verb = "exceeds" if len(angle_names) == 1 else "exceed"
        noun = "repetition" if len(mistracked_descriptions) == 1 else "repetitions"
        yield (
            f"{format_list(angle_names)} {verb} the anatomical range in {noun} {format_list(mistracked_descriptions)}, "
            "which indicates a tracking error."
        )
    if len(unlabeled_clips) > 1 and _has_mixed_exercises(unlabeled_clips):
        yield "appears to contain several exercises, which are counted as one set. Pass `model` to separate them."


def _has_mixed_exercises(repetition_clips: Sequence[Clip]) -> bool:
    """Return whether over `MAX_OUTLIER_FRACTION` of `repetition_clips` are outliers in which joints they move.

    Each clip is described by the vector of its joints' standard deviations over time. It is an outlier if that vector's
    cosine similarity to the vector nearest to the mean is below `MIN_COSINE_SIMILARITY`.
    """
    skeleton = repetition_clips[0].skeleton
    assert skeleton is not None
    joint_amplitudes = np.sqrt(
        [compute_joint_variances(np.asarray(clip.positions)) for clip in repetition_clips]
    )
    # Each joint's amplitude is added to that of its counterpart on the opposite side, so that left-sided and
    # right-sided repetitions of one exercise have equal `joint_amplitudes`.
    joint_amplitudes = joint_amplitudes + joint_amplitudes[:, list(skeleton.mirror)]
    joint_amplitudes /= np.linalg.norm(joint_amplitudes, axis=1, keepdims=True) + 1e-12
    typical_amplitudes = joint_amplitudes[(joint_amplitudes @ joint_amplitudes.mean(axis=0)).argmax()]
    is_outlier = joint_amplitudes @ typical_amplitudes < MIN_COSINE_SIMILARITY
    return bool(is_outlier.mean() > MAX_OUTLIER_FRACTION)
