"""The figures of the evaluation report as matplotlib objects, for notebooks and papers."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from actionlet.estimator.base import ClipClassifier
from actionlet.evaluation.cross_validation import get_final_estimator
from actionlet.evaluation.results import Evaluation
from actionlet.explanation.class_profiles import (
    compute_attribute_weights,
    compute_class_profiles,
    project_track_to_2d,
)
from actionlet.methods.daal.occlusion import AttributeMaps

# The figures use the same colours as the HTML pages (static/style.css).
TEXT_COLOR = "#1d2733"
BONE_COLOR = "#b4bfcc"
HIGHLIGHT_COLOR = "#e8590c"
PRIMARY_COLOR = "#1971c2"
# Tick labels and panel titles are truncated to this length, including the ellipsis.
MAX_LABEL_CHARACTERS = 28


def _format_label(value: object) -> str:
    """Truncate `value` to `MAX_LABEL_CHARACTERS`, and escape "$" so that matplotlib does not parse it as mathtext."""
    text = str(value)
    if len(text) > MAX_LABEL_CHARACTERS:
        text = text[: MAX_LABEL_CHARACTERS - 1] + "…"
    return text.replace("$", r"\$")


def _create_panel_grid(
    panel_count: int, max_column_count: int, width_inches: float, height_inches: float
) -> tuple[Figure, list[Axes]]:
    """Create a figure with `panel_count` subplots, each in a grid cell of `width_inches` by `height_inches`.

    The axis lines, ticks and tick labels of every subplot are hidden.
    """
    column_count = min(max_column_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    figure_height_inches = row_count * height_inches
    figure = Figure((column_count * width_inches, figure_height_inches))
    figure.subplots_adjust(
        left=0.01, bottom=0.01, right=0.99, top=1 - 0.3 / figure_height_inches, wspace=0.05, hspace=0.22
    )
    panels = [figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)]
    for panel in panels:
        panel.set_axis_off()
    return figure, panels


def confusion_matrix(result: Evaluation) -> Figure:
    """Plot the confusion matrix, with each row normalised to sum to 1.

    Parameters
    ----------
    result
        The return value of `evaluate`.

    Returns
    -------
    Figure
        A heat map with true classes as rows and predicted classes as columns.
    """
    class_labels, confusion_counts = result.confusion_matrix
    class_count = len(class_labels)
    row_fractions = confusion_counts / np.maximum(confusion_counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((3 + 0.3 * class_count, 2.5 + 0.3 * class_count), layout="constrained")
    axes = figure.subplots()
    axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(class_count), map(_format_label, class_labels), rotation=90)
    axes.set_yticks(range(class_count), map(_format_label, class_labels))
    axes.set(xlabel="predicted class", ylabel="true class")
    return figure


def score_bars(result: Evaluation, by: str = "class") -> Figure:
    """Plot the recall of each class or the accuracy of each subject.

    Parameters
    ----------
    result
        The return value of `evaluate`.
    by
        "class" for recall, or "subject" for accuracy.

    Returns
    -------
    Figure
        A horizontal bar chart on a scale from 0 to 1.
    """
    scores_by_label = (
        result.by_subject if by == "subject" else {score.label: score.recall for score in result.by_class}
    )
    tick_labels = list(map(_format_label, scores_by_label))
    figure = Figure((6, 1 + 0.25 * len(scores_by_label)), layout="constrained")
    axes = figure.subplots()
    axes.barh(
        range(len(scores_by_label)),
        list(scores_by_label.values()),
        color=PRIMARY_COLOR,
        tick_label=tick_labels,
    )
    axes.set(xlim=(0, 1), ylim=(len(scores_by_label), -1))
    return figure


def actionlets(model: ClipClassifier) -> Figure:
    """Plot the most discriminative joints of each class on a typical training clip (Wang et al., Figure 9).

    An actionlet is a subset of joints whose features together distinguish a class.

    Parameters
    ----------
    model
        A fitted classifier that has actionlets.

    Returns
    -------
    Figure
        One panel per class, with a pose and the trajectories of the highlighted joints.
    """
    estimator = get_final_estimator(model)
    class_profiles = compute_class_profiles(estimator)
    skeleton = estimator.inputs_.skeleton
    assert skeleton is not None
    figure, panels = _create_panel_grid(
        len(class_profiles),
        max_column_count=7 if len(class_profiles) > 12 else 6,
        width_inches=1.65,
        height_inches=2.2,
    )
    for panel, profile in zip(panels, class_profiles, strict=True):
        track, pose = project_track_to_2d(profile.track)
        joint_indices = skeleton.find(profile.joints)
        bone_segments = [pose[list(edge)] for edge in skeleton.edges]
        panel.add_collection(
            LineCollection(bone_segments, colors=BONE_COLOR, linewidths=2.5, capstyle="round")
        )
        trajectories = track[:, joint_indices]
        panel.plot(
            trajectories[..., 0], trajectories[..., 1], color=HIGHLIGHT_COLOR, linewidth=0.7, alpha=0.4
        )
        panel.scatter(pose[joint_indices, 0], pose[joint_indices, 1], s=16, color=HIGHLIGHT_COLOR, zorder=3)
        panel.set_aspect("equal", "datalim")
        title = f"{_format_label(profile.label)}\n{_format_label(profile.description)}"
        panel.set_title(title, fontsize=8, color=TEXT_COLOR)
    return figure


def attribute_weights(model: ClipClassifier) -> Figure:
    """Plot the weight of each feature group for each attribute, beside the attribute graph (DAAL, Figure 4).

    An attribute is a yes-or-no property of a class, and the attribute graph links related attributes. A weight, from
    `compute_attribute_weights`, is how strongly an attribute's detector depends on a group, such as one body part.

    Parameters
    ----------
    model
        A classifier that was fitted with an attribute table.

    Returns
    -------
    Figure
        A heat map with one row per attribute. An arc beside the heat map joins each pair of related attributes.
    """
    attribute_table, feature_groups, feature_group_weights = compute_attribute_weights(
        get_final_estimator(model)
    )
    attribute_labels = list(map(_format_label, attribute_table.attributes))
    figure = Figure((11, 2.2 + 0.2 * len(attribute_labels)), layout="constrained")
    graph_axes, matrix_axes = figure.subplots(
        1, 2, sharey=True, width_ratios=(1 if attribute_table.relations else 0.01, 4)
    )
    matrix_axes.imshow(feature_group_weights, aspect="auto", cmap="Blues", interpolation="nearest", vmin=0)
    matrix_axes.set_xticks(range(len(feature_groups)), feature_groups, rotation=90, fontsize=8)
    matrix_axes.set_yticks(range(len(attribute_labels)), attribute_labels)
    matrix_axes.tick_params(labelleft=True, labelsize=8, length=0)
    arc_angles = np.linspace(0, np.pi, 30)
    for start_row, end_row in zip(*np.nonzero(np.triu(attribute_table.graph)), strict=True):
        arc_x = -np.sqrt(end_row - start_row) * np.sin(arc_angles)
        arc_y = (start_row + end_row + (start_row - end_row) * np.cos(arc_angles)) / 2
        graph_axes.plot(arc_x, arc_y, color=PRIMARY_COLOR, linewidth=0.8)
    graph_axes.set_axis_off()
    graph_axes.set_title("related" if attribute_table.relations else "", fontsize=9)
    return figure


def occlusion_maps(rows: Mapping[Any, AttributeMaps], attributes: Sequence[str]) -> Figure:
    """Plot occlusion maps over the front-view depth motion map (DAAL, Figure 6).

    An occlusion map shows how much masking each image region changes an attribute's score. A depth motion map
    is one image that accumulates the frame-to-frame differences of a depth video.

    Parameters
    ----------
    rows
        The result of `attribute_maps` for each row of the figure, keyed by the row's title.
    attributes
        The attribute to show in each column.

    Returns
    -------
    Figure
        One panel for each row and attribute.
    """
    figure, panels = _create_panel_grid(
        len(rows) * len(attributes), max_column_count=len(attributes), width_inches=1.9, height_inches=2.2
    )
    for panel, (row_title, attribute) in zip(panels, product(rows, attributes), strict=True):
        heatmap = rows[row_title].maps[attribute].clip(0)
        panel.imshow(np.sqrt(rows[row_title].picture), cmap="gray_r", origin="lower")
        panel.imshow(heatmap, cmap="autumn_r", alpha=0.6 * heatmap / (heatmap.max() + 1e-12), origin="lower")
        title = _format_label(attribute)
        if len(rows) > 1:
            title += f"\n{_format_label(row_title)}"
        panel.set_title(title, fontsize=8)
    return figure
