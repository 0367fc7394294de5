"""The train command."""

import time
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
    MethodOptions,
    ReaderOptionGroup,
    RequiredOutputPathOption,
    SkipBadOption,
    build_read_options,
    load_dataset_and_estimator,
    load_training_dataset,
    parse_comma_list,
)
from actionlet.cli.output import format_count, print_json, print_line
from actionlet.cli.output_paths import check_model_output_path
from actionlet.core.errors import InputError, format_list

if TYPE_CHECKING:
    from actionlet.datasets.dataset import Dataset
    from actionlet.estimator.base import ClipClassifier

# The limit on the class labels that the summary lists. --json lists all of them.
_MAX_LISTED_CLASS_COUNT = 60


def run_train(
    dataset_path: DatasetArgument,
    /,
    *,
    output_path: RequiredOutputPathOption,
    base_model_path: Annotated[Path | None, Parameter(name="--from")] = None,
    subjects: str | None = None,
    method_options: MethodOptionGroup = DEFAULT_METHOD_OPTIONS,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
    skip_bad: SkipBadOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model on a data set and save it.

    Parameters
    ----------
    output_path
        The model file to write.
    base_model_path
        A model to train again, on its stored clips and DATA. Its method and settings are kept.
    subjects
        Train on these subjects only, such as 1,3,5.
    """
    from actionlet.serialization.container import save_model

    start_time = time.perf_counter()
    check_model_output_path(output_path)
    with use_cluster(scheduler, dataset_path) as dataset_path:
        if base_model_path is None:
            dataset, model = load_dataset_and_estimator(
                dataset_path, read_flags, skip_bad, method_options, use_published_table=True
            )
            dataset = _select_subjects(dataset, subjects)
            model.fit(dataset.clips, dataset.labels, groups=dataset.subjects)
        else:
            from actionlet.extension.training import extend_model

            base_model, parameters = _load_base_model(base_model_path, method_options)
            read_options = build_read_options(read_flags, base_model)
            dataset = _select_subjects(
                load_training_dataset(dataset_path, read_options, skip_bad, base_model), subjects
            )
            if method_options.attributes:
                parameters["attributes"] = method_options.load_attribute_table(
                    dataset, use_published_table=False
                )
            model = extend_model(base_model, dataset.clips, dataset.labels, dataset.subjects, **parameters)
            if output_path.exists() and output_path.samefile(base_model_path):
                _check_lossless_overwrite(base_model, model, output_path)
    clip_summary = model.model_.training_set.clip_summary
    clip_count = (clip_summary and clip_summary.clip_count) or len(dataset)
    save_model(model.fit_spotter(), output_path)
    elapsed_seconds = time.perf_counter() - start_time
    if as_json:
        print_json(
            model=str(output_path),
            method=model.method,
            clips=clip_count,
            classes=model.classes_,
            seconds=elapsed_seconds,
        )
    else:
        _print_training_summary(model, clip_count, elapsed_seconds, output_path)


def _select_subjects(dataset: Dataset, subjects: str | None) -> Dataset:
    """Apply --subjects to `dataset`."""
    return dataset if subjects is None else dataset.take(dataset.of_subjects(parse_comma_list(subjects)))


def _load_base_model(
    model_path: Path, method_options: MethodOptions
) -> tuple[ClipClassifier, dict[str, Any]]:
    """Load the model of --from, and return it with the parameters that `method_options` changes."""
    from actionlet.core.modalities import parse_modalities
    from actionlet.extension.training import check_extendable
    from actionlet.serialization.container import load_model

    model = load_model(model_path)
    try:
        check_extendable(model)
    except InputError as error:
        raise InputError(f"{model_path}: {error}") from None
    parameters = method_options.get_parameters(model)
    use = parameters.pop("use", None)
    preset = parameters.pop("preset", None)
    for flag, value, is_unchanged in (
        ("--method", method_options.method, str(method_options.method).lower() == model.method),
        ("--use", use, parse_modalities(use) == model.sources_),
        ("--preset", preset, preset == model.get_params().get("preset")),
    ):
        if value is not None and not is_unchanged:
            raise InputError(
                f"{model_path}: was not trained with {flag} {value}, and --from cannot change that. Remove {flag}."
            )
    return model, parameters


def _check_lossless_overwrite(base_model: ClipClassifier, model: ClipClassifier, path: Path) -> None:
    """Raise InputError if replacing `base_model` at `path` with `model` would lose what only `base_model` has."""
    from actionlet.extension.training import describe_omitted_clips

    if loss := describe_omitted_clips(base_model):
        reason = f"it {loss}"
    elif model.inputs_ != base_model.inputs_:
        reason = "the new model lacks some of its joints, axes or modalities"
    else:
        return
    raise InputError(f"{path}: is not overwritten, because {reason}. Choose another --out.")


def _print_training_summary(
    model: ClipClassifier, clip_count: int, elapsed_seconds: float, model_path: Path
) -> None:
    """Print the size of the training set, and the modalities and classes of `model`."""
    from actionlet.core.person_pairs import is_pair_skeleton

    print_line(
        f"Trained on {format_count(clip_count, 'clip')} of {format_count(len(model.classes_), 'class')} "
        f"({' and '.join(model.sources_)}) in {elapsed_seconds:.1f} s. Saved {model_path}."
    )
    print_line(f"Classes: {format_list(model.classes_, limit=_MAX_LISTED_CLASS_COUNT)}.")
    background_index = model.model_.training_set.background_index
    if background_index is not None:
        print_line(f"Background class: {model.classes_[background_index]}.")
    if is_pair_skeleton(model.inputs_.skeleton):
        print_line("The clips contain two-person interactions, so the model uses both skeletons.")
