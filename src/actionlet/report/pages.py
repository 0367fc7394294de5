"""The HTML pages of an evaluation and of a single prediction's explanation."""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.core.parallel import map_in_parallel
from actionlet.datasets.dataset import Dataset
from actionlet.estimator.base import ClipClassifier
from actionlet.evaluation.cross_validation import get_final_estimator
from actionlet.evaluation.label_errors import find_label_errors
from actionlet.evaluation.results import Evaluation
from actionlet.explanation.body_parts import normalize_positive_weights
from actionlet.explanation.class_profiles import (
    compute_attribute_weights,
    compute_class_profiles,
    project_track_to_2d,
)
from actionlet.explanation.result import Explanation
from actionlet.io.clip_argument import resolve_clip
from actionlet.methods.daal.estimator import DAAL
from actionlet.methods.daal.occlusion import attribute_maps
from actionlet.report.player import encode_png_data_url, serialize_clip, serialize_depth_sprite
from actionlet.report.rendering import truncate_path, write_page
from actionlet.spotting.evaluation import SpottingResults, filter_by_probability
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD

# The next five constants limit the file size of a report. The target is under about 10 MB.
# `MAX_JOINT_POSITIONS` limits the embedded joint positions (frames times joints). The test clips share one budget of
# this size. The recordings of a spotting evaluation (the detection of actions in unsegmented recordings) share a second
# budget of the same size.
MAX_JOINT_POSITIONS = 600_000
# Each embedded test clip is subsampled to at most this many frames.
MAX_FRAMES_PER_CLIP = 60
# At most this many test clips are embedded with their depth video.
MAX_DEPTH_VIDEOS = 120
# At most this many possible label errors are listed.
MAX_LABEL_ERRORS = 30
# At most this many recordings of a spotting evaluation are shown.
MAX_RECORDINGS = 40

# The approximate width of the depth frames in a report.
SPRITE_WIDTH_PIXELS = 106
# The report embeds clips in ascending order of rank. In each confusion matrix cell, `_rank_clips` numbers misclassified
# clips from 0 and correctly classified clips (on the diagonal) from `DIAGONAL_RANK_OFFSET`. With an offset of 3, up to
# 3 clips of every off-diagonal cell therefore precede all clips on the diagonal.
DIAGONAL_RANK_OFFSET = 3
# An explanation page shows at most this many body parts, and at most this many occlusion maps.
MAX_EXPLANATION_ITEMS = 6

# Maps (true class index, predicted class index) to the cell's clips, as {clip index: probability of the prediction}.
type ConfusionCells = dict[tuple[int, int], dict[int, float]]


def write_report(
    result: Evaluation,
    path: str | Path,
    *,
    spotted: SpottingResults | None = None,
    overlap: float = 0.5,
    notes: Sequence[str] = (),
) -> None:
    """Write an evaluation as one HTML file that works offline.

    Parameters
    ----------
    result
        The return value of `evaluate`.
    path
        The output file.
    spotted
        The events that `actionlet evaluate --spot` detects. If given, the page shows the event scores first.
    overlap
        The minimum intersection over union at which an event of `spotted` matches a true event.
    notes
        Warnings to show at the top of the page, after the data set's own notes.

    Examples
    --------
    >>> write_report(evaluate(Recognizer(), data), "report.html")
    """
    class_labels, confusion_counts = result.confusion_matrix
    estimator = get_final_estimator(result.model)
    confusion_cells = _group_clips_by_cell(result, class_labels)
    label_errors = find_label_errors(result)
    listed_label_errors = label_errors[:MAX_LABEL_ERRORS]
    clip_names = _format_clip_names(result.data)
    prioritized_indices = [candidate.clip_index for candidate in listed_label_errors] + _rank_clips(
        confusion_cells
    )
    serialized_clips = _serialize_test_clips(result.data, list(dict.fromkeys(prioritized_indices)))
    for clip_index, serialized_clip in serialized_clips.items():
        serialized_clip["name"] = clip_names[clip_index]
    clips_by_cell = {
        f"{true_index}-{predicted_index}": [
            {"clipIndex": clip_index, "probability": probability}
            for clip_index, probability in probability_by_clip_index.items()
            if clip_index in serialized_clips
        ]
        for (true_index, predicted_index), probability_by_clip_index in confusion_cells.items()
    }
    write_page(
        "report.html",
        path,
        [*result.data.notes, *notes],
        title=truncate_path(result.data.name),
        result=result,
        estimator=estimator,
        scores=result.summary(),
        spotting_scores=spotted.compute_scores(overlap) if spotted else None,
        labels=class_labels,
        confusion_counts=confusion_counts,
        clip_names=clip_names,
        label_errors=listed_label_errors,
        label_error_count=len(label_errors),
        class_diagrams=_build_class_diagrams(estimator),
        attribute_matrix=_build_attribute_matrix(estimator),
        payload={
            "clips": serialized_clips,
            "clipsByCell": clips_by_cell,
            "labels": class_labels,
            "recordings": _serialize_recordings(spotted) if spotted else [],
        },
    )


def _group_clips_by_cell(evaluation: Evaluation, class_labels: Sequence[Any]) -> ConfusionCells:
    """Assign each test clip to its cell of the confusion matrix, whose rows and columns are `class_labels`."""
    class_index_by_label = {label: class_index for class_index, label in enumerate(class_labels)}
    confusion_cells: ConfusionCells = defaultdict(dict)
    predictions = zip(
        evaluation.rows.tolist(), evaluation.predicted.tolist(), evaluation.probability.tolist(), strict=True
    )
    for clip_index, predicted_label, probability in predictions:
        true_label = evaluation.data.labels[clip_index]
        cell = class_index_by_label[true_label], class_index_by_label[predicted_label]
        confusion_cells[cell][clip_index] = probability
    return confusion_cells


def _rank_clips(confusion_cells: ConfusionCells) -> list[int]:
    """Order the clip indices by taking one clip from each of `confusion_cells` in turn.

    Each round takes one clip per cell of the confusion matrix. The diagonal cells, which hold the correctly classified
    clips, skip the first `DIAGONAL_RANK_OFFSET` rounds, so that misclassified clips are embedded in the report first.
    """
    ranked_clips = []
    for (true_index, predicted_index), clip_indices in confusion_cells.items():
        first_rank = DIAGONAL_RANK_OFFSET if true_index == predicted_index else 0
        ranked_clips += list(enumerate(clip_indices, first_rank))
    return [clip_index for _, clip_index in sorted(ranked_clips)]


def _format_clip_names(dataset: Dataset) -> list[str]:
    """Name each clip by its path relative to the common directory of all clips, and by its subject."""
    split_paths = [Path(clip.name).parts for clip in dataset.clips]
    common_directory = os.path.commonprefix([path_components[:-1] for path_components in split_paths])  # noqa: RUF071
    subjects = [""] * len(dataset) if dataset.subjects is None else dataset.subjects.tolist()
    clip_names = []
    for path_components, subject in zip(split_paths, subjects, strict=True):
        relative_path = "/".join(path_components[len(common_directory) :])
        clip_names.append(f"{relative_path}, subject {subject}" if subject else relative_path)
    return clip_names


def _serialize_test_clips(dataset: Dataset, clip_indices: list[int]) -> dict[int, dict[str, Any]]:
    """Serialise the clips at `clip_indices` in order, until their frames times joints total `MAX_JOINT_POSITIONS`.

    At most `MAX_DEPTH_VIDEOS` of those clips include their depth video.

    The result is keyed by clip index, and omits each clip that has neither joint positions nor embedded depth frames.
    """
    position_counts = [
        min(dataset.clips[index].n_frames, MAX_FRAMES_PER_CLIP) * len(dataset.clips[index].skeleton or ())
        for index in clip_indices
    ]
    embedded_count = np.searchsorted(np.cumsum(position_counts), MAX_JOINT_POSITIONS) + 1
    serialized_clips = {
        index: serialize_clip(dataset.clips[index], MAX_FRAMES_PER_CLIP)
        for index in clip_indices[:embedded_count]
    }

    def serialize_sprite(index: int) -> dict[str, Any]:
        """Serialise the depth video of the clip at `index`."""
        return serialize_depth_sprite(
            dataset.clips[index], max_frame_count=20, width_pixels=SPRITE_WIDTH_PIXELS
        )

    depth_clip_indices = [index for index in serialized_clips if dataset.clips[index].depth][
        :MAX_DEPTH_VIDEOS
    ]
    sprites = map_in_parallel(serialize_sprite, depth_clip_indices, "Report")
    for index, sprite in zip(depth_clip_indices, sprites, strict=True):
        serialized_clips[index] |= sprite
    return {
        index: clip
        for index, clip in serialized_clips.items()
        if "positions" in clip or "depthSprite" in clip
    }


def _serialize_recordings(spotting_results: SpottingResults) -> list[dict[str, Any]]:
    """Serialise up to `MAX_RECORDINGS` recordings with their true and detected events.

    The recordings whose numbers of true and detected events differ most come first.
    """
    events_per_recording = [
        filter_by_probability(DEFAULT_THRESHOLD, events) for events in spotting_results.offline_events
    ]
    selected_recordings = sorted(
        zip(spotting_results.recordings, events_per_recording, strict=True),
        key=lambda pair: -abs(len(pair[0].spans) - len(pair[1])),
    )[:MAX_RECORDINGS]
    serialized_recordings = []
    for (recording, true_spans, true_labels), detected_events in selected_recordings:
        joint_count = len(recording.skeleton) if recording.skeleton else 1
        frame_budget = MAX_JOINT_POSITIONS // len(selected_recordings) // joint_count
        frame_count_at_15_fps = round(15 * recording.duration) + 1
        clip = serialize_clip(recording, min(frame_budget, frame_count_at_15_fps))
        if "positions" not in clip:
            clip |= serialize_depth_sprite(recording, max_frame_count=60, width_pixels=SPRITE_WIDTH_PIXELS)
        clip["name"] = truncate_path(recording.name)
        true_events = zip(true_labels.tolist(), true_spans.tolist(), strict=True)
        serialized_recordings.append(
            {
                "clip": clip,
                "span": recording.times[[0, -1]].tolist(),
                "trueEvents": [[label, *span] for label, span in true_events],
                "detectedEvents": [[event.label, event.start, event.end] for event in detected_events],
            }
        )
    return serialized_recordings


def _build_class_diagrams(model: ClipClassifier) -> list[dict[str, Any]]:
    """Compute the SVG shapes of each class's typical pose and most discriminative joints.

    The list is empty if `model` has no actionlets (subsets of joints that distinguish a class).
    """
    skeleton = model.inputs_.skeleton
    if not skeleton:
        return []
    try:
        class_profiles = compute_class_profiles(model)
    except InputError:
        return []
    diagrams = []
    for profile in class_profiles:
        track, pose = _scale_to_view_box(*project_track_to_2d(profile.track))
        joint_indices = skeleton.find(profile.joints)
        diagrams.append(
            {
                "label": profile.label,
                "description": profile.description,
                "bones": [pose[list(edge)].ravel() for edge in skeleton.edges],
                "trajectories": track[:, joint_indices].swapaxes(0, 1),
                "joint_positions": pose[joint_indices],
            }
        )
    return diagrams


def _scale_to_view_box(track: Array, pose: Array) -> tuple[Array, Array]:
    """Scale 2D joint positions into an SVG view box of 100 by 100, with a margin of 4 and the y axis pointing down.

    `track` holds the positions in every frame and determines the scale. `pose` holds the positions in one frame.
    """
    track, pose = track * [1, -1], pose * [1, -1]
    lower_bounds = track.min(axis=(0, 1))
    upper_bounds = track.max(axis=(0, 1))
    center = (lower_bounds + upper_bounds) / 2
    extent = (upper_bounds - lower_bounds).max() or 1
    track, pose = (((points - center) * 92 / extent + 50).round(1) for points in (track, pose))
    return track, pose


def _build_attribute_matrix(model: ClipClassifier) -> dict[str, Any] | None:
    """Tabulate each attribute of `model` with its related attributes and its `compute_attribute_weights` row.

    An attribute is a yes-or-no property of a class. Its row holds how strongly its detector depends on each group of
    features, such as one body part. The result is None if `model` has no attributes.
    """
    try:
        attribute_table, feature_groups, feature_group_weights = compute_attribute_weights(model)
    except InputError:
        return None
    related_attributes = [
        [attribute_table.attributes[index] for index in np.flatnonzero(adjacency_row)]
        for adjacency_row in attribute_table.graph
    ]
    return {
        "feature_groups": feature_groups,
        "rows": list(zip(attribute_table.attributes, feature_group_weights, related_attributes, strict=True)),
    }


def write_explanation(
    explanation: Explanation,
    model: ClipClassifier,
    clip: Clip | str | Path,
    path: str | Path,
    *,
    notes: Sequence[str] = (),
) -> None:
    """Write an explanation as one HTML file that plays the clip and its nearest training clips.

    Parameters
    ----------
    explanation
        The return value of `explain(model, clip)`.
    model
        The fitted classifier whose prediction is explained.
    clip
        The clip that was classified, or its path.
    path
        The output file.
    notes
        Warnings to show at the top of the page.

    Examples
    --------
    >>> write_explanation(explain(model, clip), model, clip, "why.html")
    """
    clip = resolve_clip(clip, model)
    serialized_clip = serialize_clip(clip, max_frame_count=600) | {"name": ""}
    if clip.depth:
        serialized_clip |= serialize_depth_sprite(clip, max_frame_count=48, width_pixels=160)
    nearest_clips = [
        serialize_clip(nearest_clip, max_frame_count=100) | {"name": ""}
        for nearest_clip in explanation.nearest_clips
    ]
    heatmap_urls = {}
    if isinstance(model, DAAL) and explanation.attributes and model.inputs_.has_depth and clip.depth:
        motion_map, heatmaps = attribute_maps(model, clip)
        heatmap_urls = {
            attribute: _render_heatmap_overlay(motion_map, heatmaps[attribute])
            for attribute in list(explanation.attributes)[:MAX_EXPLANATION_ITEMS]
        }
    write_page(
        "explanation.html",
        path,
        notes,
        title=truncate_path(clip.name),
        explanation=explanation,
        body_part_fractions=normalize_positive_weights(explanation.parts)[:MAX_EXPLANATION_ITEMS],
        time_window_fractions=list(zip(explanation.moments, explanation.moment_shares, strict=True)),
        heatmap_urls=heatmap_urls,
        payload={"clip": serialized_clip, "jointWeights": explanation.joints, "nearestClips": nearest_clips},
    )


def _render_heatmap_overlay(image: Array, heatmap: Array) -> str:
    """Blend `heatmap` in orange over `image` in greyscale, and return a PNG data URL.

    Both arrays have shape (n_rows, n_columns), with the bottom row first.
    """
    gray_values = 255 - 200 * np.sqrt(image / (image.max() + 1e-12))[..., None]
    opacity = 0.8 * (heatmap.clip(0) / (heatmap.max() + 1e-12))[..., None]
    orange_rgb = np.array([232, 89, 12])
    pixels = (1 - opacity) * gray_values + opacity * orange_rgb
    buffer = io.BytesIO()
    Image.fromarray(pixels[::-1].astype(np.uint8)).save(buffer, "PNG")
    return encode_png_data_url(buffer.getvalue())
