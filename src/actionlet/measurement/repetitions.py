"""The kinematic metrics of one repetition."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import format_list
from actionlet.measurement.curves import Curves
from actionlet.measurement.form import Form
from actionlet.measurement.sides import Side

# An angle is reported for a repetition only if it is valid in more than this fraction of the repetition's samples.
MIN_VALID_FRACTION = 0.8
# An angle's symmetry index is omitted if its left and right ranges of motion are both below this value, because the
# difference between such small ranges is noise.
MIN_SYMMETRY_RANGE_DEGREES = 10
# A knee, elbow, hip or ankle angle above this value is reported as a tracking error by `Repetition.mistracked`. The
# value is the normal limit of knee, elbow and hip flexion according to the American Academy of Orthopaedic Surgeons,
# plus a margin.
MAX_ANATOMICAL_DEGREES = 175
# The highest frequency that is included in SPARC (spectral arc length), the metric of `Repetition.smoothness`.
SPARC_MAX_FREQUENCY_HZ = 10.0
# `compute_spectral_arc_length` truncates the spectrum after the last frequency whose magnitude is at least this
# fraction of the largest magnitude.
SPARC_MIN_MAGNITUDE_FRACTION = 0.05


@dataclass(frozen=True)
class Repetition:
    """The measurements of one repetition. Times are in seconds, and angles in degrees.

    Attributes
    ----------
    label
        The label that the model predicted, or None without a model.
    start, end
        The times in the recording at which the repetition starts and ends.
    duration
        The time from `start` to `end`.
    time_out, time_back
        The durations of the outward and return phases, which meet at the pose furthest from the initial pose.
    angles
        For each joint angle, its "min", "max" and "range", and its "peak_speed" in degrees per second.
    asymmetry
        The symmetry index of each bilateral angle: the left range minus the right, as a percentage of their mean.
    smoothness
        The spectral arc length of the speed of the angle with the largest range. It is negative, and closer to 0 is
        smoother. None if the repetition has no angle or too few samples.
    form
        The deviation from the reference recording or the model's training examples, or None without either.
    side
        "left" or "right" in an exercise that changes sides, and otherwise None.
    """

    label: Any
    start: float
    end: float
    duration: float
    time_out: float
    time_back: float
    angles: dict[str, dict[str, float]]
    asymmetry: dict[str, float]
    smoothness: float | None
    form: Form | None = None
    side: Side | None = None

    @property
    def mistracked(self) -> list[str]:
        """The names of the angles that exceed the anatomical range, which indicates a tracking error."""
        bounded_names = (name for name in self.angles if "shoulder" not in name and "trunk" not in name)
        return [name for name in bounded_names if self.angles[name]["max"] > MAX_ANATOMICAL_DEGREES]

    @property
    def remark(self) -> str:
        """A description of the tracking error, or else of the largest deviation in form. Empty if there is neither."""
        if self.mistracked:
            return f"the tracking of {format_list(self.mistracked).replace('_', ' ')} is wrong"
        return self.form.remark if self.form else ""

    def numbers(self) -> dict[str, float]:
        """Return the available metrics as a flat dictionary, with keys such as "duration" and "left_knee_range"."""
        metrics_by_name = {
            "duration": self.duration,
            "time_out": self.time_out,
            "time_back": self.time_back,
            "smoothness": self.smoothness,
            "form": self.form.score if self.form else None,
        }
        for angle_name, angle_statistics in self.angles.items():
            metrics_by_name |= {f"{angle_name}_{name}": value for name, value in angle_statistics.items()}
        metrics_by_name |= {f"{angle_name}_asymmetry": value for angle_name, value in self.asymmetry.items()}
        return {name: value for name, value in metrics_by_name.items() if value is not None}

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, `mistracked` and the form's remark as a JSON-serialisable dictionary."""
        form_fields = asdict(self.form) | {"remark": self.form.remark} if self.form else None
        return asdict(self) | {"form": form_fields, "mistracked": self.mistracked}


def measure_repetition(
    curves: Curves, label: Any, span: Array, turning_time: float, form: Form | None, side: Side | None
) -> Repetition:
    """Compute the timing, angle statistics, symmetry and smoothness of one repetition.

    Parameters
    ----------
    curves
        The joint angles of the entire recording.
    label
        The repetition's label, copied to the result.
    span
        The start and end times in seconds, shape (2,).
    turning_time
        The time, in seconds, at which the outward phase ends and the return phase starts.
    form
        The repetition's form, copied to the result.
    side
        The repetition's side, copied to the result.

    Returns
    -------
    Repetition
        The metrics, with times rounded to 1 ms and angles to 0.1 degrees.
    """
    start, end = span.tolist()
    sample_slice = slice(*np.searchsorted(curves.times, [start - 1e-6, end + 1e-6]))
    sample_count = sample_slice.stop - sample_slice.start
    valid_sample_counts = np.isfinite(curves.degrees[sample_slice]).sum(axis=0)
    angle_indices = np.flatnonzero(valid_sample_counts > MIN_VALID_FRACTION * sample_count)
    degrees = curves.degrees[sample_slice, angle_indices]
    speeds = np.abs(curves.speeds[sample_slice, angle_indices])
    min_degrees = np.fmin.reduce(degrees, initial=np.inf)
    max_degrees = np.fmax.reduce(degrees, initial=-np.inf)
    range_degrees = max_degrees - min_degrees
    peak_speeds = np.fmax.reduce(speeds, initial=0)
    angle_statistics = np.array([min_degrees, max_degrees, range_degrees, peak_speeds], np.float64).T.round(1)
    angles = {
        curves.names[angle_index]: dict(zip(("min", "max", "range", "peak_speed"), row, strict=True))
        for angle_index, row in zip(angle_indices, angle_statistics.tolist(), strict=True)
    }
    smoothness = None
    if len(angle_indices) and len(speeds) > 4:
        sample_interval = curves.times[1] - curves.times[0]
        dominant_speeds = np.nan_to_num(speeds[:, range_degrees.argmax()])
        smoothness = round(compute_spectral_arc_length(dominant_speeds, sample_interval), 2)
    timing_seconds = [start, end, end - start, turning_time - start, end - turning_time]
    start, end, duration, outward_seconds, return_seconds = np.round(timing_seconds, 3).tolist()
    return Repetition(
        label=label,
        start=start,
        end=end,
        duration=duration,
        time_out=outward_seconds,
        time_back=return_seconds,
        angles=angles,
        asymmetry=_compute_symmetry_indices(angles),
        smoothness=smoothness,
        form=form,
        side=side,
    )


def _compute_symmetry_indices(angles: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return the symmetry index (Robinson, Herzog and Nigg 1987) of each bilateral angle's range, in per cent."""
    symmetry_indices = {}
    for base_name in (name.removeprefix("left_") for name in angles if name.startswith("left_")):
        left_range = angles[f"left_{base_name}"]["range"]
        right_range = angles.get(f"right_{base_name}", {}).get("range")
        if right_range is not None and max(left_range, right_range) >= MIN_SYMMETRY_RANGE_DEGREES:
            symmetry_indices[base_name] = round(
                200 * (left_range - right_range) / (left_range + right_range), 1
            )
    return symmetry_indices


def compute_spectral_arc_length(speeds: Array, sample_interval: float) -> float:
    """Compute the smoothness metric SPARC (Balasubramanian et al. 2015).

    Parameters
    ----------
    speeds
        A uniformly sampled speed profile, shape (n_samples,), without NaN.
    sample_interval
        The seconds between samples.

    Returns
    -------
    float
        The negated arc length of the normalised magnitude spectrum. Closer to 0 is smoother.
    """
    fft_size = 2 ** (int(np.ceil(np.log2(len(speeds)))) + 4)
    is_in_band = np.fft.rfftfreq(fft_size, sample_interval) <= SPARC_MAX_FREQUENCY_HZ
    magnitudes = np.abs(np.fft.rfft(speeds, fft_size))[is_in_band] + 1e-12
    magnitudes /= magnitudes.max()
    cutoff_index = max(np.flatnonzero(magnitudes >= SPARC_MIN_MAGNITUDE_FRACTION)[-1], 1)
    spectrum = magnitudes[: cutoff_index + 1]
    return -float(np.hypot(1 / (len(spectrum) - 1), np.diff(spectrum)).sum())
