"""The measurement page: a clip player, joint angle curves, and an overlay of the time-normalised repetitions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.measurement.analysis import Measurement, select_dominant_angles
from actionlet.measurement.repetitions import Repetition
from actionlet.measurement.table import build_display_table
from actionlet.report.player import serialize_clip
from actionlet.report.rendering import truncate_path, write_page

# To limit the size of the page, the player's frames, the points of each angle curve and the repetitions in each overlay
# chart are subsampled to at most these counts.
MAX_PLAYER_FRAMES = 9000
MAX_CURVE_POINTS = 6000
MAX_OVERLAID_REPETITIONS = 60
# An overlay chart draws one joint angle's curves from several repetitions on a common, normalised time axis. Each of
# those curves is resampled to this many points.
OVERLAY_POINT_COUNT = 41


def write_measurement_page(
    measurements: Sequence[Measurement], path: str | Path, notes: Sequence[str] = ()
) -> None:
    """Write measurements as one HTML file that works offline.

    Parameters
    ----------
    measurements
        One result of `measure` per recording. At least one is required.
    path
        The output file.
    notes
        Warnings to show at the top of the page.
    """
    repetition_sets = []
    for clip_index, measurement in enumerate(measurements):
        # `sets()` maps each label to its repetitions, and is empty if the recording has no repetitions. The page loads
        # a recording only when one of its `repetition_sets` is selected, so a recording without repetitions gets one
        # empty set.
        for label, repetitions in (measurement.sets() or {None: []}).items():
            repetition_sets.append(
                _serialize_set(measurement, label, repetitions) | {"clipIndex": clip_index}
            )
    serialized_clips = [
        serialize_clip(measurement.recording, MAX_PLAYER_FRAMES) | {"name": ""}
        for measurement in measurements
    ]
    write_page(
        "measurement.html",
        path,
        notes,
        title=truncate_path(measurements[0].recording.name),
        payload={"clips": serialized_clips, "repetitionSets": repetition_sets},
    )


def _serialize_set(measurement: Measurement, label: Any, repetitions: list[Repetition]) -> dict[str, Any]:
    """Convert the `repetitions` of one `label` to the `RepetitionSet` JSON object of measurement.js."""
    angle_curves = measurement.curves
    curve_stride = len(angle_curves.times) // MAX_CURVE_POINTS + 1
    repetition_stride = len(repetitions) // MAX_OVERLAID_REPETITIONS + 1
    overlay_times = np.array(
        [
            np.linspace(repetition.start, repetition.end, OVERLAY_POINT_COUNT)
            for repetition in repetitions[::repetition_stride]
        ]
    )
    serialized_angles = []
    for angle_name in select_dominant_angles(repetitions):
        degrees = angle_curves.degrees[:, angle_curves.names.index(angle_name)]
        serialized_angles.append(
            {
                "name": angle_name,
                "degrees": _serialize_degrees(degrees[::curve_stride]),
                "repetitionDegrees": _serialize_degrees(
                    np.interp(overlay_times, angle_curves.times, degrees)
                ),
            }
        )
    return {
        "title": truncate_path(measurement.recording.name) + ("" if label is None else f": {label}"),
        "isInImagePlane": measurement.in_picture,
        "spans": [(repetition.start, repetition.end) for repetition in repetitions],
        "table": build_display_table(repetitions) if repetitions else [],
        "times": angle_curves.times[::curve_stride].round(3).tolist(),
        "angles": serialized_angles,
    }


def _serialize_degrees(degrees: Array) -> list[Any]:
    """Convert `degrees` to nested lists rounded to one decimal, with None for NaN, which JSON cannot represent."""
    rounded_degrees = degrees.astype(float).round(1).astype(object)
    rounded_degrees[np.isnan(degrees)] = None
    return rounded_degrees.tolist()
