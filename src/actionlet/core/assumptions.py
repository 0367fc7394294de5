"""The conventions under which a file was read, such as its units and up axis, with the evidence for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from actionlet.core.errors import InputError
from actionlet.core.record import Record

# The conventions that a file may leave unspecified. Each string is also the name of the option of `ReadOptions` with
# which the user sets that convention.
AssumptionKind = Literal[
    "fps",
    "skeleton",
    "channels",
    "units",
    "up",
    "handedness",
    "image_size",
    "person",
    "depth_unit",
    "camera",
    "track",
]
# The origins of an assumption, in order of precedence: a reader option ("flag"), the file's metadata ("file"), the
# known behaviour of the program that wrote the file ("producer"), the model's training files ("model"), the other files
# of the data set ("data set"), inference from the poses ("body"), and a fallback value ("default").
AssumptionSource = Literal["flag", "file", "producer", "model", "data set", "body", "default"]
# The fraction of the files with the same `Clip.file_kind` that must agree on a value, such as the up axis, for that
# value to become the consensus for all of those files.
MIN_AGREEMENT_FRACTION = 0.8


class Assumption(Record, frozen=True):
    """The value assumed for one convention of a file: a property, such as its up axis, that it may not specify.

    Attributes
    ----------
    kind
        The convention.
    value
        The value, as text that the reader option named `kind` accepts.
    source
        The origin of `value`.
    evidence
        A clause that tells the user why `value` was assumed.
    is_binding
        Controls how `value` is inherited by another file with the same `Clip.file_kind`. If True, that file is read
        with `value` even if its own poses contradict `value`. If False, such poses override `value`.
    estimate
        The measurement from which `value` was obtained by rounding, such as 1.82 for the aspect ratio "16:9". None if
        there is no such measurement.
    """

    kind: AssumptionKind
    value: str
    source: AssumptionSource
    evidence: str = ""
    is_binding: bool = False
    estimate: float | None = None

    @property
    def description(self) -> str:
        """A message for the user: `evidence`, then the name of the reader option (`kind`) that overrides `value`."""
        return f"{self.evidence} (`{self.kind}` overrides this)"


# Maps a `Clip.file_kind` to the assumptions under which files of that kind are read.
Conventions = Mapping[str, tuple[Assumption, ...]]


class AmbiguousConventionError(InputError):
    """A convention, such as the up axis, cannot be inferred from one file.

    The file may become readable with the value on which the other files with the same `file_kind` agree.

    Attributes
    ----------
    file_kind
        The `Clip.file_kind` of the file.
    assumptions
        The assumptions that were made before the error.
    ambiguous_kind
        The convention that could not be inferred.
    """

    file_kind: str
    assumptions: tuple[Assumption, ...]
    ambiguous_kind: AssumptionKind


def find_consensus_conventions(
    file_assumptions: Iterable[tuple[str, tuple[Assumption, ...]]],
) -> dict[str, tuple[Assumption, ...]]:
    """Find the conventions, such as the up axis, on which the files with the same `Clip.file_kind` agree.

    Each assumption of a file is one vote. Assumptions with source "file" are not counted, because a file's metadata
    applies to that file only. Assumptions of kind "person" or "image_size" are not counted, because they may differ
    between files. The most common frame rate ("fps") is omitted from the result if it is only the fallback value
    (source "default").

    Parameters
    ----------
    file_assumptions
        The `file_kind` and the assumptions of each file.

    Returns
    -------
    dict
        For each file kind, the values with at least `MIN_AGREEMENT_FRACTION` of the votes, with source "data set".
    """
    votes_by_kind: dict[tuple[str, AssumptionKind], list[Assumption]] = defaultdict(list)
    for file_kind, assumptions in file_assumptions:
        for assumption in assumptions:
            if file_kind and assumption.source != "file" and assumption.kind not in ("person", "image_size"):
                votes_by_kind[file_kind, assumption.kind].append(assumption)
    consensus_by_file_kind: dict[str, tuple[Assumption, ...]] = defaultdict(tuple)
    for (file_kind, assumption_kind), votes in votes_by_kind.items():
        [(majority_value, vote_count)] = Counter(vote.value for vote in votes).most_common(1)
        majority_votes = [vote for vote in votes if vote.value == majority_value]
        is_default_fps = assumption_kind == "fps" and majority_votes[0].source == "default"
        if vote_count >= MIN_AGREEMENT_FRACTION * len(votes) and not is_default_fps:
            is_binding = any(vote.is_binding for vote in majority_votes)
            consensus_by_file_kind[file_kind] += (
                Assumption(assumption_kind, majority_value, source="data set", is_binding=is_binding),
            )
    return dict(consensus_by_file_kind)
