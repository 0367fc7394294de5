"""Statistics of a recording's poses: scale, bone length error, up direction and facing direction."""

from functools import cached_property, lru_cache

import numpy as np

from actionlet.core.anatomy import FINGERS, PARTNER_PREFIX, SIDES
from actionlet.core.arrays import Array, compute_nanquantile
from actionlet.core.geometry import compute_cross_product, normalize_vectors_or_nan
from actionlet.core.skeleton import Skeleton

# The maximum number of frames that `PoseStatistics` samples from a recording. A sample suffices to estimate body
# proportions, and makes the running time independent of the recording's length.
MAX_SAMPLED_FRAME_COUNT = 60
# The reference body: a standing adult of 1.7 m, as (lateral, up, forward) coordinates of the right-side and midline
# joints. The coordinates are approximate, because each pose tracker places the joints slightly differently.
_REFERENCE_POSITIONS_METERS = {
    "pelvis": (0, 0.95, 0), "spine": (0, 1.12, 0), "chest": (0, 1.26, 0), "spine_shoulder": (0, 1.38, 0),
    "neck": (0, 1.46, 0), "head": (0, 1.6, 0), "head_top": (0, 1.7, 0), "nose": (0, 1.58, 0.09),
    "eye": (0.03, 1.61, 0.07), "eye_inner": (0.02, 1.61, 0.07), "eye_outer": (0.04, 1.61, 0.07),
    "ear": (0.07, 1.59, 0), "mouth": (0.02, 1.54, 0.07), "clavicle": (0.05, 1.42, 0),
    "shoulder": (0.165, 1.4, 0), "elbow": (0.2, 1.12, 0), "wrist": (0.2, 0.87, 0), "hand": (0.2, 0.8, 0),
    "hand_tip": (0.2, 0.72, 0), "hip": (0.09, 0.92, 0), "knee": (0.09, 0.49, 0), "ankle": (0.09, 0.09, 0),
    "foot": (0.09, 0.02, 0.12), "heel": (0.09, 0.03, -0.04), "toe": (0.09, 0.01, 0.18), "small_toe": (0.13, 0.02, 0.1),
}  # fmt: skip
_REFERENCE_POSITIONS_METERS |= dict.fromkeys(FINGERS, (0.2, 0.79, 0))
_REFERENCE_POSITIONS_METERS |= {
    f"{finger}_{joint_number}": (0.2, 0.87 - wrist_distance, 0.03 - 0.02 * finger_index)
    for finger_index, finger in enumerate(FINGERS[1:])
    for joint_number, wrist_distance in enumerate((0.083, 0.12, 0.143, 0.163), 1)
}
_REFERENCE_POSITIONS_METERS |= {
    f"thumb_{joint_number}": (0.2, 0.87 - 0.024 * joint_number, 0.019 * joint_number)
    for joint_number in range(1, 5)
}
# Joint pairs that are treated as bones, in addition to a skeleton's edges, because the distance between the two joints
# changes little with the pose.
_RIGID_JOINT_PAIRS = [
    *((f"{side}_shoulder", f"{side}_hip") for side in SIDES),
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    *((f"{side_prefix}index_1", f"{side_prefix}pinky_1") for side_prefix in ("", "left_", "right_")),
]
# `PoseStatistics.scale` uses only bones whose typical length (from `get_reference_bones`) is at least this fraction of
# the longest typical length. Different pose trackers place the same joint a few centimetres apart, which causes a large
# relative error in the length of a short bone.
_MIN_LONG_BONE_FRACTION = 0.45
# The assumed diagonal of a pose's bounding box, from which `PoseStatistics.scale` is computed if no bone is valid.
_BODY_DIAGONAL_METERS = 1.8
# `compute_bone_length_error` returns infinity if fewer than this many bones have a measured length.
_MIN_BONE_COUNT = 4
# `compute_bone_length_error` compares each bone's measured length with its typical length (from `get_reference_bones`).
# It first adds this fraction of the longest typical length to both lengths, so that a tracking error of a few
# centimetres does not give a short bone a large relative error.
_LENGTH_OFFSET_FRACTION = 0.15
# `is_frontal_view` returns True if the median distance between the shoulders in the image, converted to metres with
# `PoseStatistics.scale`, exceeds this width. In a side view the shoulders overlap, so their distance is near 0.
_MIN_FRONTAL_SHOULDER_WIDTH_METERS = 0.15
# The distance in front of the body at which a body part, such as the toes, gets the maximum score of 1 in
# `compute_forward_scores`.
_SATURATION_OFFSET_METERS = 0.08


@lru_cache(maxsize=64)
def get_reference_bones(skeleton: Skeleton) -> tuple[Array, Array]:
    """Return the bones of `skeleton`, with their lengths in an adult of 1.7 m (`_REFERENCE_POSITIONS_METERS`).

    Parameters
    ----------
    skeleton
        Only joints with standard names form bones.

    Returns
    -------
    joint_indices : ndarray
        The two joints of each bone, shape (n_bones, 2).
    reference_lengths : ndarray
        Shape (n_bones,), in metres.
    """
    joint_pairs = (*skeleton.edges, *map(skeleton.find, _RIGID_JOINT_PAIRS))
    unique_pairs = {tuple(sorted(joint_pair)) for joint_pair in joint_pairs if len(joint_pair) == 2}
    joint_indices = np.array(sorted(unique_pairs), int).reshape(-1, 2)
    bone_vectors = (
        _get_reference_position(skeleton.joints[start_index])
        - _get_reference_position(skeleton.joints[end_index])
        for start_index, end_index in joint_indices
    )
    return joint_indices, np.array([np.linalg.norm(bone_vector) for bone_vector in bone_vectors])


def _get_reference_position(joint: str) -> Array:
    """Return the position of a standard joint in a standing adult of 1.7 m, in metres."""
    joint = joint.removeprefix(PARTNER_PREFIX)
    base_name = joint.removeprefix("left_").removeprefix("right_")
    lateral_sign = -1 if joint.startswith("left_") else 1
    return np.multiply(_REFERENCE_POSITIONS_METERS[base_name], [lateral_sign, 1, 1])


def subsample_frames(positions: Array) -> Array:
    """Select at most `MAX_SAMPLED_FRAME_COUNT` evenly spaced frames.

    Parameters
    ----------
    positions
        Shape (n_frames, ...).

    Returns
    -------
    ndarray
        A view of `positions`, shape (n_sampled_frames, ...).
    """
    frame_step = (len(positions) - 1) // MAX_SAMPLED_FRAME_COUNT + 1
    return positions[::frame_step]


class PoseStatistics:
    """Statistics of a subsample of a recording's frames. A quantity is NaN if the joints that it needs are missing.

    Parameters
    ----------
    positions
        Shape (n_frames, n_joints, 2 or 3), in any units and axes. `self.positions` holds only the frames that
        `subsample_frames` selects.
    skeleton
        The joint names, in the order of axis 1.
    """

    def __init__(self, positions: Array, skeleton: Skeleton) -> None:
        self.positions = subsample_frames(positions).astype(np.float64)
        self.skeleton = skeleton
        self._midpoint_cache: dict[tuple[str, ...], Array] = {}

    def get_midpoint(self, *base_names: str) -> Array:
        """Return the midpoint of a left and a right joint, or the position of a joint that has no counterpart.

        Parameters
        ----------
        *base_names
            Joint names without a side prefix, in order of preference. The first name whose midpoint is finite in at
            least one frame is used.

        Returns
        -------
        ndarray
            Shape (n_sampled_frames, n_axes).
        """
        if base_names not in self._midpoint_cache:
            self._midpoint_cache[base_names] = self._compute_midpoint(base_names)
        return self._midpoint_cache[base_names]

    def _compute_midpoint(self, base_names: tuple[str, ...]) -> Array:
        """Compute the result of `get_midpoint`, without caching."""
        for base_name in base_names:
            bilateral_indices = self.skeleton.find([f"{side}_{base_name}" for side in SIDES])
            if joint_indices := bilateral_indices or self.skeleton.find([base_name]):
                midpoints = self.positions[:, joint_indices].sum(axis=1) / len(joint_indices)
                if np.isfinite(midpoints).any():
                    return midpoints
        return np.full_like(self.positions[:, 0], np.nan)

    @cached_property
    def _bone_lengths(self) -> tuple[Array, Array]:
        """Each bone's length in `positions` and its length from `get_reference_bones`, omitting all-NaN bones."""
        joint_indices, reference_lengths = get_reference_bones(self.skeleton)
        bone_vectors = self.positions[:, joint_indices[:, 0]] - self.positions[:, joint_indices[:, 1]]
        # In 3D, a bone's length is its median length over the frames. In 2D, the 0.8 quantile is used instead, because
        # a bone appears too short in every frame in which it is not parallel to the image plane.
        quantile = 0.5 if bone_vectors.shape[2] == 3 else 0.8
        measured_lengths = compute_nanquantile(np.sqrt(np.vecdot(bone_vectors, bone_vectors)), quantile)
        is_valid = np.isfinite(measured_lengths)
        return measured_lengths[is_valid], reference_lengths[is_valid]

    @cached_property
    def scale(self) -> float:
        """The coordinate units per metre, assuming that the person is 1.7 m tall."""
        measured_lengths, reference_lengths = self._bone_lengths
        if len(measured_lengths):
            is_long = reference_lengths >= _MIN_LONG_BONE_FRACTION * reference_lengths.max()
            if (
                scale := compute_nanquantile(measured_lengths[is_long] / reference_lengths[is_long], 0.5)
            ) > 0:
                return float(scale)
        bounding_box_diagonals = np.linalg.norm(self.compute_extent(), axis=1)
        return float(compute_nanquantile(bounding_box_diagonals, 0.5)) / _BODY_DIAGONAL_METERS

    def compute_bone_length_error(self, short_bone_weight: float | None = None) -> float:
        """Measure how much the bone lengths deviate from typical adult proportions (`get_reference_bones`).

        Parameters
        ----------
        short_bone_weight
            The factor on the error of a bone that is shorter than its length from `get_reference_bones`. The default is
            1 in 3D and 0.5 in 2D.

        Returns
        -------
        float
            The mean over the bones of abs(log(measured length / reference length)), where the measured length is
            divided by `scale` and `_LENGTH_OFFSET_FRACTION` of the longest reference length is added to both lengths.
            The result is 0 for an exact match, and below 0.2 for a tracker's poses of a real person. Infinite if fewer
            than `_MIN_BONE_COUNT` bones have a measured length, or if `scale` is not positive.
        """
        measured_lengths, reference_lengths = self._bone_lengths
        if len(measured_lengths) < _MIN_BONE_COUNT or not self.scale > 0:
            return np.inf
        length_offset = _LENGTH_OFFSET_FRACTION * reference_lengths.max()
        log_errors = np.log(
            (measured_lengths / self.scale + length_offset) / (reference_lengths + length_offset)
        )
        short_bone_weight = short_bone_weight or (1 if self.positions.shape[2] == 3 else 0.5)
        return float(np.maximum(log_errors, -short_bone_weight * log_errors).mean())

    def compute_extent(self) -> Array:
        """Return the size of the bounding box of each pose, shape (n_sampled_frames, n_axes)."""
        return np.fmax.reduce(self.positions, axis=1) - np.fmin.reduce(self.positions, axis=1)

    @cached_property
    def up_vectors(self) -> Array:
        """Unit vectors from the feet, or else the hips, to the upper body, shape (n_sampled_frames, n_axes)."""
        upper_body_positions = self.get_midpoint("shoulder", "neck", "head", "nose", "hip")
        hip_positions = self.get_midpoint("hip", "pelvis", "elbow")
        foot_positions = self.get_midpoint("ankle", "foot", "heel", "knee")
        return normalize_vectors_or_nan(
            upper_body_positions - np.where(np.isnan(foot_positions), hip_positions, foot_positions)
        )

    def compute_aligned_fraction(self, axis: int, sign: int = 1, min_cosine: float = 0.6) -> float:
        """Compute the fraction of the frames in which the body's up vector points along a coordinate axis.

        Parameters
        ----------
        axis
            The index of the coordinate axis.
        sign
            1 for the positive direction of the axis, or -1 for the negative direction.
        min_cosine
            A frame is aligned if the cosine of the angle between its up vector and the direction given by `axis` and
            `sign` exceeds `min_cosine`.

        Returns
        -------
        float
            The number of aligned frames divided by the number of frames whose up vector is not NaN, or 0 if every up
            vector is NaN.
        """
        axis_cosines = sign * self.up_vectors[:, axis]
        return int((axis_cosines > min_cosine).sum()) / max(int(np.isfinite(axis_cosines).sum()), 1)

    def is_frontal_view(self) -> bool:
        """Return whether 2D poses are viewed from the front or the back, judging by the shoulder width."""
        shoulder_positions = self.positions[:, self.skeleton.find(["left_shoulder", "right_shoulder"])]
        shoulder_widths = np.linalg.norm(shoulder_positions[:, :1] - shoulder_positions[:, -1:], axis=2)
        if not shoulder_widths.size:
            return False
        return bool(
            compute_nanquantile(shoulder_widths[:, 0], 0.5) > _MIN_FRONTAL_SHOULDER_WIDTH_METERS * self.scale
        )

    def compute_forward_scores(self) -> dict[str, float]:
        """Score how far several cues lie in front of the body, assuming right-handed 3D axes.

        A cue is a point that is usually in front of a person, such as the toes, the nose or the camera. The forward
        direction is the cross product of the body's upward and rightward directions.

        Returns
        -------
        dict
            For each cue, its mean score from -1 (behind) to 1 (in front). Left-handed axes reverse the signs.
            Empty if the skeleton has neither both shoulders nor both hips.
        """
        joint_pairs = [self.skeleton.find([f"left_{name}", f"right_{name}"]) for name in ("shoulder", "hip")]
        left_to_right_vectors = [
            self.positions[:, joint_pair[1]] - self.positions[:, joint_pair[0]]
            for joint_pair in joint_pairs
            if len(joint_pair) == 2
        ]
        if not left_to_right_vectors:
            return {}
        offsets_by_cue = self._compute_forward_offsets(np.sum(left_to_right_vectors, axis=0))
        forward_offsets = np.array(list(offsets_by_cue.values()))
        frame_scores = np.clip(forward_offsets / (_SATURATION_OFFSET_METERS * self.scale), -1, 1)
        mean_scores = np.nansum(frame_scores, axis=1) / np.maximum(np.isfinite(frame_scores).sum(axis=1), 1)
        return dict(zip(offsets_by_cue, mean_scores.tolist(), strict=True))

    def _compute_forward_offsets(self, right_vectors: Array) -> dict[str, Array]:
        """Return how far in front of the body each cue of `compute_forward_scores`, such as "toes", lies.

        Each value is a signed distance per frame, shape (n_sampled_frames,).

        `right_vectors`, shape (n_sampled_frames, 3), point from the body's left side to its right side.
        """

        def compute_forward_direction(segment_vectors: Array) -> Array:
            return normalize_vectors_or_nan(compute_cross_product(segment_vectors, right_vectors))

        hip_midpoints, knee_midpoints, ankle_midpoints, shoulder_midpoints = map(
            self.get_midpoint, ("hip", "knee", "ankle", "shoulder")
        )
        trunk_vectors = shoulder_midpoints - hip_midpoints
        trunk_forward_vectors = compute_forward_direction(
            np.where(np.isnan(trunk_vectors), self.up_vectors, trunk_vectors)
        )
        wrist_positions = self.positions[:, self.skeleton.find(["left_wrist", "right_wrist"])]
        wrist_offsets = np.vecdot(
            wrist_positions - shoulder_midpoints[:, None], trunk_forward_vectors[:, None]
        )
        max_wrist_offsets = np.fmax.reduce(wrist_offsets, 1, initial=np.nan)
        min_wrist_offsets = np.fmin.reduce(wrist_offsets, 1, initial=np.nan)
        ankle_to_toes = self.get_midpoint("foot", "toe") - ankle_midpoints
        head_to_nose = self.get_midpoint("nose") - self.get_midpoint("ear", "head", "shoulder")
        elbow_to_arm_center = (self.get_midpoint("wrist") + shoulder_midpoints) / 2 - self.get_midpoint(
            "elbow"
        )
        return {
            "toes": np.vecdot(ankle_to_toes, compute_forward_direction(knee_midpoints - ankle_midpoints)),
            "nose": np.vecdot(head_to_nose, trunk_forward_vectors),
            "knees": np.vecdot(
                knee_midpoints - hip_midpoints, compute_forward_direction(hip_midpoints - ankle_midpoints)
            ),
            "hands": (max_wrist_offsets + min_wrist_offsets) / 4,
            "elbows": np.vecdot(elbow_to_arm_center, trunk_forward_vectors),
            # The "camera" offset is positive if the person faces the origin, where a depth camera is located. The
            # camera is metres away, whereas the body parts in this dict are only centimetres in front of the body, so
            # the offset is divided by 30 to give it a similar magnitude.
            "camera": -np.vecdot(shoulder_midpoints, trunk_forward_vectors) / 30,
        }
