"""The measure command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from actionlet.cli.options import (
    DEFAULT_READ_FLAGS,
    JsonOption,
    OutputPathOption,
    ReaderOptionGroup,
    build_read_options,
    slice_recording,
)
from actionlet.cli.output import (
    format_count,
    get_warnings,
    print_diagnostic,
    print_json,
    print_line,
    print_table,
)
from actionlet.cli.output_paths import check_csv_output_path, has_html_suffix
from actionlet.core.errors import InputError

if TYPE_CHECKING:
    from actionlet.measurement.analysis import Measurement


def run_measure(
    *recording_paths: Annotated[Path, Parameter(name="RECORDINGS")],
    model_path: Annotated[Path | None, Parameter(name="--model")] = None,
    reference_path: Annotated[Path | None, Parameter(name="--reference")] = None,
    output_path: OutputPathOption = None,
    start: float | None = None,
    end: float | None = None,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    as_json: JsonOption = False,
) -> None:
    """Count the repetitions in recordings, and measure their joint angles, speed, symmetry and form.

    Parameters
    ----------
    recording_paths
        Skeleton files or videos. Without --model, each should contain one exercise.
    model_path
        A model file from the train command, which detects and labels the repetitions and scores their form.
    reference_path
        A recording of correct repetitions, such as the same patient's, to score form against.
    output_path
        Also write a .csv file with one row per repetition, or an .html page with a player and the angle curves.
    start
        The start of the segment to measure, in seconds.
    end
        The end of the segment to measure, in seconds.
    """
    from actionlet.io.registry import read_clip
    from actionlet.measurement.analysis import measure
    from actionlet.measurement.table import LEADING_COLUMNS, write_measurements

    if not recording_paths:
        raise InputError("RECORDINGS is missing. Pass at least one recording.")
    if output_path and not has_html_suffix(output_path):
        if output_path.suffix.lower() != ".csv":
            raise InputError(f"--out must end in .csv or .html, got {output_path}.")
        check_csv_output_path(output_path, LEADING_COLUMNS)
    model = None
    if model_path:
        from actionlet.serialization.container import load_model

        model = load_model(model_path)
    read_options = build_read_options(read_flags, model)
    reference_clip = read_clip(reference_path, None, read_options) if reference_path else None
    measurements = []
    for path in recording_paths:
        recording = read_clip(path, None, read_options)
        for assumption in (recording.get_assumption("fps"), recording.get_assumption("person")):
            if assumption and assumption.source in ("default", "body"):
                print_diagnostic(f"{path}: {assumption.description}.")
        measurements.append(measure(slice_recording(recording, start, end), model, reference_clip))
    if output_path and has_html_suffix(output_path):
        from actionlet.report.measurement_page import write_measurement_page

        write_measurement_page(measurements, output_path, get_warnings())
    elif output_path:
        write_measurements(measurements, output_path)
    for measurement in measurements:
        if as_json:
            _print_measurement_json(measurement)
        else:
            _print_measurement_tables(measurement)


def _print_measurement_json(measurement: Measurement) -> None:
    """Print one JSON object per repetition, or a warning if there is none."""
    for repetition in measurement:
        print_json(path=measurement.recording.name, **repetition.to_dict(), in_picture=measurement.in_picture)
    if not measurement:
        print_diagnostic(f"{measurement.recording.name}: no repetition was detected.")


def _print_measurement_tables(measurement: Measurement) -> None:
    """Print one table of repetitions for each label in `measurement`, or a message if it has no repetitions."""
    from actionlet.measurement.table import build_display_table

    recording_name = measurement.recording.name
    for label, repetitions in measurement.sets().items():
        title = f"{recording_name}: {format_count(len(repetitions), 'repetition')}"
        print_line(title if label is None else f"{title} of {label}")
        print_table(build_display_table(repetitions), "  ")
        if measurement.curves.names:
            plane_suffix = ", in the image plane" if measurement.in_picture else ""
            print_line(
                f"  Angles are ranges of motion in degrees{plane_suffix}. "
                "Peak speed and symmetry index refer to the angle with the largest range."
            )
        print_line()
    if not measurement:
        print_line(f"{recording_name}: no repetition was detected.")
