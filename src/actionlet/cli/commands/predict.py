"""The predict command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from actionlet.cli.options import (
    DEFAULT_READ_FLAGS,
    CsvOption,
    JsonOption,
    ModelArgument,
    ReaderOptionGroup,
    SkipBadOption,
    build_read_options,
)
from actionlet.cli.output import print_csv_row, print_diagnostic, print_json, print_table
from actionlet.core.errors import InputError


def run_predict(
    model_path: ModelArgument,
    /,
    *paths: Path,
    should_list_attributes: Annotated[bool, Parameter(name="--attributes")] = False,
    as_csv: CsvOption = False,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    skip_bad: SkipBadOption = False,
    as_json: JsonOption = False,
) -> None:
    """Classify the action in each clip.

    Parameters
    ----------
    paths
        Recordings, directories of recordings, or data sets.
    should_list_attributes
        Also list the attributes detected in each clip.
    """
    from actionlet.core.person_pairs import is_pair_skeleton
    from actionlet.datasets.loading import load_clips
    from actionlet.estimator.attribute_classifier import DescribedClassifier
    from actionlet.serialization.container import load_model

    if not paths:
        raise InputError("PATHS is missing. Pass at least one recording after MODEL.")
    model = load_model(model_path)
    dataset = load_clips(paths, build_read_options(read_flags, model), skip_bad)
    for note in dataset.notes:
        print_diagnostic(note)
    # A clip's "person" assumption records which of several people the reader selected. A two-person model classifies
    # both people together, so that assumption is printed only for a single-person model.
    if not is_pair_skeleton(model.inputs_.skeleton):
        for clip in dataset.clips:
            if person_assumption := clip.get_assumption("person"):
                print_diagnostic(f"{clip.name}: {person_assumption.description}")
    prediction_records = [
        {"path": clip.name} | asdict(prediction)
        for clip, prediction in zip(dataset.clips, model.recognize(dataset.clips), strict=True)
    ]
    if should_list_attributes:
        if not isinstance(model, DescribedClassifier):
            raise InputError(
                f"{model_path}: the method {model.method} does not learn attributes. Omit --attributes."
            )
        for record, attribute_scores in zip(
            prediction_records, model.seen_attributes(dataset.clips), strict=True
        ):
            record["attributes"] = attribute_scores
    if as_json:
        for record in prediction_records:
            print_json(**record)
    elif as_csv:
        _print_csv_records(prediction_records)
    else:
        print_table(_format_table_row(record) for record in prediction_records)


def _print_csv_records(prediction_records: list[dict[str, Any]]) -> None:
    """Print `prediction_records` as CSV. The attributes cell lists the attribute names, without their scores."""
    print_csv_row(list(prediction_records[0]))
    for record in prediction_records:
        print_csv_row(["; ".join(value) if isinstance(value, dict) else value for value in record.values()])


def _format_table_row(record: dict[str, Any]) -> tuple[str, str, str, str]:
    """Return the path, the label, the confidence and the attributes of one prediction.

    If `record["known"]` is False, the clip is unlike every trained class or belongs to the background (no action)
    class. Its label cell is then "unknown", and its confidence cell names the nearest class.
    """
    attribute_names = ", ".join(record.get("attributes", ()))
    if record["known"]:
        return record["path"], record["label"], f"{record['probability']:.0%}", attribute_names
    return record["path"], "unknown", f"(nearest class: {record['label']})", attribute_names
