"""Summary statistics of a data set, and detection of duplicate clips and similar labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from actionlet.core import Array, Clip
from actionlet.datasets.dataset import Dataset, sort_unique_values

# The summary lists a joint as often missing if it is NaN in more than this fraction of frames.
OFTEN_MISSING_FRACTION = 0.05
# The maximum number of distinct messages from `Clip.notes` that `summarize_dataset` lists, most frequent first.
MAX_CLIP_NOTE_COUNT = 8
# The default of `Clip.name`. Unrelated clips may share this name, so `find_duplicate_clips`, which compares depth-only
# clips by name, ignores depth-only clips that have this name.
_DEFAULT_CLIP_NAME = "clip"


def summarize_dataset(dataset: Dataset) -> dict[str, Any]:
    """Compute the statistics that the `info` command shows for a data set.

    Parameters
    ----------
    dataset
        A data set with at least one clip.

    Returns
    -------
    dict
        JSON-serialisable values: clip counts by modality, class, subject and skeleton; durations in seconds;
        fractions of missing joint positions; duplicate clips; similar labels; and notes.
    """
    skeleton_clips = [clip for clip in dataset.clips if clip.skeleton is not None]
    clip_durations = [clip.duration for clip in dataset.clips]
    clip_counts_by_note = Counter(note for clip in dataset.clips for note in clip.notes)
    clip_notes = [
        f"In {clip_count} of the clips, {note}."
        for note, clip_count in clip_counts_by_note.most_common(MAX_CLIP_NOTE_COUNT)
    ]
    duplicate_names = [
        [dataset.clips[clip_index].name for clip_index in clip_indices]
        for clip_indices in find_duplicate_clips(dataset.clips)
    ]
    return {
        "kind": "data set",
        "name": dataset.name,
        "clips": len(dataset),
        "with_skeleton": len(skeleton_clips),
        "with_depth": sum(clip.depth is not None for clip in dataset.clips),
        "classes": _count_values(dataset.labels),
        "subjects": None if dataset.subjects is None else _count_values(dataset.subjects),
        "layouts": dict(Counter(clip.skeleton.name for clip in skeleton_clips if clip.skeleton)),
        "seconds": {
            "shortest": min(clip_durations),
            "median": float(np.median(clip_durations)),
            "longest": max(clip_durations),
        },
        "missing": float(np.mean([clip.missing for clip in skeleton_clips])) if skeleton_clips else None,
        "often_missing": _find_often_missing_joints(skeleton_clips),
        "duplicates": duplicate_names,
        "similar_labels": find_similar_labels(dataset.labels.tolist()),
        "notes": [*dataset.notes, *clip_notes],
    }


def find_similar_labels(labels: Iterable[str]) -> list[list[str]]:
    """Find labels that differ only in case, whitespace, underscores or hyphens.

    Parameters
    ----------
    labels
        The labels, which may repeat.

    Returns
    -------
    list of list of str
        Groups of two or more similar labels.
    """
    labels_by_normalized_label = defaultdict(list)
    for label in sort_unique_values(labels):
        labels_by_normalized_label[re.sub(r"[\s_-]", "", label.casefold())].append(label)
    return [label_group for label_group in labels_by_normalized_label.values() if len(label_group) > 1]


def find_duplicate_clips(clips: Sequence[Clip]) -> list[list[int]]:
    """Find clips that have identical joint positions. Depth-only clips are compared by name.

    Parameters
    ----------
    clips
        The clips to compare.

    Returns
    -------
    list of list of int
        Groups of two or more indices into `clips`.
    """
    indices_by_key = defaultdict(list)
    for clip_index, clip in enumerate(clips):
        duplicate_key = clip.name if clip.positions is None else hash(clip.positions.tobytes())
        indices_by_key[duplicate_key].append(clip_index)
    return [
        clip_indices
        for duplicate_key, clip_indices in indices_by_key.items()
        if len(clip_indices) > 1 and duplicate_key != _DEFAULT_CLIP_NAME
    ]


def _find_often_missing_joints(skeleton_clips: list[Clip]) -> dict[str, float]:
    """Return each joint's mean fraction of NaN frames if it exceeds `OFTEN_MISSING_FRACTION`, largest first."""
    missing_fractions_by_joint = defaultdict(list)
    for clip in skeleton_clips:
        assert clip.positions is not None
        assert clip.skeleton is not None
        missing_fractions = np.isnan(clip.positions[..., 0]).mean(axis=0).tolist()
        for joint, missing_fraction in zip(clip.skeleton.joints, missing_fractions, strict=True):
            missing_fractions_by_joint[joint].append(missing_fraction)
    ranked_joints = sorted(
        (
            (sum(clip_fractions) / len(clip_fractions), joint)
            for joint, clip_fractions in missing_fractions_by_joint.items()
        ),
        reverse=True,
    )
    return {
        joint: mean_fraction
        for mean_fraction, joint in ranked_joints
        if mean_fraction > OFTEN_MISSING_FRACTION
    }


def _count_values(values: Array) -> dict[str, int]:
    """Count the occurrences of each string in `values`, in natural sort order."""
    value_counts = Counter(values.tolist())
    return {value: value_counts[value] for value in sort_unique_values(values)}
