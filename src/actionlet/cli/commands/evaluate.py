"""The evaluate command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from actionlet.cli.cluster import SchedulerOption, use_cluster
from actionlet.cli.options import (
    DEFAULT_METHOD_OPTIONS,
    DEFAULT_READ_FLAGS,
    DatasetArgument,
    JsonOption,
    MethodOptionGroup,
    ReaderOptionGroup,
    SkipBadOption,
    load_dataset_and_estimator,
    parse_comma_list,
)
from actionlet.cli.output import (
    format_count,
    get_warnings,
    print_diagnostic,
    print_json,
    print_line,
    print_table,
)
from actionlet.cli.output_paths import check_csv_output_path, check_html_output_path
from actionlet.core.errors import format_list

if TYPE_CHECKING:
    from actionlet.evaluation.results import Evaluation

# `print_scores` lists at most this many confusions (pairs of a true class and a wrongly predicted class), so that its
# output fits on one screen. --json and --report have no limit.
_MAX_CONFUSION_ROW_COUNT = 5
# The columns of the --predictions file.
_PREDICTION_COLUMNS = ("clip", "subject", "split", "true", "predicted", "probability", "correct")


def run_evaluate(
    dataset_path: DatasetArgument,
    /,
    *,
    protocol: str | None = None,
    train_subjects: str | None = None,
    hold_out: str | None = None,
    fold_count: Annotated[int | None, Parameter(name="--folds")] = None,
    split_count: Annotated[int | None, Parameter(name="--splits")] = None,
    report_path: Annotated[Path | None, Parameter(name="--report")] = None,
    predictions_path: Annotated[Path | None, Parameter(name="--predictions")] = None,
    should_score_spotting: Annotated[bool, Parameter(name="--spot")] = False,
    overlap: float = 0.5,
    method_options: MethodOptionGroup = DEFAULT_METHOD_OPTIONS,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    skip_bad: SkipBadOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evaluate a method on held-out subjects.

    Parameters
    ----------
    protocol
        The evaluation protocol: odd-even, first-half, all-halves, leave-one-subject-out, k-fold, train-test, or NTU's
        cross-subject, cross-view and cross-setup. By default, a benchmark's standard protocol, or else k-fold
        grouped by subject.
    train_subjects
        Train on these subjects, such as 1,3,5, and test on the others.
    hold_out
        The manifest column to split by instead of the subject, such as site.
    fold_count
        The number of folds of the k-fold protocol, 5 by default.
    split_count
        The number of splits to sample from the all-halves protocol.
    report_path
        Also write an HTML report with the scores, the clips and the actionlets to this .html file.
    predictions_path
        Also write the predictions to this .csv file, one row per test clip.
    should_score_spotting
        Also evaluate event spotting, on whole recordings and as a live feed.
    overlap
        The minimum temporal intersection over union (IoU) at which a detected event matches a true one.
    """
    from actionlet.datasets.splits import make_splits
    from actionlet.evaluation.cross_validation import evaluate
    from actionlet.spotting.evaluation import check_overlap, spot_test_clips

    check_overlap(overlap)
    check_html_output_path(report_path)
    check_csv_output_path(predictions_path, _PREDICTION_COLUMNS)
    with use_cluster(scheduler, dataset_path) as dataset_path:
        dataset, estimator = load_dataset_and_estimator(dataset_path, read_flags, skip_bad, method_options)
        splits = make_splits(
            dataset,
            protocol,
            parse_comma_list(train_subjects),
            hold_out=hold_out,
            folds=fold_count,
            splits=split_count,
            seed=method_options.seed or 0,
        )
        evaluation = evaluate(estimator, dataset, splits)
    _print_split_warnings(evaluation)
    if predictions_path:
        _write_predictions(evaluation, predictions_path)
    spotting_results = None
    spotting_scores = None
    if should_score_spotting:
        spotting_results = spot_test_clips(estimator, dataset, splits, method_options.seed or 0)
        spotting_scores = spotting_results.compute_scores(overlap)
    if report_path:
        from actionlet.report.pages import write_report

        write_report(evaluation, report_path, spotted=spotting_results, overlap=overlap, notes=get_warnings())
    if as_json:
        summary_fields = evaluation.summary()
        if spotting_scores:
            summary_fields["spotting"] = spotting_scores
        print_json(method=estimator.method, **summary_fields)
        return
    print_scores(evaluation)
    if spotting_scores:
        _print_spotting_scores(spotting_scores)


def print_scores(evaluation: Evaluation) -> None:
    """Print the protocol, the accuracy, the scores per class and the most frequent confusions.

    Parameters
    ----------
    evaluation
        The result of `actionlet.evaluate`.
    """
    summary_fields = evaluation.summary()
    print_line(f"{evaluation.data.name}, {evaluation.splits.protocol}: {evaluation.splits.description}")
    training_size_text = format_count(summary_fields["n_train"], "training clip")
    test_size_text = format_count(summary_fields["n_test"], "test clip")
    split_size_text = f"{training_size_text} and {test_size_text}"
    if summary_fields["splits"] != 1:
        split_size_text += f" in the first of {summary_fields['splits']} splits"
    print_line(split_size_text)
    interval_text = "too few test subjects for a confidence interval"
    if summary_fields["interval"]:
        lower_bound, upper_bound = summary_fields["interval"]
        interval_text = f"95% confidence interval {lower_bound:.1%} to {upper_bound:.1%}"
    print_line(f"Accuracy {evaluation.accuracy:.1%} ({interval_text})")
    for metric_name, score in evaluation.side_scores.items():
        if metric_name == "attribute_map":
            print_line(f"Attribute mAP {score:.3f}")
        else:
            print_line(f"  {metric_name.replace('_', ' ')} {score:.1%}")

    print_line()
    class_rows = [
        (
            class_score.label,
            f"{class_score.recall:.0%}",
            f"{class_score.precision:.0%}",
            f"{class_score.f1:.0%}",
            class_score.clips,
        )
        for class_score in evaluation.by_class
    ]
    print_table([("class", "recall", "precision", "F1", "support"), *class_rows])
    if "held_out" in summary_fields:
        print_line()
        group_rows = [
            (group_name, f"{accuracy:.0%}") for group_name, accuracy in summary_fields["held_out"].items()
        ]
        print_table([(evaluation.splits.column, "accuracy"), *group_rows])
    if evaluation.confusions:
        print_line("\nMost frequent confusions")
        confusion_rows = [
            (error_count, f"{true_label} predicted as {predicted_label}")
            for true_label, predicted_label, error_count in evaluation.confusions[:_MAX_CONFUSION_ROW_COUNT]
        ]
        print_table(confusion_rows, "  ")


def _print_split_warnings(evaluation: Evaluation) -> None:
    """Warn if a split trains on no clip of a class."""
    if evaluation.untrained_classes:
        print_diagnostic(
            f"Some splits have no training clip of {format_list(evaluation.untrained_classes)}. "
            "The test clips of those classes count as errors."
        )


def _write_predictions(evaluation: Evaluation, path: Path) -> None:
    """Write a CSV file with `_PREDICTION_COLUMNS` and one row per test clip of each split."""
    from actionlet.core.atomic import write_atomically
    from actionlet.io.tables.csv_writer import format_csv

    dataset = evaluation.data
    rows = []
    for split_number, split in enumerate(evaluation.outcomes, 1):
        predictions = zip(split.rows, split.predicted.tolist(), split.probability.tolist(), strict=True)
        for clip_index, predicted_label, probability in predictions:
            clip_name = dataset.clips[clip_index].name
            subject = "" if dataset.subjects is None else str(dataset.subjects[clip_index])
            true_label = dataset.labels[clip_index].item()
            is_correct = true_label == predicted_label
            rows.append(
                (
                    clip_name,
                    subject,
                    split_number,
                    true_label,
                    predicted_label,
                    round(probability, 4),
                    is_correct,
                )
            )
    write_atomically(path, format_csv([_PREDICTION_COLUMNS, *rows]).encode("utf-8-sig"))


def _print_spotting_scores(spotting_scores: dict[str, Any]) -> None:
    """Print three tables from `spotting_scores`, the result of evaluating event detection.

    They show the scores on whole recordings and on a live feed, the live feed's missed events and false alarms at each
    value of --threshold, and the numbers of true and detected events per class.
    """
    source_description = (
        "the test clips, concatenated with synthetic pauses"
        if spotting_scores["joined"]
        else "the test recordings"
    )
    print_line(f"\nEvents in {source_description}, at an IoU of {spotting_scores['overlap']:g}")
    score_header = (
        "",
        "F1",
        "mAP",
        "count accuracy",
        "frame accuracy",
        "false alarms per minute",
        "median latency",
    )
    score_rows = [(mode, *_format_spotting_scores(spotting_scores[mode])) for mode in ("recorded", "live")]
    print_table([score_header, *score_rows], "  ")

    print_line()
    threshold_rows = [
        (row["threshold"], row["missed"], row["false_alarms"])
        for row in spotting_scores["live"]["thresholds"]
    ]
    print_table([("--threshold", "missed events (live)", "false alarms (live)"), *threshold_rows], "  ")

    class_rows = [
        (label, event_counts["true"], event_counts["found"])
        for label, event_counts in spotting_scores["recorded"]["counts"].items()
    ]
    if class_rows:
        print_line()
        print_table([("class", "true events", "detected events"), *class_rows], "  ")


def _format_spotting_scores(mode_scores: dict[str, Any]) -> list[str]:
    """Return the table cells for the scores of one spotting mode, "recorded" or "live"."""
    return [
        *("" if mode_scores[name] is None else f"{mode_scores[name]:.2f}" for name in ("f1", "map")),
        f"{mode_scores['exact_counts']:.0%}",
        f"{mode_scores['frame_accuracy']:.0%}",
        f"{mode_scores['false_alarms_per_minute']:.2f}",
        "" if mode_scores["delay"] is None else f"{mode_scores['delay']:.2f} s",
    ]
