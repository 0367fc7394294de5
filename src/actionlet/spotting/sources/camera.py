"""Online spotting on the poses that a pose tracker detects in camera images."""

from dataclasses import replace

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.core.person_pairs import is_pair_skeleton, make_pair_skeleton
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import match_detections_to_tracks
from actionlet.io.video.reader import resolve_track_assumption
from actionlet.io.video.tracker import parse_tracking_targets
from actionlet.io.video.world_coordinates import get_target_skeleton
from actionlet.spotting.events import Event, Frame
from actionlet.spotting.online import Spotter
from actionlet.spotting.protocol import SpottingClassifier


class CameraSpotter:
    """A spotter that gives the people in successive camera images consistent identifiers.

    For a two-person model, both people are combined into one pose and spotted as one track.

    Parameters
    ----------
    model
        A fitted recogniser with a skeleton.
    options
        Reader options. `options.track` selects the bodies and hands to track.
    threshold
        Minimum probability of a returned event.
    should_emit_frames
        If True, `push_poses` returns per-frame predictions as well as events.

    Attributes
    ----------
    targets
        The bodies and hands that the pose tracker must detect.
    spotter
        The underlying `Spotter`. Call its `finish` method when the camera stops.
    """

    def __init__(
        self, model: SpottingClassifier, options: ReadOptions, threshold: float, should_emit_frames: bool
    ) -> None:
        if model.inputs_.skeleton is None:
            raise InputError(
                "a webcam provides only joint positions, but the model was trained only on depth."
            )
        self.targets = parse_tracking_targets(resolve_track_assumption(options).value)
        self.should_emit_frames = should_emit_frames
        skeleton = get_target_skeleton(self.targets)
        self.is_pair_model = is_pair_skeleton(model.inputs_.skeleton)
        self.spotter = Spotter(
            model,
            make_pair_skeleton(skeleton) if self.is_pair_model else skeleton,
            axes=3,
            threshold=threshold,
        )
        track_count = max(self.targets.body_count, 1)
        self._previous_poses = np.full((track_count, len(skeleton), 3), np.nan)

    def push_poses(self, time_seconds: float, detected_poses: Array) -> list[Event | Frame]:
        """Process the poses that were detected in one image.

        Parameters
        ----------
        time_seconds
            Time of the image.
        detected_poses
            Joint positions in metres, shape (n_people, n_joints, 3), with the people in any order.

        Returns
        -------
        list of Event or Frame
            The events that have just ended and, if `should_emit_frames` is set, one frame for each track.
        """
        poses = np.full_like(self._previous_poses, np.nan)
        if len(detected_poses):
            track_indices = (
                match_detections_to_tracks(detected_poses, self._previous_poses) if len(poses) > 1 else [0]
            )
            poses[track_indices] = self._previous_poses[track_indices] = detected_poses
        if self.is_pair_model:
            # If only one person is detected, their pose is also used as the partner's.
            pair_poses = np.repeat(detected_poses, 2, axis=0) if len(detected_poses) == 1 else poses[[0, -1]]
            poses = np.concatenate(pair_poses)[None]
        events_and_frames: list[Event | Frame] = []
        for person_id, pose in enumerate(poses, 1):
            events_and_frames += self.spotter.push(time_seconds, pose, person_id)
            if self.should_emit_frames:
                events_and_frames.append(replace(self.spotter.frame(person_id), time=time_seconds))
        return events_and_frames
