"""Resolution of each convention of a file from its possible sources.

A convention is a property such as the up axis or the unit. The order of precedence is: the user's option, the file,
the program that wrote the file (its producer), a value inherited from a model or data set, and inference from poses.
"""

from collections.abc import Callable, Container
from pathlib import Path
from typing import NamedTuple

from actionlet.core.assumptions import AmbiguousConventionError, Assumption, AssumptionKind, AssumptionSource
from actionlet.io.options import ReadOptions


class Inference(NamedTuple):
    """The value of one convention, as inferred from a file's data.

    Attributes
    ----------
    value
        The inferred value, or None if the data is ambiguous.
    evidence
        The reason for `value`, as a clause for the user, or "" to show no note. If `value` is None, the error
        message with its remedy.
    excluded_values
        Values that the file's data contradicts. A file normally inherits the value that a model's training files or
        the rest of its data set use. A value listed here is inherited only if its `Assumption.is_binding` is true.
    source
        The source to record in the resulting `Assumption`.
    estimate
        The measurement from which `value` was rounded, if any.
    """

    value: str | None
    evidence: str
    excluded_values: Container[str] = ()
    source: AssumptionSource = "body"
    estimate: float | None = None


class ConventionResolver:
    """Resolver of one file's conventions. Each is resolved once, so all people in the file share it.

    Parameters
    ----------
    path
        The file, for error messages.
    file_kind
        The key of the file's inherited assumptions in `options.conventions`.
    options
        The user's options and the inherited conventions.

    Attributes
    ----------
    assumptions
        The conventions resolved so far, by assumption kind.
    """

    def __init__(self, path: Path, file_kind: str, options: ReadOptions) -> None:
        self.path = path
        self.file_kind = file_kind
        self.options = options
        self.assumptions: dict[AssumptionKind, Assumption] = {}

    def resolve_convention(
        self,
        assumption_kind: AssumptionKind,
        infer_value: Callable[[], Inference],
        flag_value: object = None,
        file_value: object = None,
        producer_value: object = None,
    ) -> str:
        """Resolve one convention from the source with the highest precedence, and record it in `assumptions`.

        Parameters
        ----------
        assumption_kind
            The convention, such as "up". If it is already resolved, the remaining arguments are ignored.
        infer_value
            A function that infers the value from the data. It is called only if `flag_value`, `file_value` and
            `producer_value` are all None.
        flag_value
            The value of the user's option.
        file_value
            The value that the file specifies.
        producer_value
            The value that the program that wrote the file always uses.

        Returns
        -------
        str
            The resolved value.

        Raises
        ------
        AmbiguousConventionError
            If no source provides a value.
        """
        if assumption_kind not in self.assumptions:
            values_by_source: dict[AssumptionSource, object] = {
                "flag": flag_value,
                "file": file_value,
                "producer": producer_value,
            }
            source = next((source for source, value in values_by_source.items() if value is not None), None)
            if source:
                assumption = Assumption(
                    kind=assumption_kind,
                    value=str(values_by_source[source]),
                    source=source,
                    is_binding=source == "flag",
                )
            else:
                assumption = self._resolve_inference(assumption_kind, infer_value())
            self.assumptions[assumption_kind] = assumption
        return self.assumptions[assumption_kind].value

    def get_inherited_assumption(self, assumption_kind: AssumptionKind) -> Assumption | None:
        """Return the assumption that the model or data set has for files whose key is `self.file_kind`.

        Parameters
        ----------
        assumption_kind
            The convention, such as "up".

        Returns
        -------
        Assumption or None
            None if there is no such assumption.
        """
        for assumption in self.options.conventions.get(self.file_kind, ()):
            if assumption.kind == assumption_kind:
                return assumption
        return None

    def _resolve_inference(self, assumption_kind: AssumptionKind, inference: Inference) -> Assumption:
        """Choose between the value inherited from a model or data set and `inference.value`.

        The inherited value is used, unless it is in `inference.excluded_values` and its `is_binding` is false.
        """
        inherited_assumption = self.get_inherited_assumption(assumption_kind)
        if inherited_assumption and inherited_assumption.value != inference.value:
            inherited_value = inherited_assumption.value
            is_excluded = inherited_value in inference.excluded_values
            if inherited_assumption.is_binding or not is_excluded:
                source = self.options.conventions_source
                source_description = (
                    "the model's training files" if source == "model" else "the other files of the data set"
                )
                convention_name = assumption_kind.replace("_", " ")
                return Assumption(
                    kind=assumption_kind,
                    value=inherited_value,
                    source=source,
                    evidence=f"{convention_name} is {inherited_value or 'unknown'}, as in {source_description}",
                    is_binding=is_excluded,
                    estimate=inference.estimate,
                )
        if inference.value is None:
            error = AmbiguousConventionError(f"{self.path}: {inference.evidence}")
            error.file_kind = self.file_kind
            error.assumptions = tuple(self.assumptions.values())
            error.ambiguous_kind = assumption_kind
            raise error
        return Assumption(
            kind=assumption_kind,
            value=inference.value,
            source=inference.source,
            evidence=inference.evidence,
            estimate=inference.estimate,
        )
