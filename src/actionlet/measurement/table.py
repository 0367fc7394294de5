"""Tables of measurements: a CSV file with every metric, and a display table with the main ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from actionlet.core.atomic import write_atomically
from actionlet.io.tables.csv_writer import format_csv
from actionlet.measurement.analysis import Measurement, Spread, compute_set_statistics, select_dominant_angles
from actionlet.measurement.repetitions import Repetition

# The columns of the CSV file that precede the metrics.
LEADING_COLUMNS = ("path", "repetition", "label", "side", "start", "end", "angles_in")


class _DisplayColumn(NamedTuple):
    """A metric's column in the display table.

    Attributes
    ----------
    metric_name
        The metric's key in `Repetition.numbers`.
    header
        The text of the header cell.
    precision
        The number of digits after the decimal point.
    """

    metric_name: str
    header: str
    precision: int

    def format_value(self, value: float | None, *, show_sign: bool = False) -> str:
        """Format one cell of the column.

        Parameters
        ----------
        value
            The metric's value, or None if it is unavailable.
        show_sign
            If True, a positive value is formatted with a plus sign.

        Returns
        -------
        str
            The rounded value, or an empty string for None.
        """
        sign_option = "+" if show_sign else ""
        return "" if value is None else f"{value:{sign_option}z.{self.precision}f}"


def write_measurements(measurements: Sequence[Measurement], path: str | Path) -> None:
    """Write a CSV file with one row per repetition. The cell of an unavailable metric is empty.

    Parameters
    ----------
    measurements
        The measurements of one or more recordings.
    path
        The output file, which is replaced atomically.
    """
    repetition_records = [
        (measurement, repetition_number, repetition, repetition.numbers())
        for measurement in measurements
        for repetition_number, repetition in enumerate(measurement, 1)
    ]
    metric_names = list(
        dict.fromkeys(name for *_, metrics_by_name in repetition_records for name in metrics_by_name)
    )
    rows: list[Sequence[object]] = [(*LEADING_COLUMNS, *metric_names, "remark")]
    for measurement, repetition_number, repetition, metrics_by_name in repetition_records:
        leading_cells = (
            measurement.recording.name,
            repetition_number,
            repetition.label,
            repetition.side,
            repetition.start,
            repetition.end,
            "picture" if measurement.in_picture else "space",
        )
        metric_cells = (
            round(metrics_by_name[name], 3) if name in metrics_by_name else None for name in metric_names
        )
        rows.append((*leading_cells, *metric_cells, repetition.remark))
    write_atomically(path, format_csv(rows).encode("utf-8-sig"))


def build_display_table(repetitions: Sequence[Repetition]) -> list[list[str]]:
    """Format the main metrics of one exercise set (see `Measurement.sets`) as a table of strings.

    Parameters
    ----------
    repetitions
        The repetitions of one set, in chronological order.

    Returns
    -------
    list of list of str
        The header and one row per repetition. Two or more repetitions are followed by rows for the set's mean,
        standard deviation and drift.
    """
    statistics_by_metric = compute_set_statistics(repetitions)
    columns = _select_columns(select_dominant_angles(repetitions), statistics_by_metric)
    rows = [["", "start", *(column.header for column in columns), ""]]
    for repetition_number, repetition in enumerate(repetitions, 1):
        metrics_by_name = repetition.numbers()
        cells = [column.format_value(metrics_by_name.get(column.metric_name)) for column in columns]
        rows.append([str(repetition_number), f"{repetition.start:.2f}", *cells, repetition.remark])
    if len(repetitions) > 1:
        # The row headers are in the order of the fields of `Spread`.
        for field_index, row_header in enumerate(("mean", "sd", "drift")):
            cells = [
                column.format_value(
                    statistics_by_metric[column.metric_name][field_index], show_sign=row_header == "drift"
                )
                for column in columns
            ]
            rows.append([row_header, "", *cells, ""])
    return rows


def _select_columns(angle_names: list[str], statistics_by_metric: dict[str, Spread]) -> list[_DisplayColumn]:
    """Return the display columns for `angle_names`, without the metrics that `statistics_by_metric` lacks."""
    columns = [
        _DisplayColumn("duration", "seconds", 2),
        _DisplayColumn("time_out", "outward phase", 2),
        _DisplayColumn("time_back", "return phase", 2),
        *(_DisplayColumn(f"{name}_range", name.replace("_", " "), 0) for name in angle_names),
    ]
    if angle_names:
        dominant_name = max(angle_names, key=lambda name: statistics_by_metric[f"{name}_range"].mean)
        base_name = dominant_name.removeprefix("left_").removeprefix("right_")
        columns.append(_DisplayColumn(f"{dominant_name}_peak_speed", "peak deg/s", 0))
        columns.append(_DisplayColumn(f"{base_name}_asymmetry", "symmetry index", 0))
    columns.append(_DisplayColumn("smoothness", "smoothness", 2))
    columns.append(_DisplayColumn("form", "form", 1))
    return [column for column in columns if column.metric_name in statistics_by_metric]
