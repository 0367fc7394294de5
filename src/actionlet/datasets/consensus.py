"""Consensus on conventions, such as units and up axis, among a data set's files with the same `Clip.file_kind`.

A file whose own data is ambiguous or misleading is read again with the conventions of the majority.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from actionlet.core import Clip
from actionlet.core.aspect_ratio import (
    find_dominant_aspect_ratio,
    is_aspect_ratio_plausible,
    parse_aspect_ratio,
)
from actionlet.core.assumptions import (
    AmbiguousConventionError,
    Assumption,
    AssumptionKind,
    Conventions,
    find_consensus_conventions,
)

# The order in which conventions are resolved. Each stage depends on the earlier ones: for example, the up axis cannot
# be inferred from poses until the skeleton identifies the joints.
RESOLUTION_STAGES: tuple[tuple[AssumptionKind, ...], ...] = (
    ("channels",),
    ("skeleton",),
    ("up", "units"),
    ("handedness", "image_size"),
)
# The result of reading one file. Both types have the attributes `file_kind` and `assumptions`.
ReadResult = Clip | AmbiguousConventionError


def compute_consensus(
    read_results: Sequence[ReadResult], assumption_kinds: Sequence[AssumptionKind]
) -> dict[str, tuple[Assumption, ...]]:
    """Compute the conventions, such as the up axis, on which the files with the same `Clip.file_kind` agree.

    Parameters
    ----------
    read_results
        One result for each file.
    assumption_kinds
        The conventions to vote on: one stage of `RESOLUTION_STAGES`.

    Returns
    -------
    dict
        The consensus assumptions, by file kind.
    """
    file_assumptions = [
        (
            read_result.file_kind,
            tuple(
                assumption for assumption in read_result.assumptions if assumption.kind in assumption_kinds
            ),
        )
        for read_result in read_results
    ]
    # The consensus is a majority vote among the files' assumptions. An assumption with source "default" is only a
    # fallback value, so it is excluded: otherwise it could outvote values that were inferred from data.
    non_default_file_assumptions = [
        (file_kind, tuple(assumption for assumption in assumptions if assumption.source != "default"))
        for file_kind, assumptions in file_assumptions
    ]
    conventions = defaultdict(tuple, find_consensus_conventions(non_default_file_assumptions))

    image_file_kinds = {
        read_result.file_kind
        for read_result in read_results
        if isinstance(read_result, Clip) and read_result.units == "image"
    }
    for file_kind in image_file_kinds & set(conventions):
        # Files with the same `file_kind` were written by one program, which uses the same up axis for all image
        # coordinates. Therefore, poses that look inverted in one file show a person who really is upside down.
        # `is_binding=True` makes the consensus "up" value apply to that file too, although its poses contradict the
        # value.
        conventions[file_kind] = tuple(
            replace(assumption, is_binding=assumption.kind == "up") for assumption in conventions[file_kind]
        )

    aspect_ratios_by_file_kind: dict[str, list[float]] = defaultdict(list)
    for file_kind, assumptions in file_assumptions:
        aspect_ratios_by_file_kind[file_kind] += [
            assumption.estimate
            for assumption in assumptions
            if assumption.kind == "image_size" and assumption.estimate
        ]
    for file_kind, aspect_ratios in aspect_ratios_by_file_kind.items():
        if aspect_ratios:
            image_size = find_dominant_aspect_ratio(aspect_ratios)
            conventions[file_kind] += (Assumption(kind="image_size", value=image_size, source="data set"),)
    return dict(conventions)


def should_reread_file(read_result: ReadResult, conventions: Conventions) -> bool:
    """Return whether reading a file again with the consensus conventions could change the result.

    Parameters
    ----------
    read_result
        The result of the file's previous read.
    conventions
        The consensus assumptions, by file kind.

    Returns
    -------
    bool
        True if the consensus has a value for the convention that made the read fail, or differs from an assumption
        whose source is neither "flag" (a reader option) nor "file". A different "image_size" counts only if
        `is_aspect_ratio_plausible` accepts the consensus value for this file.
    """
    consensus_values = {
        assumption.kind: assumption.value for assumption in conventions.get(read_result.file_kind, ())
    }
    if isinstance(read_result, AmbiguousConventionError) and read_result.ambiguous_kind in consensus_values:
        return True
    for assumption in read_result.assumptions:
        consensus_value = consensus_values.get(assumption.kind, assumption.value)
        if assumption.source in ("flag", "file") or consensus_value == assumption.value:
            continue
        if assumption.kind != "image_size":
            return True
        if is_aspect_ratio_plausible(parse_aspect_ratio(consensus_value), assumption):
            return True
    return False
