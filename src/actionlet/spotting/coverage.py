"""Measurement of how much of a person's movement the detected events cover."""

from dataclasses import dataclass

from actionlet.core.errors import emit_warning


@dataclass
class MovementCoverage:
    """Running totals of movement since the last warning.

    Attributes
    ----------
    total_seconds
        Duration of all movement.
    matched_seconds
        Duration of the movement inside detected events.
    """

    total_seconds: float = 0.0
    matched_seconds: float = 0.0

    def warn_if_unmatched(self, source_name: str, min_unmatched_seconds: float) -> None:
        """Emit a warning and reset the totals if most movement lies outside all events.

        Parameters
        ----------
        source_name
            The recording or person that the warning names.
        min_unmatched_seconds
            Duration that the unmatched movement must exceed for a warning.
        """
        unmatched_seconds = self.total_seconds - self.matched_seconds
        if unmatched_seconds > max(min_unmatched_seconds, self.matched_seconds):
            emit_warning(
                f"{source_name}: {unmatched_seconds:.0f} of {self.total_seconds:.0f} s of movement match no action."
            )
            self.total_seconds = self.matched_seconds = 0.0
