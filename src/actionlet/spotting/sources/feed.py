"""Online spotting on a feed whose skeleton, axes and time unit are inferred from its first frames."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from actionlet.core import DEFAULT_FPS, Array, Skeleton, resolve_skeleton
from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.io.conventions.conversion import CoordinateTransform, apply_conventions, compute_file_kind
from actionlet.io.conventions.layout_inference import infer_layout
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import convert_to_seconds, parse_time_unit
from actionlet.pipeline.inputs import resolve_image_size
from actionlet.spotting.events import Event, Frame
from actionlet.spotting.online import MAX_PERSON_COUNT, Spotter
from actionlet.spotting.protocol import SpottingClassifier
from actionlet.spotting.sources.json_lines import FeedLine

# Number of initial frames from which the feed's skeleton, axes and time unit are inferred. No event is emitted until
# these frames have arrived, but at 30 fps they span only 0.5 s, which is shorter than a typical action.
CALIBRATION_FRAME_COUNT = 15


class FeedSpotter:
    """A spotter for parsed JSON lines.

    The first `CALIBRATION_FRAME_COUNT` lines that have a pose determine the skeleton, the coordinate transform and the
    time unit. Later lines may add named joints.

    Parameters
    ----------
    model
        A fitted recogniser with a skeleton.
    options
        Reader options, which override the inferred values. `options.person` restricts the feed to one person.
    threshold
        Minimum probability of a returned event.
    should_emit_frames
        If True, `process_lines` yields per-frame predictions as well as events.

    Attributes
    ----------
    spotter
        The underlying `Spotter`, which is replaced when the skeleton changes. Call its `finish` method when the
        feed ends.
    """

    def __init__(
        self, model: SpottingClassifier, options: ReadOptions, threshold: float, should_emit_frames: bool
    ) -> None:
        if model.inputs_.skeleton is None:
            raise InputError(
                "a feed of JSON lines provides only joint positions, but the model was trained only on depth."
            )
        self.model = model
        self.options = options
        self.threshold = threshold
        self.should_emit_frames = should_emit_frames
        self.spotter = Spotter(model, options.skeleton, threshold=threshold)
        # `_transform` is None until `_start_spotting` has inferred the feed's format.
        self._transform: CoordinateTransform | None = None
        # The index of each joint name in a pose. It is empty for a feed whose joints have no names.
        self._joint_indices: dict[str, int] = {}
        self._axis_count = 0
        # Seconds per unit of the feed's times, or 0 for a feed without times.
        self._time_unit_seconds = 0.0
        # For a feed without times: each person's number of frames, with the most recently updated person last.
        self._frame_counts: dict[str, int] = {}

    def process_lines(self, lines: Iterable[FeedLine | None]) -> Iterator[Event | Frame]:
        """Spot events in a feed. An invalid line is skipped with a warning.

        Parameters
        ----------
        lines
            Result of `read_feed_lines`. None indicates a stalled feed, and flushes the pending events.

        Yields
        ------
        Event or Frame
            Each event when it ends and, if `should_emit_frames` is set, the prediction for each frame.
        """
        calibration_lines: list[FeedLine] = []
        for line in lines:
            if line is None:
                yield from self.spotter.finish()
            elif self.options.person not in (None, line.person):
                continue
            elif self._transform is not None:
                yield from self._process_line(line)
            elif line.positions is not None and line.positions.any():
                calibration_lines.append(line)
                if len(calibration_lines) == CALIBRATION_FRAME_COUNT:
                    yield from self._start_spotting(calibration_lines)
        if calibration_lines and self._transform is None:
            yield from self._start_spotting(calibration_lines)

    def _start_spotting(self, lines: list[FeedLine]) -> Iterator[Event | Frame]:
        """Infer the feed's format from those `lines` that have the most common pose shape, then process every line."""
        [(common_shape, _)] = Counter(map(_get_pose_shape, lines)).most_common(1)
        consistent_lines = [line for line in lines if _get_pose_shape(line) == common_shape]
        self._axis_count = common_shape[1]
        joint_names = dict.fromkeys(name for line in consistent_lines for name in line.joint_names)
        self._joint_indices = {name: index for index, name in enumerate(joint_names)}
        poses = np.array([self._build_pose(line) for line in consistent_lines])
        skeleton = self._infer_skeleton(poses)
        self.spotter = Spotter(self.model, skeleton, axes=self._axis_count, threshold=self.threshold)
        self._transform = self._infer_transform(poses, skeleton)
        self._time_unit_seconds = _infer_time_unit(consistent_lines)
        if not self._time_unit_seconds and not self.options.fps:
            emit_warning(
                f"The feed has no times, so {DEFAULT_FPS:g} frames per second is assumed. Pass `fps` to override it."
            )
        for line in lines:
            yield from self._process_line(line)

    def _process_line(self, line: FeedLine) -> Iterator[Event | Frame]:
        """Push one line to the spotter and yield the results, or emit a warning if the line is invalid."""
        assert self._transform is not None
        try:
            time = self._resolve_time(line)
            has_new_joints = self._joint_indices and not self._joint_indices.keys() >= set(line.joint_names)
            if has_new_joints:
                yield from self._extend_skeleton(line)
            pose = None if line.positions is None else self._transform(self._build_pose(line))
            yield from self.spotter.push(time, pose, line.person)
            if self.should_emit_frames:
                yield dataclasses.replace(self.spotter.frame(line.person), time=time)
        except InputError as error:
            emit_warning(f"Skipped line {line.line_number}: {error}")

    def _resolve_time(self, line: FeedLine) -> float:
        """Return the time of `line` in seconds. For a feed without times, count the person's frames."""
        if self._time_unit_seconds:
            if not line.time_key:
                raise InputError("the line has no time, but earlier lines have times.")
            return line.time * self._time_unit_seconds
        # Removing and reinserting the entry keeps `_frame_counts` in least-recently-used order.
        frame_count = self._frame_counts.pop(line.person, 0) + 1
        self._frame_counts[line.person] = frame_count
        if len(self._frame_counts) > 2 * MAX_PERSON_COUNT:
            least_recent_person = next(iter(self._frame_counts))
            del self._frame_counts[least_recent_person]
        return frame_count / (self.options.fps or DEFAULT_FPS)

    def _extend_skeleton(self, line: FeedLine) -> list[Event]:
        """Replace the spotter with one that includes the new joints of `line`, and return the pending events."""
        new_joint_names = [name for name in line.joint_names if name not in self._joint_indices]
        if self.options.skeleton:
            raise InputError(
                f"the line adds joints ({format_list(new_joint_names)}), but `skeleton` fixes the joints."
            )
        joint_names = [*self._joint_indices, *new_joint_names]
        previous_spotter = self.spotter
        self.spotter = Spotter(self.model, joint_names, axes=self._axis_count, threshold=self.threshold)
        self._joint_indices = {name: index for index, name in enumerate(joint_names)}
        return previous_spotter.finish()

    def _build_pose(self, line: FeedLine) -> Array:
        """Return the positions of `line` in the feed's joint order, with NaN for the named joints that it omits."""
        assert line.positions is not None
        axis_count = line.positions.shape[1]
        if axis_count != self._axis_count:
            raise InputError(f"expected {self._axis_count} coordinates per joint, got {axis_count}.")
        if not (line.joint_names and self._joint_indices):
            return line.positions
        pose = np.full((len(self._joint_indices), self._axis_count), np.nan)
        pose[[self._joint_indices[name] for name in line.joint_names]] = line.positions
        return pose

    def _infer_skeleton(self, poses: Array) -> Skeleton:
        """Return the feed's skeleton.

        In order of precedence, it is the `skeleton` option, the feed's joint names, the model's skeleton if that has
        as many joints as `poses`, or the layout inferred from `poses`.
        """
        model_skeleton = self.model.inputs_.skeleton
        joint_count = poses.shape[1]
        skeleton_spec: Sequence[str] | None = self.options.skeleton or list(self._joint_indices)
        if not skeleton_spec:
            if model_skeleton and len(model_skeleton) == joint_count:
                return model_skeleton
            skeleton_spec = infer_layout(poses).value
        if not skeleton_spec or len(resolve_skeleton(skeleton_spec)) != joint_count:
            raise InputError(
                f"the feed's {joint_count} joints match no skeleton layout. "
                "Name the joints in each line, or pass `skeleton`."
            )
        return resolve_skeleton(skeleton_spec)

    def _infer_transform(self, poses: Array, skeleton: Skeleton) -> CoordinateTransform:
        """Infer the transform from the feed's coordinates to the model's, as for a file that contains `poses`."""
        raw_track = RawTrack(Path("the feed"), poses, skeleton)
        # `conventions` maps each kind of training file to its coordinate assumptions, but a feed has no file kind to
        # look up. If all training files were of one kind, that kind's up axis and handedness are used as defaults.
        # `is_binding=False` lets the feed's poses override those defaults if the poses contradict them.
        conventions = self.options.conventions
        training_assumptions = next(iter(conventions.values())) if len(conventions) == 1 else ()
        default_assumptions = tuple(
            replace(assumption, is_binding=False)
            for assumption in training_assumptions
            if assumption.kind in ("up", "handedness")
        )
        options = dataclasses.replace(
            self.options, conventions={compute_file_kind(raw_track): default_assumptions}
        )
        [clip] = apply_conventions([raw_track], options)
        transform = CoordinateTransform.from_assumptions(clip.assumptions)
        if transform.handedness == "left" and not self.options.handedness:
            emit_warning(
                "The feed's axes are left-handed, so x is negated. Pass `handedness` to override this."
            )
        if size_assumption := clip.get_assumption("image_size"):
            return transform._replace(image_size=resolve_image_size(size_assumption, self.model.inputs_))
        return transform


def _get_pose_shape(line: FeedLine) -> tuple[int | None, int]:
    """Return (joint_count, axis_count). `joint_count` is None for named joints, since a line may omit some."""
    assert line.positions is not None
    joint_count = None if line.joint_names else len(line.positions)
    return joint_count, line.positions.shape[1]


def _infer_time_unit(lines: list[FeedLine]) -> float:
    """Return the seconds per unit of the first person's times in `lines`, or 0 if they have no times."""
    timed_lines = [line for line in lines if line.time_key and line.person == lines[0].person]
    if not timed_lines:
        return 0.0
    time_key = timed_lines[0].time_key
    if explicit_unit := parse_time_unit(time_key):
        return explicit_unit
    timestamps = np.array([line.time for line in timed_lines])
    has_distinct_times = np.ptp(timestamps) > 0
    if time_key == "time" or not has_distinct_times:
        return 1.0
    converted_times = convert_to_seconds(timestamps, time_key, [], source_location="the feed")
    if converted_times is None:
        raise InputError(
            f'the feed\'s "{time_key}" increases by 1 per frame, like frame numbers. Provide "time" in seconds.'
        )
    # `converted_times.seconds` is `timestamps` in seconds, so the ratio of their ranges is the number of seconds per
    # unit of `timestamps`. That ratio is rounded to a power of ten.
    return float(10 ** np.round(np.log10(np.ptp(converted_times.seconds) / np.ptp(timestamps))))
