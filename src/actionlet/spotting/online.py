"""Online spotting: detection of events in a live feed, one frame at a time."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from actionlet.core import Array, Camera, Clip, DepthVideo, Skeleton, resolve_skeleton
from actionlet.core.anatomy import PARTNER_PREFIX
from actionlet.core.errors import InputError, emit_warning
from actionlet.spotting.coverage import MovementCoverage
from actionlet.spotting.events import Event, Frame, make_background_frame
from actionlet.spotting.protocol import SpottingClassifier
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD
from actionlet.spotting.session import TRACK_TIMEOUT_SECONDS, SpottingContext, TrackSession, check_fitted

# Default delay from the end of a segment until its event is emitted.
# A longer delay gives more accurate events, but adds latency.
DEFAULT_END_TIMEOUT_SECONDS = 0.2
# A frame that follows the person's previous buffered frame by less than `1 / MAX_FPS` seconds is dropped, which bounds
# the memory per person.
MAX_FPS = 150
# Maximum number of people who are tracked at once, which bounds the total memory.
MAX_PERSON_COUNT = 64
# Frames are scored once this many frames at `SPOTTING_FPS` have accumulated, or earlier if `Spotter.frame` is called. A
# larger batch delays events.
BATCH_FRAME_COUNT = 4
# Raw frames are buffered for this multiple of the largest of the classes' median action durations.
BUFFER_DURATION_FACTOR = 5
# Lower and upper limits of the duration for which raw frames are buffered.
BUFFER_RANGE_SECONDS = (8, 120)
# A warning is emitted whenever movement outside all events exceeds both this duration and the movement inside events.
MIN_UNMATCHED_SECONDS = 20
# Limit of the absolute value of a frame's time.
_MAX_TIME_SECONDS = 1e11
# Squared norm of a joint position at or above which the joint is missing. `Clip` uses the same limit.
_MAX_SQUARED_NORM = 1e16
# Number of frames after which a track's times are checked for being frame indices instead of seconds.
_TIME_CHECK_FRAME_COUNT = 8


class TrackBuffer:
    """One person's recent raw frames, and the session that processes them.

    Parameters
    ----------
    spotter
        The spotter that receives the person's frames.
    person
        Identifier of the person.
    start_time
        Time of the person's first frame in seconds.

    Attributes
    ----------
    times, poses, depth_images
        One entry for each buffered frame. A modality that the feed lacks has entries of None.
    pending_frame_count
        Number of frames at the end of the buffer that `session` has not processed.
    pending_events
        Events that `session` has emitted and the spotter has not returned.
    last_update_seconds
        Value of `Spotter._clock_seconds`, which measures the timeouts of all people, at this person's latest frame.
    """

    def __init__(self, spotter: Spotter, person: str, start_time: float) -> None:
        self.times: list[float] = []
        self.poses: list[Array | None] = []
        self.depth_images: list[Array | None] = []
        self.skeleton = spotter.skeleton
        self.video_template = spotter._video_template
        self.person = person
        self.session = TrackSession(
            spotter._context,
            person=person,
            start_time=start_time,
            end_timeout_seconds=spotter._end_timeout_seconds,
            extract_clip=self._extract_clip,
            coverage=MovementCoverage(),
        )
        self.pending_frame_count = 0
        self.pending_events: list[Event] = []
        self.last_update_seconds = 0.0

    def _extract_clip(self, start: float, end: float) -> Clip | None:
        """Return the buffered frames from `start` to `end` seconds as a clip, or None for fewer than two frames."""
        buffer_rows = slice(bisect_left(self.times, start), bisect_left(self.times, end))
        times = np.array(self.times[buffer_rows])
        if len(times) < 2:
            return None
        poses = _mask_invalid_joints(np.array(self.poses[buffer_rows])) if self.skeleton else None
        depth_video = None
        if self.video_template:
            fps = (len(times) - 1) / np.ptp(times)
            depth_video = replace(
                self.video_template, source=np.array(self.depth_images[buffer_rows]), stamps=times, fps=fps
            )
        return Clip(poses, self.skeleton, times=times, depth=depth_video, name="the feed", person=self.person)


class Spotter:
    """Detect events in a live feed, one frame at a time.

    A spotter is causal: it uses no frame later than the latest one pushed. It buffers a bounded duration of frames
    for each person.

    Parameters
    ----------
    model
        A fitted recogniser.
    skeleton
        The feed's skeleton, layout name or joint names. The default is the model's skeleton.
    axes
        Number of coordinates per joint. The default is that of the model. Pass 2 for a 2D feed and a 3D model.
    depth
        If True, each frame has a depth image. The default is True only if the model has no skeleton.
    camera
        Intrinsics of the depth camera. The default is the intrinsics of a Microsoft Kinect.
    depth_unit
        Metres per unit of the depth images. The default is for millimetres.
    patience
        End timeout: the seconds to wait after an action ends before emitting its event. A longer timeout gives
        more accurate events, with more latency.
    threshold
        Minimum probability of a returned event.
    """

    def __init__(
        self,
        model: SpottingClassifier,
        skeleton: Skeleton | str | Sequence[str] | None = None,
        *,
        axes: int | None = None,
        depth: bool | None = None,
        camera: Camera | None = None,
        depth_unit: float = 0.001,
        patience: float = DEFAULT_END_TIMEOUT_SECONDS,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        check_fitted(model)
        model_inputs = model.inputs_
        self.skeleton = (
            model_inputs.skeleton
            if skeleton is None or model_inputs.skeleton is None
            else resolve_skeleton(skeleton)
        )
        self._pose_shape = (len(self.skeleton), axes or model_inputs.axis_count) if self.skeleton else None
        has_depth = depth or (depth is None and not model_inputs.skeleton)
        # This placeholder video carries the intrinsics and the unit of the feed's depth images.
        self._video_template = DepthVideo(np.ones((1, 1, 1)), camera, depth_unit) if has_depth else None
        template_positions = np.ones((1, *self._pose_shape)) if self._pose_shape else None
        template_clip = Clip(template_positions, self.skeleton, depth=self._video_template, name="the feed")
        self._context = SpottingContext(model, template_clip, threshold)
        self._end_timeout_seconds = patience
        self._joint_indices = _find_model_joints(self.skeleton, self._context.model.inputs_.skeleton)
        longest_duration = self._context.timing.durations.max()
        self._buffer_seconds = float(
            np.clip(BUFFER_DURATION_FACTOR * longest_duration, *BUFFER_RANGE_SECONDS)
        )
        self._tracks: dict[str, TrackBuffer] = {}
        # A track (one person's uninterrupted series of frames) times out when it receives no frame for
        # `TRACK_TIMEOUT_SECONDS`. Each person's times may have a different origin, so timeouts are measured on a common
        # clock, `_clock_seconds`, which advances with the frame times of all people.
        self._clock_seconds = 0.0
        self._latest_time = math.nan
        # Number of consecutive frames that each started a new track. A high count triggers a warning, because times in
        # milliseconds make every frame interval exceed `TRACK_TIMEOUT_SECONDS`.
        self._new_track_count = 0

    def push(
        self, time: float, positions: ArrayLike | None = None, person: Any = "1", depth: Array | None = None
    ) -> list[Event]:
        """Process one frame of one person.

        Parameters
        ----------
        time
            Time of the frame in seconds, from any origin.
        positions
            Joint positions in metres with y up, shape (n_joints, n_axes). A missing joint is NaN. If nobody is in
            view, pass only `time`.
        person
            Any identifier. Each person is tracked separately.
        depth
            Depth image, shape (n_rows, n_columns), for a spotter that uses depth.

        Returns
        -------
        list of Event
            The events that have just ended, including those of people whose tracks have timed out.

        Raises
        ------
        InputError
            If `time` is not finite or precedes the person's latest frame, if an array has the wrong shape, or if
            there are too many people. The spotter remains usable.

        Examples
        --------
        >>> recording = load_clip("long.csv")
        >>> spotter = Spotter(model)
        >>> events = []
        >>> for time, pose in zip(recording.times, recording.positions):
        ...     events += spotter.push(time, pose)
        >>> [event.label for event in events + spotter.finish()]
        ['wave', 'kick']
        """
        if not (math.isfinite(time) and abs(time) < _MAX_TIME_SECONDS):
            raise InputError(
                f"time must be a finite number of seconds, of magnitude below {_MAX_TIME_SECONDS:g}, got {time}."
            )
        person = str(person)
        pose = self._parse_pose(positions)
        depth_image = None if depth is None or not self._video_template else np.array(depth)
        is_visible = (pose if self.skeleton else depth_image) is not None
        track = self._tracks.get(person)
        if is_visible:
            self._validate_frame(time, depth_image, track)
        self._advance_clock(time, track, is_visible)
        events = []
        if track and abs(time - track.times[-1]) > TRACK_TIMEOUT_SECONDS:
            events += self._close_track(person, time)
        for other_person, other_track in list(self._tracks.items()):
            idle_seconds = self._clock_seconds - other_track.last_update_seconds
            if idle_seconds > TRACK_TIMEOUT_SECONDS and other_person != person:
                # `report_time` is the current time in the time base of `other_person`: the time of that person's last
                # frame plus `idle_seconds`.
                report_time = other_track.times[-1] + self._clock_seconds - other_track.last_update_seconds
                events += self._close_track(other_person, report_time)
        if is_visible:
            events += self._append_frame(person, time, pose, depth_image)
        return events

    def frame(self, person: Any = "1") -> Frame:
        """Predict the action in progress at a person's latest frame.

        Parameters
        ----------
        person
            The identifier that was passed to `push`.

        Returns
        -------
        Frame
            The action and its progress. A person who is not being tracked has a background frame.
        """
        track = self._tracks.get(str(person))
        if track is None:
            return make_background_frame(self._latest_time, str(person))
        self._process_pending_frames(track, min_due_frame_count=1)
        return track.session.predict_current_frame(track.times[-1])

    def finish(self) -> list[Event]:
        """Close all tracks, when the feed ends or stalls. More frames may be pushed afterwards.

        Returns
        -------
        list of Event
            The events that were still pending.
        """
        events = []
        for person, track in list(self._tracks.items()):
            events += self._close_track(person, track.times[-1])
        return events

    def _parse_pose(self, positions: ArrayLike | None) -> Array | None:
        """Convert `positions` to an array. Return None if no joint is valid or the feed has no skeleton."""
        if positions is None or self._pose_shape is None:
            return None
        pose = np.array(positions, dtype=np.float64)
        if pose.shape != self._pose_shape:
            raise InputError(f"positions must have shape {self._pose_shape}, got {pose.shape}.")
        # Fast path: if the sum of the squared coordinates is in this range, no coordinate is NaN or too large and at
        # least one is non-zero. `pose` then has a valid joint, so the per-joint check is skipped.
        if 0 < np.vdot(pose, pose) < _MAX_SQUARED_NORM:
            return pose
        return None if np.isnan(_mask_invalid_joints(pose)).all() else pose

    def _validate_frame(self, time: float, depth_image: Array | None, track: TrackBuffer | None) -> None:
        """Raise `InputError` if a frame cannot be appended to `track`, which is None for a new person."""
        if self._video_template:
            _validate_depth_image(depth_image, track.depth_images[0] if track else None)
        # Only a backward step of up to `TRACK_TIMEOUT_SECONDS` is an error. `push` treats a larger backward step as a
        # clock reset, and starts a new track.
        if track and 0 < track.times[-1] - time <= TRACK_TIMEOUT_SECONDS:
            raise InputError(f"time must not decrease, got {time:g} after {track.times[-1]:g}.")
        if not track and len(self._tracks) >= MAX_PERSON_COUNT:
            raise InputError(f"cannot track another person: the limit is {MAX_PERSON_COUNT} people at once.")

    def _advance_clock(self, time: float, track: TrackBuffer | None, is_visible: bool) -> None:
        """Advance `_clock_seconds`, which measures the timeouts of all tracks, for a frame at `time`.

        `track` is the buffer of the frame's person, or None if that person is not being tracked.
        """
        if track:
            step_seconds = time - track.times[-1]
            if is_visible:
                # All tracks time out by `_clock_seconds`. Without this limit on `step_seconds`, a jump in one person's
                # times would advance that clock enough to time out the other people's tracks.
                step_seconds = min(step_seconds, TRACK_TIMEOUT_SECONDS / 2)
            self._clock_seconds = max(self._clock_seconds, track.last_update_seconds + step_seconds)
        else:
            step_seconds = time - self._latest_time
            # `_latest_time` is the time of the previous frame of any person. A new person's times may have a different
            # origin, so a step of more than `TRACK_TIMEOUT_SECONDS` to that person's first visible frame is not added
            # to `_clock_seconds`.
            if step_seconds > 0 and (step_seconds <= TRACK_TIMEOUT_SECONDS or not is_visible):
                self._clock_seconds += step_seconds
        self._latest_time = time

    def _append_frame(
        self, person: str, time: float, pose: Array | None, depth_image: Array | None
    ) -> list[Event]:
        """Buffer a valid frame, starting a track if necessary, and return the person's pending events."""
        track = self._tracks.get(person)
        if track is None:
            track = self._tracks[person] = TrackBuffer(self, person, time)
        self._new_track_count = 0 if track.times else self._new_track_count + 1
        if self._new_track_count == MAX_PERSON_COUNT + 1:
            emit_warning(
                f"No person has consecutive frames within {TRACK_TIMEOUT_SECONDS:g} s, so no event can be detected. "
                "Times must be in seconds, not milliseconds."
            )
        if track.times and time - track.times[-1] < 1 / MAX_FPS:
            return []
        track.times.append(time)
        track.poses.append(pose)
        track.depth_images.append(depth_image)
        track.pending_frame_count += 1
        track.last_update_seconds = self._clock_seconds
        if len(track.times) == _TIME_CHECK_FRAME_COUNT and (np.diff(track.times) == 1).all():
            emit_warning("The times increase by 1 per frame, like frame numbers. Times must be in seconds.")
        self._process_pending_frames(track, min_due_frame_count=BATCH_FRAME_COUNT)
        events = track.pending_events
        track.pending_events = []
        return [replace(event, reported=time) for event in events]

    def _process_pending_frames(self, track: TrackBuffer, min_due_frame_count: int) -> None:
        """Pass the unprocessed raw frames of `track` to `track.session`.

        Do nothing if resampling them to `SPOTTING_FPS` would give fewer than `min_due_frame_count` new frames.
        """
        session = track.session
        latest_time = track.times[-1]
        if session.count_due_frames(latest_time) < min_due_frame_count:
            return
        pending_rows = slice(-track.pending_frame_count, None)
        if self.skeleton:
            poses = _mask_invalid_joints(np.array(track.poses[pending_rows]))
            raw_frames = poses[:, self._joint_indices, : self._context.model.inputs_.axis_count]
        else:
            raw_frames = np.array(track.depth_images[pending_rows])
        track.pending_events += session.process_frames(np.array(track.times[pending_rows]), raw_frames)
        track.pending_frame_count = 0
        expired_frame_count = bisect_left(track.times, latest_time - self._buffer_seconds)
        del (
            track.times[:expired_frame_count],
            track.poses[:expired_frame_count],
            track.depth_images[:expired_frame_count],
        )
        session.coverage.warn_if_unmatched(
            f"Person {track.person}, up to {latest_time:.0f} s", MIN_UNMATCHED_SECONDS
        )

    def _close_track(self, person: str, report_time: float) -> list[Event]:
        """Remove the track of `person`, and return its remaining events with `reported` set to `report_time`."""
        track = self._tracks.pop(person)
        self._process_pending_frames(track, min_due_frame_count=1)
        events = track.pending_events + track.session.finish()
        # The track and its session form a reference cycle. Deleting `track.session` frees both immediately.
        del track.session
        return [replace(event, reported=report_time) for event in events]


def _find_model_joints(feed_skeleton: Skeleton | None, model_skeleton: Skeleton | None) -> Sequence[int]:
    """Return the index in `feed_skeleton` of each joint of `model_skeleton`.

    If a two-person model is given a one-person feed, that person's joints are also used as the partner's.
    """
    if not feed_skeleton or not model_skeleton:
        return []
    joint_names = tuple(
        name if name in feed_skeleton else name.removeprefix(PARTNER_PREFIX) for name in model_skeleton.joints
    )
    return feed_skeleton.find(joint_names)


def _validate_depth_image(depth_image: Array | None, previous_image: Array | None) -> None:
    """Raise `InputError` unless `depth_image` is a 2D array with the same shape as `previous_image`, if any."""
    if depth_image is None:
        raise InputError("depth is required in every frame for a spotter that uses depth, got None.")
    if depth_image.ndim != 2:
        raise InputError(f"depth must have shape (n_rows, n_columns), got {depth_image.shape}.")
    if previous_image is not None and depth_image.shape != previous_image.shape:
        raise InputError(
            f"depth must have shape {previous_image.shape}, as in earlier frames, got {depth_image.shape}."
        )


def _mask_invalid_joints(poses: Array) -> Array:
    """Return `poses` as float32, with NaN for each joint whose position is all zeros or very large.

    Trackers output such positions for joints that they did not detect.
    """
    squared_norms = np.vecdot(poses, poses)[..., None]
    is_valid = (squared_norms > 0) & (squared_norms < _MAX_SQUARED_NORM)
    return np.where(is_valid, poses, np.nan).astype(np.float32)
