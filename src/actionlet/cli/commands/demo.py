"""The demo command."""

import os
import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from actionlet.cli.commands.evaluate import print_scores
from actionlet.cli.output import print_line, print_table
from actionlet.core.errors import ActionletWarning, InputError

if TYPE_CHECKING:
    from actionlet.core import Clip
    from actionlet.datasets.dataset import Dataset
    from actionlet.estimator.base import ClipClassifier

# An empty file that identifies a directory as the output of an earlier demo, which may be overwritten.
_MARKER_FILE_NAME = ".actionlet-demo"
# The actions in the demo's long recording, in order.
_SESSION_LABELS = ("wave", "kick", "kick", "kick", "bow", "clap")
# The subject who performs the long recording. The demo's "odd-even" protocol trains on the odd-numbered subjects, so
# the model has not seen subject 2.
_SESSION_SUBJECT = 2
# The duration of the pause after each action of the long recording.
_SESSION_PAUSE_SECONDS = 1
# The standard deviation of the simulated tracker noise in the long recording's pauses.
_SESSION_NOISE_STD_METERS = 0.003


def run_demo(
    *, output_directory: Annotated[Path, Parameter(name="--out", alias="-o")] = Path("actionlet-demo")
) -> None:
    """Generate a small synthetic data set, train a model and evaluate it on held-out subjects.

    Parameters
    ----------
    output_directory
        The directory for the data set, the model and the report.
    """
    from actionlet.core.atomic import write_atomically
    from actionlet.datasets.loading import load_dataset
    from actionlet.datasets.synthetic import make_dataset, write_dataset
    from actionlet.evaluation.cross_validation import evaluate
    from actionlet.io.tables.clip_table import write_table
    from actionlet.methods.registry import get_method_class
    from actionlet.report.pages import write_report
    from actionlet.serialization.container import save_model

    marker_path = output_directory / _MARKER_FILE_NAME
    dataset_directory = output_directory / "data"
    model_path = output_directory / "demo.actionlet"
    report_path = output_directory / "report.html"
    session_path = output_directory / "session.csv"
    if output_directory.exists() and any(output_directory.iterdir()) and not marker_path.exists():
        raise InputError(f"{output_directory}: already contains other files. Set --out to a new directory.")
    write_atomically(marker_path, b"")

    clip_paths = write_dataset(make_dataset(depth=True, fps=15), dataset_directory)
    dataset = load_dataset(dataset_directory)
    print_line(
        f"Generated {len(dataset)} synthetic clips with skeleton and depth. Training on half of the subjects.\n"
    )
    estimator_class = get_method_class("auto")
    evaluation = evaluate(estimator_class(), dataset, "odd-even")
    print_scores(evaluation)
    write_report(evaluation, report_path)
    save_model(evaluation.model.fit_spotter(), model_path)

    session = _make_session(dataset)
    write_table(session, session_path)
    _print_session_measurements(session, evaluation.model)

    print_line(f"\nOpen {report_path} to play the clips and see the actionlets.\n\nTry next")
    held_out_clip_path = clip_paths[2]
    measurement_page_path = output_directory / "measured.html"
    _print_suggested_commands(
        [
            (["predict", model_path, held_out_clip_path], "classify a clip of a held-out subject"),
            (["explain", model_path, held_out_clip_path], "explain that prediction"),
            (["spot", model_path, session_path], "detect the actions in a long recording"),
            (
                ["measure", session_path, "--model", model_path, "-o", measurement_page_path],
                "measure each repetition",
            ),
            (
                ["evaluate", dataset_directory, "--use", "skeleton"],
                "without depth, the objects are indistinguishable",
            ),
            (["train", dataset_directory, "-o", output_directory / "all.actionlet"], "train on all subjects"),
        ]
    )


def _make_session(dataset: Dataset) -> Clip:
    """Concatenate clips of a held-out subject into one recording of `_SESSION_LABELS`."""
    import numpy as np

    from actionlet.spotting.concatenation import concatenate_clips

    subject_dataset = dataset.take(dataset.of_subjects([_SESSION_SUBJECT]))
    # The subject has two clips of each label. `action_index % 2` alternates between the two, so that consecutive kicks
    # are not identical.
    clips = [
        subject_dataset.take(subject_dataset.labels == label).clips[action_index % 2]
        for action_index, label in enumerate(_SESSION_LABELS)
    ]
    pause_seconds = [_SESSION_PAUSE_SECONDS] * len(clips)
    session, _ = concatenate_clips(clips, pause_seconds, _SESSION_NOISE_STD_METERS, np.random.default_rng(0))
    return session


def _print_session_measurements(session: Clip, model: ClipClassifier) -> None:
    """Print the actions that `model` detects in `session`, and the measurements of the kicks."""
    from actionlet.measurement.analysis import measure
    from actionlet.measurement.table import build_display_table

    # `model` is trained on skeleton and depth, but `session` has only a skeleton. The resulting warning about the
    # missing depth is expected, so it is suppressed.
    with warnings.catch_warnings(action="ignore", category=ActionletWarning):
        measurement = measure(session, model)
    detected_labels = ", ".join(repetition.label for repetition in measurement)
    print_line(f"\nDetected in a recording of {session.duration:.0f} s: {detected_labels}.")
    if kicks := measurement.sets().get("kick"):
        print_line("The kicks, with ranges of motion in degrees:")
        # The last two columns, the form score and the remark, are omitted.
        print_table((row[:-2] for row in build_display_table(kicks)), "  ")


def _print_suggested_commands(suggestions: list[tuple[list[str | Path], str]]) -> None:
    """Print each pair of arguments and description in `suggestions` as a shell command with a comment."""
    # A launcher script that runs actionlet without putting it on the PATH sets ACTIONLET_PROGRAM to the command that
    # the user must type instead of `actionlet`.
    program = os.environ.get("ACTIONLET_PROGRAM", "actionlet")
    rows = []
    for arguments, description in suggestions:
        quoted_arguments = shlex.join(Path(argument).as_posix() for argument in arguments)
        rows.append((f"{program} {quoted_arguments}", f"# {description}"))
    print_table(rows, "  ")
