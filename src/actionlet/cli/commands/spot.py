"""The spot command."""

import os
import re
import sys
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from actionlet.cli.options import (
    DEFAULT_READ_FLAGS,
    CsvOption,
    JsonOption,
    ModelArgument,
    OutputPathOption,
    ReaderOptionGroup,
    build_read_options,
)
from actionlet.cli.output import print_diagnostic
from actionlet.cli.output_paths import is_nonempty_path
from actionlet.cli.spot_output import OutputFormat, ResultCallback, SpottingPrinter, write_manifest
from actionlet.core.errors import InputError

if TYPE_CHECKING:
    from actionlet.estimator.base import ClipClassifier
    from actionlet.io.options import ReadOptions
    from actionlet.spotting.events import Event, Frame

# A RECORDING argument that selects a camera by its index.
_CAMERA_PATTERN = re.compile(r"camera:([0-9]{1,3})")
# A person with at least this fraction of missing joint positions is treated as a spurious detection of the tracker.
_MAX_MISSING_FRACTION = 0.98


def run_spot(
    model_path: ModelArgument,
    recording_path: Annotated[Path, Parameter(name="RECORDING", allow_leading_hyphen=True)],
    /,
    *,
    output_path: OutputPathOption = None,
    as_csv: CsvOption = False,
    should_print_frames: Annotated[bool, Parameter(name="--frames")] = False,
    threshold: float = 0.5,
    osc_address: Annotated[str | None, Parameter(name="--osc")] = None,
    depth_path: Annotated[Path | None, Parameter(name="--depth")] = None,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    as_json: JsonOption = False,
) -> None:
    """Detect action events in a long recording or a live feed.

    Parameters
    ----------
    recording_path
        A file, camera:0 for the first webcam, or - for frames as JSON lines on standard input.
    output_path
        Also write the events to this new CSV file, as a manifest.
    should_print_frames
        Print one row per frame, with the current action and its progress.
    threshold
        The minimum confidence of an event. A higher value gives fewer false alarms and more missed events.
    osc_address
        Also send the results as OSC messages over UDP, to PORT or HOST:PORT.
    depth_path
        The depth video that belongs to a skeleton file.
    """
    from actionlet.cli.osc import create_osc_sender
    from actionlet.serialization.container import load_model
    from actionlet.spotting.events import Event

    camera_match = _CAMERA_PATTERN.fullmatch(str(recording_path))
    is_stdin = str(recording_path) == "-"
    if output_path and (camera_match or is_stdin):
        raise InputError("--out is not supported for a live feed. Redirect standard output instead.")
    if output_path and is_nonempty_path(output_path):
        raise InputError(f"{output_path}: exists and may contain corrected annotations. Choose another path.")
    send_result = create_osc_sender(osc_address)
    model = load_model(model_path)
    read_options = build_read_options(read_flags, model)
    printer = SpottingPrinter(
        should_print_frames, _select_output_format(as_json, as_csv), recording_path, depth_path
    )
    if camera_match:
        _spot_camera(model, int(camera_match[1]), read_options, threshold, printer, send_result)
    elif is_stdin:
        _spot_stdin(model, read_options, threshold, printer, send_result)
    else:
        results = _spot_file(model, recording_path, depth_path, read_options, threshold, should_print_frames)
        if output_path:
            events = [result for result in results if isinstance(result, Event)]
            write_manifest(events, output_path, recording_path, depth_path)
        printer.print_results(results, send_result)
    printer.print_summary()


def _select_output_format(as_json: bool, as_csv: bool) -> OutputFormat:
    """Return the format that the flags request. --json takes precedence over --csv."""
    if as_json:
        return "json"
    return "csv" if as_csv else "table"


def _spot_file(
    model: ClipClassifier,
    recording_path: Path,
    depth_path: Path | None,
    read_options: ReadOptions,
    threshold: float,
    should_include_frames: bool,
) -> list[Event | Frame]:
    """Return the events, and optionally the frames, of every person in a file, in chronological order."""
    from actionlet.core.person_pairs import is_pair_skeleton
    from actionlet.io.registry import load_people
    from actionlet.io.tracking import select_person
    from actionlet.spotting import offline

    person_clips = load_people(recording_path, depth_path, read_options)
    fps_assumption = person_clips[0].get_assumption("fps")
    if fps_assumption and fps_assumption.source == "default":
        print_diagnostic(f"{recording_path}: {fps_assumption.description}.")
    if is_pair_skeleton(model.inputs_.skeleton) and len(person_clips) > 1:
        # The model classifies pairs of people, and each of `person_clips` also holds the other person's skeleton.
        # Spotting in every clip would report each interaction twice, so only one clip is kept.
        person_clips = [select_person(person_clips, None)]
    tracked_clips = [clip for clip in person_clips if clip.missing < _MAX_MISSING_FRACTION]
    timestamped_results: list[tuple[float, Event | Frame]] = []
    for clip in tracked_clips or person_clips[:1]:
        # `convert_events_to_frames` needs all events, including those below `threshold`, so the threshold is 0 if
        # frames are requested.
        events = offline.spot(model, clip, 0 if should_include_frames else threshold)
        timestamped_results += [(event.start, event) for event in events if event.probability >= threshold]
        if should_include_frames:
            frames = offline.convert_events_to_frames(events, clip, model, threshold)
            timestamped_results += [(frame.time, frame) for frame in frames]
    return [result for _, result in sorted(timestamped_results, key=itemgetter(0))]


def _spot_stdin(
    model: ClipClassifier,
    read_options: ReadOptions,
    threshold: float,
    printer: SpottingPrinter,
    send_result: ResultCallback,
) -> None:
    """Spot and print the events in the JSON lines on stdin, until end of file or Ctrl-C."""
    from actionlet.spotting.sources.feed import FeedSpotter
    from actionlet.spotting.sources.json_lines import read_feed_lines

    feed_spotter = FeedSpotter(model, read_options, threshold, printer.should_print_frames)
    if sys.stdin.isatty():
        print_diagnostic("Waiting for frames as JSON lines on standard input. Press Ctrl-C to stop.")
    input_stream = sys.stdin.buffer
    if sys.stdin is sys.__stdin__:
        # Python aborts at exit if a thread is still reading `sys.stdin.buffer`, so the reader thread gets a separate
        # file object for the same descriptor.
        input_stream = os.fdopen(input_stream.fileno(), "rb", closefd=False)
    with suppress(KeyboardInterrupt):
        printer.print_results(feed_spotter.process_lines(read_feed_lines(input_stream)), send_result)
    printer.print_results(feed_spotter.spotter.finish(), send_result)


def _spot_camera(
    model: ClipClassifier,
    camera_index: int,
    read_options: ReadOptions,
    threshold: float,
    printer: SpottingPrinter,
    send_result: ResultCallback,
) -> None:
    """Spot and print the events in a camera's video, until the video ends or Ctrl-C."""
    from actionlet.io.video.camera import iter_camera_poses
    from actionlet.spotting.sources.camera import CameraSpotter

    camera_spotter = CameraSpotter(model, read_options, threshold, printer.should_print_frames)
    print_diagnostic(f"Capturing from camera:{camera_index}. Press Ctrl-C to stop.")
    with suppress(KeyboardInterrupt):
        for timestamp, poses in iter_camera_poses(camera_index, camera_spotter.targets):
            printer.print_results(camera_spotter.push_poses(timestamp, poses), send_result)
    printer.print_results(camera_spotter.spotter.finish(), send_result)
