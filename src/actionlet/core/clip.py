"""The `Clip` class: one person's joint positions, depth video, or both."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from actionlet.core.arrays import Array
from actionlet.core.assumptions import Assumption, AssumptionKind
from actionlet.core.depth import DepthVideo
from actionlet.core.errors import InputError
from actionlet.core.layouts import resolve_skeleton
from actionlet.core.skeleton import Skeleton
from actionlet.core.timestamps import TIME_TOLERANCE_SECONDS, estimate_frame_rate, validate_timestamps

# The frame rate that is assumed if none is given. Kinect and most webcams and phones record at this rate.
DEFAULT_FPS = 30.0
# A joint with a coordinate of at least this magnitude is set to NaN: trackers write such values for missing joints.
_MAX_COORDINATE_MAGNITUDE = 1e8
# The constructor arguments that `Clip.replace` copies from the attributes of the same names.
_COPIED_ARGUMENTS = (
    "positions",
    "skeleton",
    "fps",
    "depth",
    "units",
    "name",
    "person",
    "people",
    "others",
    "notes",
    "assumptions",
    "file_kind",
    "clock_start",
)

Units = Literal["metres", "image"]


class Clip:
    """A recording of one person, of any length: joint positions, a depth video, or both.

    Parameters
    ----------
    positions
        Joint positions, shape (n_frames, n_joints, 2 or 3), with y up and NaN for missing joints.
    skeleton
        A `Skeleton`, a layout name such as "kinect-v1", or the joint names. By default the joints are numbered.
    fps
        Frames per second. Ignored if `times` is given.
    times
        The timestamp of each frame of `positions` in seconds, shape (n_frames,).
    depth
        A `DepthVideo`, or an array of shape (n_frames, n_rows, n_columns) in millimetres.
    units
        "metres", or "image" for coordinates without a physical scale, which is the default for 2D.
    name
        The name that identifies this clip in messages.
    person
        The ID of this clip's person.
    people
        The IDs of all people in the file.
    others
        The clips of the other people in the file. A model of two-person actions uses the one who is nearest to this
        clip's person (see `find_partner_positions`).
    notes
        Messages to the user about what was inferred or assumed when the file was read.
    assumptions
        The conventions, such as the units and the up axis, under which the file was read, each with its evidence.
    file_kind
        A key that identifies the program that wrote the file and the shape of its data, such as the joint count. Files
        with the same key are assumed to have the same conventions.
    clock_start
        The time on the file's clock, in seconds, that is time 0 of the clip. `clock_start` is used to synchronise a
        skeleton file with a depth file.

    Attributes
    ----------
    origin
        For a clip returned by `between`, the source clip and the start and end times in it. Otherwise None. The
        spotter learns the background from the source clip's frames around its segments.

    Examples
    --------
    >>> positions = np.zeros((90, 25, 3))
    >>> Clip(positions, "kinect-v2", fps=30).between(1.0, 2.5).joint("left_wrist").shape
    (46, 3)
    """

    def __init__(
        self,
        positions: ArrayLike | None = None,
        skeleton: Skeleton | str | Sequence[str] | None = None,
        fps: float | None = None,
        *,
        times: ArrayLike | None = None,
        depth: DepthVideo | Array | None = None,
        units: Units | None = None,
        name: str = "clip",
        person: str = "1",
        people: Sequence[str] = (),
        others: Sequence[Clip] = (),
        notes: Sequence[str] = (),
        assumptions: Sequence[Assumption] = (),
        file_kind: str = "",
        clock_start: float | None = None,
    ) -> None:
        if positions is None and depth is None:
            raise InputError(f"{name}: positions and depth are both None. A clip needs at least one of them.")
        if fps is not None and not 0 < fps < np.inf:
            raise InputError(f"{name}: fps must be positive and finite, got {fps}.")
        if depth is not None and not isinstance(depth, DepthVideo):
            depth = DepthVideo(np.asarray(depth), fps=fps or DEFAULT_FPS)
        self.name = name
        self.depth = depth
        self.person = person
        self.assumptions = tuple(assumptions)
        self.file_kind = file_kind
        self.clock_start = clock_start
        self.origin: tuple[Clip, float, float] | None = None
        self.people = tuple(people) or (person,)
        self.notes = tuple(notes)
        self.others = tuple(others)
        self.positions: Array | None = None
        self.skeleton: Skeleton | None = None
        self._times: Array | None = None
        self.fps: float = float(fps or (depth.fps if depth else DEFAULT_FPS))
        self.units: Units = units or "metres"
        if positions is None:
            return
        self.positions, self.skeleton = _validate_positions(positions, skeleton, name)
        self.units = units or ("metres" if self.positions.shape[2] == 3 else "image")
        if times is None:
            self._times = np.arange(len(self.positions)) / self.fps
        else:
            self._times = validate_timestamps(times, len(self.positions), name)
            if len(self._times) > 1:
                self.fps = estimate_frame_rate(self._times)

    def __repr__(self) -> str:
        joint_summary = f", {len(self.skeleton)} joints" if self.skeleton else ""
        depth_summary = ", depth" if self.depth else ""
        return f"<Clip {self.name}: {self.n_frames} frames{joint_summary}{depth_summary}>"

    @property
    def times(self) -> Array:
        """The timestamp of each frame of `positions` in seconds, or `depth.times` if `positions` is None."""
        if self._times is not None:
            return self._times
        assert self.depth is not None
        return self.depth.times

    @property
    def n_frames(self) -> int:
        """The number of frames in `times`."""
        return len(self.times)

    @property
    def duration(self) -> float:
        """The duration in seconds, including the last frame's interval."""
        return float(self.times[-1] - self.times[0] + 1 / self.fps)

    @property
    def sources(self) -> tuple[str, ...]:
        """The modalities of this clip: "skeleton", "depth", or both."""
        if self.positions is None:
            return () if self.depth is None else ("depth",)
        return ("skeleton",) if self.depth is None else ("skeleton", "depth")

    @property
    def missing(self) -> float:
        """The fraction of the joint positions that are NaN."""
        return 0.0 if self.positions is None else float(np.isnan(self.positions[..., 0]).mean())

    def get_assumption(self, kind: AssumptionKind) -> Assumption | None:
        """Return what the reader assumed for one convention.

        Parameters
        ----------
        kind
            The convention, such as "units".

        Returns
        -------
        Assumption or None
            None if `assumptions` has no entry of this kind.
        """
        return next((assumption for assumption in self.assumptions if assumption.kind == kind), None)

    def joint(self, name: str) -> Array:
        """Return the trajectory of one joint.

        Parameters
        ----------
        name
            A name in `skeleton.joints`.

        Returns
        -------
        ndarray
            A view of `positions`, shape (n_frames, 2 or 3).
        """
        if self.positions is None or self.skeleton is None or name not in self.skeleton:
            raise InputError(f"{self.name}: has no joint named {name!r}.")
        return self.positions[:, self.skeleton.index[name]]

    def replace(self, **changes: Any) -> Clip:
        """Return a copy with some constructor arguments changed.

        Parameters
        ----------
        **changes
            Arguments of `Clip`.

        Returns
        -------
        Clip
            The copy. It keeps the timestamps unless `changes` sets `times`, `fps` or a different number of frames.
            It keeps `origin` if `changes` sets only metadata, or removes depth or other people. With new positions,
            joints, units, times, depth or people it is no longer a segment of that recording, and `origin` is None.
            To retain the recording's background in that case, replace the recording and then call `between`.
        """
        has_same_frame_count = (
            self._times is not None
            and np.shape(changes.get("positions", self._times))[:1] == self._times.shape
        )
        constructor_arguments: dict[str, Any] = {name: getattr(self, name) for name in _COPIED_ARGUMENTS}
        constructor_arguments["times"] = (
            self._times if has_same_frame_count and "fps" not in changes else None
        )
        new_clip = Clip(**constructor_arguments | changes)
        if self.origin and self._contains_data_of(new_clip):
            # The segments of one recording must refer to the same object, so the recording is not modified.
            new_clip.origin = self.origin
        return new_clip

    def _contains_data_of(self, clip: Clip) -> bool:
        """Return whether `clip` has no joint positions, times, depth or people other than those of this clip."""
        if (clip.depth is not None and clip.depth is not self.depth) or not set(clip.others) <= set(
            self.others
        ):
            return False
        if clip.positions is None or self.positions is None:
            return clip.positions is None
        return (
            (clip.skeleton, clip.units) == (self.skeleton, self.units)
            and np.array_equal(clip.times, self.times)
            and np.array_equal(clip.positions, self.positions, equal_nan=True)
        )

    def between(self, start: float, end: float) -> Clip:
        """Slice the clip by time, and shift the timestamps so that `start` becomes 0.

        Parameters
        ----------
        start, end
            The time range in seconds, inclusive at both ends. It must contain a frame.

        Returns
        -------
        Clip
            The segment, with `origin` set.
        """
        segment = self._slice_by_time(start, end, time_offset=start)
        segment.name = f"{self.name} [{start:g}-{end:g} s]"
        segment.origin = (self, start, end)
        return segment

    def during(self, start: float, end: float) -> Clip:
        """Slice the clip by time, keeping the timestamps.

        Parameters
        ----------
        start, end
            The time range in seconds, inclusive at both ends. It must contain a frame.

        Returns
        -------
        Clip
            The segment.
        """
        return self._slice_by_time(start, end, time_offset=0.0)

    def _find_frame_range(self, start: float, end: float) -> range:
        """Return the indices of the frames from `start` to `end` seconds, inclusive."""
        time_bounds = [start - TIME_TOLERANCE_SECONDS, end + TIME_TOLERANCE_SECONDS]
        return range(*np.searchsorted(self.times, time_bounds))

    def _slice_by_time(self, start: float, end: float, time_offset: float) -> Clip:
        """Return the segment from `start` to `end` seconds, with `time_offset` subtracted from its timestamps."""
        times = self.times
        frame_range = self._find_frame_range(start, end)
        if not frame_range:
            raise InputError(
                f"{self.name}: has no frame from {start:g} to {end:g} s. "
                f"Its timestamps range from {times[0]:g} to {times[-1]:g} s."
            )
        segment = copy.copy(self)
        segment.others = tuple(
            other_clip._slice_by_time(start, end, time_offset)
            for other_clip in self.others
            if other_clip._find_frame_range(start, end)
        )
        if self.depth is not None:
            segment.depth = replace(self.depth.between(start, end), start=self.depth.start - time_offset)
        if self.positions is not None:
            segment.positions = self.positions[frame_range.start : frame_range.stop]
            segment._times = times[frame_range.start : frame_range.stop] - time_offset
        return segment


def _validate_positions(
    positions: ArrayLike, skeleton: Skeleton | str | Sequence[str] | None, clip_name: str
) -> tuple[Array, Skeleton]:
    """Return a float32 copy of `positions` with invalid joints set to NaN, and the skeleton that matches it."""
    with np.errstate(over="ignore"):
        position_array = np.array(positions, dtype=np.float32, order="C")
    if position_array.ndim != 3 or position_array.shape[2] not in (2, 3) or not position_array.size:
        raise InputError(
            f"{clip_name}: positions must have shape (n_frames, n_joints, 2 or 3), got {position_array.shape}."
        )
    joint_count = position_array.shape[1]
    if skeleton is None:
        skeleton = [f"joint_{joint_index}" for joint_index in range(joint_count)]
    try:
        resolved_skeleton = resolve_skeleton(skeleton)
    except InputError as error:
        raise InputError(f"{clip_name}: {error}") from None
    if len(resolved_skeleton) != joint_count:
        raise InputError(
            f"{clip_name}: the {resolved_skeleton.name} skeleton has {len(resolved_skeleton)} joints, "
            f"but positions has {joint_count}."
        )
    # Trackers encode a missing joint as infinity or a very large number, or set only one of its coordinates to NaN.
    is_valid = np.abs(position_array) < _MAX_COORDINATE_MAGNITUDE
    if not is_valid.all():
        position_array[~is_valid.all(axis=2)] = np.nan
    return position_array, resolved_skeleton
