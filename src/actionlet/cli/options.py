"""The arguments and options that several commands share, and their conversion to library objects."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from actionlet.cli.output import print_diagnostic
from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.errors import InputError
from actionlet.io.options import ReadFlags, ReadOptions

if TYPE_CHECKING:
    from actionlet.attributes.table import AttributeTable
    from actionlet.core import Clip
    from actionlet.datasets.dataset import Dataset
    from actionlet.estimator.base import ClipClassifier

# The largest seed that scikit-learn accepts as `random_state`.
_MAX_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """The options that select and configure the estimator. Each field is a command-line flag.

    Parameters
    ----------
    method
        The recognition method: auto (the default), actionlet, fourier-svm or daal.
    use
        The input modalities: skeleton, depth, or skeleton,depth. By default, those that all clips have.
    seed
        The seed of all random number generators. By default, 0.
    background
        The label of the background class, whose clips contain no action.
    ignore_sides
        Treat an action and its mirror image as the same class (auto).
    attributes
        A table of each class's attributes (auto and daal). The DAAL paper's three data sets have built-in tables.
    graph
        A file with the graph of related attributes (daal).
    preset
        The network preset: compact or paper (daal).
    device
        The torch device (daal). By default, a GPU if one is available.
    """

    method: str | None = None
    use: str | None = None
    seed: int | None = None
    background: str | None = None
    ignore_sides: bool = False
    attributes: Path | None = None
    graph: Path | None = None
    preset: str | None = None
    device: str | None = None

    def build_estimator(self) -> ClipClassifier:
        """Create an unfitted estimator, or raise InputError if the method does not support an option."""
        from actionlet.methods.registry import get_method_class

        estimator = get_method_class("auto" if self.method is None else self.method.lower())()
        return estimator.set_params(**self.get_parameters(estimator))

    def get_parameters(self, estimator: ClipClassifier) -> dict[str, Any]:
        """Convert the options that were given to estimator parameters.

        Parameters
        ----------
        estimator
            The estimator that must support the options.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        if self.seed is not None and not 0 <= self.seed <= _MAX_SEED:
            raise InputError(f"--seed must be from 0 to {_MAX_SEED}, got {self.seed}.")
        parameters = {}
        for flag, parameter_name, value in (
            ("--use", "use", self.use),
            ("--seed", "random_state", self.seed),
            ("--ignore-sides", "sides_matter", False if self.ignore_sides else None),
            ("--background", "background", self.background),
            ("--attributes", "attributes", self.attributes),
            ("--preset", "preset", self.preset),
            ("--device", "device", self.device),
        ):
            if value is None:
                continue
            if parameter_name not in estimator.get_params():
                raise InputError(f"--method {estimator.method} does not support {flag}.")
            parameters[parameter_name] = value
        if self.graph and not (self.attributes and estimator.method == "daal"):
            raise InputError("--graph requires --attributes and --method daal.")
        return parameters

    def load_attribute_table(self, dataset: Dataset, use_published_table: bool) -> AttributeTable | None:
        """Load the attribute table that --attributes names, or else the data set's published one.

        Parameters
        ----------
        dataset
            The data set whose classes the table describes.
        use_published_table
            If True and --attributes is absent, load the built-in table for `dataset.name`.

        Returns
        -------
        AttributeTable or None
            None if neither table applies.
        """
        from actionlet.attributes.reader import load_attributes, load_published_table

        if self.attributes:
            return load_attributes(self.attributes, self.graph, classes=set(dataset.labels))
        return load_published_table(dataset.name) if use_published_table else None


DatasetArgument = Annotated[
    Path,
    Parameter(
        name="DATA", help="A benchmark's directory, a directory with a subdirectory per class, or a manifest."
    ),
]
ModelArgument = Annotated[Path, Parameter(name="MODEL", help="A model file from the train command.")]
# The two --out options have no help text here, because each command's docstring documents its own output file.
OutputPathOption = Annotated[Path | None, Parameter(name="--out", alias="-o")]
RequiredOutputPathOption = Annotated[Path, Parameter(name="--out", alias="-o")]
CsvOption = Annotated[bool, Parameter(name="--csv", help="Print CSV instead of a table.")]
JsonOption = Annotated[bool, Parameter(name="--json", help="Print only JSON, one object per line.")]
SkipBadOption = Annotated[bool, Parameter(help="Skip unreadable files with a warning, instead of failing.")]
# `allow_leading_hyphen` lets the parser accept values such as the -y of `--up -y`.
ReaderOptionGroup = Annotated[
    ReadFlags, Parameter(name="*", group="Reader options", allow_leading_hyphen=True)
]
MethodOptionGroup = Annotated[MethodOptions, Parameter(name="*", group="Method options")]
DEFAULT_READ_FLAGS = ReadFlags()
DEFAULT_METHOD_OPTIONS = MethodOptions()


def build_read_options(read_flags: ReadFlags, model: ClipClassifier | None = None) -> ReadOptions:
    """Combine `read_flags` with the file conventions, such as the length unit and up axis, of a model's training data.

    Parameters
    ----------
    read_flags
        The reader options from the command line.
    model
        A fitted model, whose stored file conventions are the defaults for the options that `read_flags` leaves unset.

    Returns
    -------
    ReadOptions
        The options to pass to a reader.
    """
    return ReadOptions.from_flags(model, **asdict(read_flags))


def load_training_dataset(
    dataset_path: Path, read_options: ReadOptions, skip_bad: bool, estimator: ClipClassifier
) -> Dataset:
    """Load a data set, and print its warnings.

    Parameters
    ----------
    dataset_path
        A data set's directory or manifest.
    read_options
        The options to pass to the readers.
    skip_bad
        If True, skip unreadable files instead of raising InputError.
    estimator
        The estimator that will be trained.

    Returns
    -------
    Dataset
        The clips that have the modalities that the estimator requires.
    """
    from actionlet.datasets.loading import read_dataset
    from actionlet.estimator.base import get_required_modalities

    dataset = read_dataset(dataset_path, read_options, skip_bad)
    dataset = dataset.using(get_required_modalities(estimator))
    # A note may name a Python argument, such as `fps`, where a command-line user needs the flag, such as --fps.
    # `print_diagnostic` converts such names, but an HTML report reads `dataset.notes` directly, so the notes are
    # converted here.
    dataset = replace(dataset, notes=tuple(map(convert_arguments_to_flags, dataset.notes)))
    for note in dataset.notes:
        print_diagnostic(note)
    return dataset


def load_dataset_and_estimator(
    dataset_path: Path,
    read_flags: ReadFlags,
    skip_bad: bool,
    method_options: MethodOptions,
    use_published_table: bool = False,
) -> tuple[Dataset, ClipClassifier]:
    """Load a data set, print its warnings, and create the estimator for it.

    Parameters
    ----------
    dataset_path
        A data set's directory or manifest.
    read_flags
        The reader options from the command line.
    skip_bad
        If True, skip unreadable files instead of raising InputError.
    method_options
        The estimator's options from the command line.
    use_published_table
        If True and --attributes is absent, use the data set's built-in attribute table. --method daal implies True.

    Returns
    -------
    dataset : Dataset
        The clips that have the modalities that the estimator requires.
    estimator : ClipClassifier
        The unfitted estimator.
    """
    from actionlet.methods.daal.presets import PAPER_PRESETS

    estimator = method_options.build_estimator()
    dataset = load_training_dataset(dataset_path, build_read_options(read_flags), skip_bad, estimator)
    if "attributes" in estimator.get_params():
        attribute_table = method_options.load_attribute_table(
            dataset, use_published_table or estimator.method == "daal"
        )
        estimator.set_params(attributes=attribute_table)
    if method_options.preset == "paper":
        estimator.set_params(preset=PAPER_PRESETS.get(dataset.name, "paper"))
    return dataset, estimator


def parse_comma_list(text: str | None) -> list[str]:
    """Split a comma-separated flag value.

    Parameters
    ----------
    text
        A value such as "1,3,5", or None for an absent flag.

    Returns
    -------
    list of str
        The non-empty items, without surrounding whitespace.
    """
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def slice_recording(recording: Clip, start: float | None, end: float | None) -> Clip:
    """Apply --start and --end to a recording.

    Parameters
    ----------
    recording
        The recording to slice.
    start, end
        The segment's bounds, in seconds. None means the start or the end of the recording.

    Returns
    -------
    Clip
        The segment, or `recording` itself if both bounds are None.
    """
    if start is None and end is None:
        return recording
    if start is not None and end is not None and end < start:
        raise InputError(f"--end must not precede --start, got --start {start:g} and --end {end:g}.")
    if start is not None and start > recording.times[-1]:
        raise InputError(
            f"{recording.name}: --start must be at most {recording.times[-1]:g} s, got {start:g}."
        )
    return recording.during(start or 0.0, recording.times[-1] if end is None else end)
