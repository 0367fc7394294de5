"""The zero-shot command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from actionlet.cli.options import (
    DEFAULT_METHOD_OPTIONS,
    DEFAULT_READ_FLAGS,
    DatasetArgument,
    JsonOption,
    MethodOptionGroup,
    ReaderOptionGroup,
    SkipBadOption,
    load_dataset_and_estimator,
)
from actionlet.cli.output import print_diagnostic, print_json, print_line, print_table
from actionlet.core.errors import InputError

if TYPE_CHECKING:
    from actionlet.evaluation.unseen_classes import ZeroShot

# The default of --pairs for --method daal, whose neural networks take minutes to retrain for each pair.
_DEFAULT_DAAL_PAIR_COUNT = 20
# The number of least accurate pairs that the summary lists. --json lists all pairs.
_MAX_PAIR_ROW_COUNT = 5


def run_zero_shot(
    dataset_path: DatasetArgument,
    /,
    *,
    pair_count: Annotated[int | None, Parameter(name="--pairs")] = None,
    method_options: MethodOptionGroup = DEFAULT_METHOD_OPTIONS,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    skip_bad: SkipBadOption = False,
    as_json: JsonOption = False,
) -> None:
    """Evaluate the recognition of held-out pairs of classes from their attributes.

    Parameters
    ----------
    pair_count
        The number of class pairs to sample, using --seed. By default, all valid pairs, or 20 for daal.
    """
    from actionlet.estimator.attribute_classifier import DescribedClassifier
    from actionlet.evaluation.unseen_classes import zero_shot
    from actionlet.methods.daal.estimator import DAAL

    dataset, estimator = load_dataset_and_estimator(
        dataset_path, read_flags, skip_bad, method_options, use_published_table=True
    )
    if not isinstance(estimator, DescribedClassifier):
        raise InputError(f"--method {estimator.method} does not learn attributes. Use auto or daal.")
    attribute_table = method_options.load_attribute_table(dataset, use_published_table=True)
    if attribute_table is None:
        raise InputError(f"{dataset_path}: has no built-in attribute table. Pass one with --attributes.")
    for warning_message in attribute_table.remarks(set(dataset.labels)):
        print_diagnostic(warning_message)
    if isinstance(estimator, DAAL):
        estimator.set_params(preset=estimator.for_zero_shot())
        if pair_count is None:
            pair_count = _DEFAULT_DAAL_PAIR_COUNT
    zero_shot_result = zero_shot(
        estimator,
        dataset,
        attribute_table,
        pairs=pair_count,
        together=not isinstance(estimator, DAAL),
        seed=method_options.seed or 0,
    )
    if as_json:
        accuracy_by_pair = {" / ".join(pair.classes): pair.accuracy for pair in zero_shot_result.pairs}
        print_json(method=estimator.method, **zero_shot_result.summary(), by_pair=accuracy_by_pair)
    else:
        _print_zero_shot_scores(zero_shot_result, dataset.name)


def _print_zero_shot_scores(zero_shot_result: ZeroShot, dataset_name: str) -> None:
    """Print the mean scores of `zero_shot_result` and its least accurate class pairs."""
    mean_scores = zero_shot_result.summary()
    print_line(
        f"{dataset_name}: {mean_scores['pairs']} of {mean_scores['valid_pairs']} valid class pairs held out"
    )
    print_line(f"Accuracy {mean_scores['accuracy']:.1%} within a pair (chance level 50%)")
    print_line(f"Attribute mAP {mean_scores['attribute_map']:.3f} on held-out classes")
    if "harmonic_mean" in mean_scores:
        print_line(
            f"Accuracy among all classes, on held-out subjects: trained classes {mean_scores['old_accuracy']:.1%}, "
            f"held-out classes {mean_scores['new_accuracy']:.1%}, harmonic mean {mean_scores['harmonic_mean']:.1%}"
        )
    print_line("\nLeast accurate pairs")
    sorted_pairs = sorted(zero_shot_result.pairs, key=lambda pair: pair.accuracy)
    rows = [(f"{pair.accuracy:.0%}", " / ".join(pair.classes)) for pair in sorted_pairs[:_MAX_PAIR_ROW_COUNT]]
    print_table(rows, "  ")
