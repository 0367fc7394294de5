"""Convert the MediaPipe landmarks of one frame to joint positions in metres.

MediaPipe's world landmarks are relative to the centre of the body, so they lack the global translation that
characterises a fall or a jump. The image landmarks do contain that translation, so each body is shifted in x and y to
the centroid of its image landmarks. The centroid is converted to metres by a scale factor: the standard deviation of
the world landmarks in x and y, divided by that of the image landmarks.
"""

import numpy as np

from actionlet.core import LAYOUTS, Array, Skeleton, resolve_skeleton
from actionlet.io.conventions.axes import convert_to_canonical_axes
from actionlet.io.conventions.conversion import MIN_CONFIDENCE
from actionlet.io.conventions.raw_track import get_hand_joint_names
from actionlet.io.video.tracker import LandmarkResult, TrackingTargets

_BODY_SKELETON = LAYOUTS["mediapipe"]
_BODY_WRIST_INDICES = _BODY_SKELETON.find(["left_wrist", "right_wrist"])
_HAND_WRIST_INDEX = 0
# The channels of a landmark, as described by `LandmarkResult`.
_IMAGE_CHANNELS = slice(0, 2)
_WORLD_CHANNELS = slice(2, 5)
_VISIBILITY_CHANNEL = 5


def get_target_skeleton(targets: TrackingTargets) -> Skeleton:
    """Return the skeleton of the poses that `compute_world_poses` returns for `targets`.

    Parameters
    ----------
    targets
        The number of bodies and hands that the tracker detects.

    Returns
    -------
    Skeleton
        The joints of a body, of one hand, of two hands, or of a body followed by its left and right hands.
    """
    if targets.hand_count == 0:
        return _BODY_SKELETON
    if targets.hand_count == 1:
        return LAYOUTS["mediapipe-hand"]
    has_body = targets.body_count > 0
    body_joints = _BODY_SKELETON.joints if has_body else ()
    return resolve_skeleton(
        [*body_joints, *get_hand_joint_names("left", has_body), *get_hand_joint_names("right", has_body)]
    )


def compute_world_poses(landmarks: LandmarkResult) -> Array:
    """Compute the pose of each detected person. Two hands, or a body and its hands, count as one person.

    Parameters
    ----------
    landmarks
        The tracker's output for one frame.

    Returns
    -------
    ndarray
        Joint positions in metres, in the canonical axes (y up), shape (n_people, n_joints, 3). The joints are those
        of `get_target_skeleton`, with NaN where they are not visible. People without a visible joint are omitted.
    """
    bodies = _compute_global_positions(landmarks.bodies)
    hands = _compute_global_positions(landmarks.hands)
    if len(bodies) and len(hands):
        left_hand, right_hand = _attach_hands_to_wrists(bodies[0], landmarks)
        poses = np.concatenate([bodies[0], left_hand, right_hand])[None]
    elif len(hands) == 2:
        # The person is assumed to face the camera, so the left hand is the one whose wrist has the larger image x. If
        # only one hand was detected, it is the left hand if its wrist is to the right of the image centre (x > 0).
        first_wrist_x, second_wrist_x = landmarks.hands[:, _HAND_WRIST_INDEX, 0]
        is_left_first = first_wrist_x > (0 if np.isnan(second_wrist_x) else second_wrist_x)
        poses = np.concatenate(hands if is_left_first else hands[::-1])[None]
    else:
        poses = bodies if len(bodies) else hands
    is_detected = np.isfinite(poses).any(axis=(1, 2))
    return convert_to_canonical_axes(poses[is_detected], "-y", is_left_handed=False)


def _compute_global_positions(landmarks: Array) -> Array:
    """Translate the world landmarks of each detection in x and y to its position in the image.

    `landmarks` has shape (n_detections, n_landmarks, 6). The result has shape (n_detections, n_landmarks, 3), in
    metres, with NaN where the visibility is below `MIN_CONFIDENCE`.
    """
    image_points = landmarks[..., _IMAGE_CHANNELS]
    world_points = landmarks[..., _WORLD_CHANNELS].copy()
    world_variance = world_points[..., :2].var(axis=1).sum(axis=1)
    image_variance = image_points.var(axis=1).sum(axis=1)
    meters_per_image_height = np.sqrt(world_variance / (image_variance + 1e-12))
    target_centroids = image_points.mean(axis=1) * meters_per_image_height[:, None]
    xy_translations = target_centroids - world_points[..., :2].mean(axis=1)
    world_points[..., :2] += xy_translations[:, None]
    world_points[landmarks[..., _VISIBILITY_CHANNEL] < MIN_CONFIDENCE] = np.nan
    return world_points


def _attach_hands_to_wrists(body_positions: Array, landmarks: LandmarkResult) -> Array:
    """Translate each hand to the wrist of `body_positions` that is nearest to it in the image.

    The result holds the left hand and then the right hand, shape (2, 21, 3), in metres.
    """
    hand_wrists = landmarks.hands[:, _HAND_WRIST_INDEX, _IMAGE_CHANNELS]
    body_wrists = landmarks.bodies[0, _BODY_WRIST_INDICES, _IMAGE_CHANNELS]
    # `wrist_distances` has one row per detected hand, and one column for each of the body's left and right wrists.
    wrist_distances = np.linalg.norm(hand_wrists[:, None] - body_wrists, axis=2)
    is_left_first = np.nansum(wrist_distances.diagonal()) <= np.nansum(wrist_distances[::-1].diagonal())
    ordered_hands = landmarks.hands if is_left_first else landmarks.hands[::-1]
    hand_points = ordered_hands[..., _WORLD_CHANNELS]
    wrist_relative_points = hand_points - hand_points[:, _HAND_WRIST_INDEX, None]
    return wrist_relative_points + body_positions[_BODY_WRIST_INDICES, None]
