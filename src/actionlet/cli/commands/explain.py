"""The explain command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from actionlet.cli.options import (
    DEFAULT_READ_FLAGS,
    JsonOption,
    ModelArgument,
    OutputPathOption,
    ReaderOptionGroup,
    slice_recording,
)
from actionlet.cli.output import get_warnings, print_json, print_line, print_table
from actionlet.cli.output_paths import check_html_output_path

if TYPE_CHECKING:
    from actionlet.explanation.result import Explanation

# The limit on the rows of each section, so that the summary fits on one screen. --json has no limit.
_MAX_SECTION_ROW_COUNT = 5
# The text output lists this many time windows of the clip: those that contribute most to the prediction.
_TIME_WINDOW_ROW_COUNT = 3


def run_explain(
    model_path: ModelArgument,
    clip_path: Annotated[Path, Parameter(name="CLIP")],
    /,
    *,
    output_path: OutputPathOption = None,
    start: float | None = None,
    end: float | None = None,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    as_json: JsonOption = False,
) -> None:
    """Attribute the prediction for a clip to body parts and time windows.

    Parameters
    ----------
    clip_path
        A recording of one action.
    output_path
        Also write an HTML page that plays the clip to this .html file.
    start
        The start of the segment to explain, in seconds.
    end
        The end of the segment to explain, in seconds.
    """
    from actionlet.explanation.ablation import explain
    from actionlet.io.registry import load_clip
    from actionlet.serialization.container import load_model

    check_html_output_path(output_path)
    model = load_model(model_path)
    clip = slice_recording(load_clip(clip_path, model=model, **asdict(read_flags)), start, end)
    explanation = explain(model, clip)
    if output_path:
        from actionlet.report.pages import write_explanation

        write_explanation(explanation, model, clip, output_path, notes=get_warnings())
    if as_json:
        _print_explanation_json(explanation, clip_path)
    else:
        _print_explanation_text(explanation)


def _format_sentence(explanation: Explanation) -> str:
    """Return `explanation.sentence`, with advice to use --start and --end if `explanation.is_too_long` is True."""
    if explanation.is_too_long:
        return f"{explanation.sentence} Select a segment with --start and --end, or run the spot command."
    return explanation.sentence


def _print_explanation_json(explanation: Explanation, clip_path: Path) -> None:
    """Print `explanation` as one JSON object."""
    print_json(
        path=str(clip_path),
        **asdict(explanation.prediction),
        runner_up=explanation.runner_up,
        runner_up_probability=explanation.runner_up_probability,
        joints=explanation.joints,
        attributes=explanation.attributes,
        parts=explanation.parts,
        sentence=_format_sentence(explanation),
        actionlets=[
            {"joints": joint_names, "weight": weight} for joint_names, weight in explanation.actionlets
        ],
        moments=[
            time_window._asdict() | {"share": fraction}
            for time_window, fraction in zip(explanation.moments, explanation.moment_shares, strict=True)
        ],
        nearest=[example._asdict() for example in explanation.nearest],
    )


def _print_explanation_text(explanation: Explanation) -> None:
    """Print the summary sentence, the confidence and the strongest evidence of `explanation`."""
    from actionlet.explanation.body_parts import normalize_positive_weights, sort_by_weight

    print_line(_format_sentence(explanation))
    if explanation.is_too_long:
        return
    prediction = explanation.prediction
    if prediction.known:
        confidence_line = f"Confidence in {prediction.label}: {prediction.probability:.0%}."
        if explanation.runner_up is not None:
            confidence_line += (
                f" Runner-up: {explanation.runner_up}, {explanation.runner_up_probability:.1%}."
            )
        print_line(confidence_line)

    body_part_fractions = normalize_positive_weights(explanation.parts)
    body_part_rows = [(f"{fraction:.0%}", body_part) for body_part, fraction in body_part_fractions]
    _print_section("Body parts, by fraction of the evidence", body_part_rows)

    interval_texts = [
        f"{time_window.start:.2f} to {time_window.end:.2f} s" for time_window in explanation.moments
    ]
    interval_fractions = sort_by_weight(zip(interval_texts, explanation.moment_shares, strict=True))
    interval_rows = [(f"{fraction:.0%}", interval_text) for interval_text, fraction in interval_fractions]
    _print_section("Time windows", interval_rows[:_TIME_WINDOW_ROW_COUNT])

    _print_section(
        "Nearest training clips", [(str(example.label), example.name) for example in explanation.nearest]
    )
    if explanation.attributes:
        _print_section("Detected attributes", [(", ".join(explanation.attributes), "")])


def _print_section(title: str, rows: list[tuple[str, str]]) -> None:
    """Print `title` and at most `_MAX_SECTION_ROW_COUNT` of `rows` as an indented table, unless `rows` is empty."""
    if rows:
        print_line(f"\n{title}")
        print_table(rows[:_MAX_SECTION_ROW_COUNT], "  ")
