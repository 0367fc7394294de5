"""Frame scorers, which convert chunks of one person's raw frames to state probabilities at `SPOTTING_FPS`."""

import numpy as np

from actionlet.core import Array
from actionlet.core.timestamps import find_nearest_indices
from actionlet.features.interpolation import (
    fill_missing_with_centroid,
    forward_fill_positions,
    resample_poses,
)
from actionlet.spotting.class_statistics import NO_CLASS_INDEX
from actionlet.spotting.frame_features import SIGNALS, SPOTTING_FPS
from actionlet.spotting.network import FrameClassifier

# A person is moving if the norm of any joint's "displacement" signal from `FrameEncoder.compute_signals` exceeds this
# value. By default, that norm is log(1 + d / 0.375) for a displacement of d mean bone lengths in 6 frames (0.4 s), so
# 1.1 corresponds to 0.75 mean bone lengths.
MIN_LOG_DISPLACEMENT = 1.1
# A depth image shows movement if more than this fraction of its pixels have changed.
MIN_CHANGED_PIXEL_FRACTION = 0.0005
# A pixel has changed if its depth differs by more than this distance, plus an allowance for sensor noise.
MIN_DEPTH_CHANGE_METERS = 0.06
# Each depth image is compared with the image this many frames earlier.
DEPTH_CHANGE_LAG_FRAMES = 3
# Depth images are subsampled to about this width, at which a hand still covers a few pixels.
SUBSAMPLED_WIDTH_PIXELS = 160
# Probabilities of the three states of `DepthScorer` (background, and the first and second part of a movement), for a
# depth image with movement.
_MOVING_STATE_PROBABILITIES = [0.004, 0.498, 0.498]
# Probabilities of the three states of `DepthScorer`, for a depth image without movement. The first state, background,
# gets 0.9 rather than almost 1, because an action may include frames without movement.
_STATIC_STATE_PROBABILITIES = [0.9, 0.05, 0.05]
# Log-probability penalty for starting an action.
# A lower cost splits a slow repetition into several events, and a higher cost merges fast repetitions.
ENTRY_COST = 5.0


class JointScorer:
    """Scorer that runs a frame classifier. It retains the poses and features that the next chunk depends on."""

    min_end_timeout_seconds = 0.0
    splits_at_pauses = False

    def __init__(self, classifier: FrameClassifier) -> None:
        self.classifier = classifier
        self.lags = classifier.lags
        self.chain_classes = classifier.chain_classes
        self.phase_counts = classifier.phase_counts
        self.priors = classifier.priors
        self.entry_costs = ENTRY_COST * (self.chain_classes != NO_CLASS_INDEX)
        # The time and the pose of the previous chunk's last raw frame.
        self._previous_frame: tuple[float, Array] | None = None
        self._pose_history = np.empty(0)
        self._feature_history = np.empty(0)

    def score_frames(self, query_times: Array, times: Array, positions: Array) -> tuple[Array, Array]:
        """Return the state probabilities at `query_times`, and whether the person moves at each of those times.

        The probabilities have shape (n_frames, n_lags, n_states). `FrameClassifier` defines the lags and states.
        """
        encoder = self.classifier.encoder
        previous_time, previous_pose = self._previous_frame or (times[0] - 1e-3, positions[0])
        filled_poses = np.concatenate([previous_pose[None], forward_fill_positions(positions, previous_pose)])
        self._previous_frame = times[-1], filled_poses[-1]
        poses = resample_poses(
            query_times,
            1 / SPOTTING_FPS,
            np.concatenate([[previous_time], times]),
            fill_missing_with_centroid(filled_poses),
        )
        is_first_chunk = not self._pose_history.size
        pose_history = poses[[0] * encoder.history_frames] if is_first_chunk else self._pose_history
        poses = np.concatenate([pose_history, poses])
        signals = encoder.compute_signals(poses)
        features = encoder.encode(signals)
        if not is_first_chunk:
            features = np.concatenate([self._feature_history, features])
        self._pose_history = poses[-encoder.displacement_frames :]
        self._feature_history = features[1 - encoder.windows.shape[1] :]
        displacements = signals[-len(query_times) :, SIGNALS.index("displacement")]
        is_moving = np.vecdot(displacements, displacements).max(axis=1) > MIN_LOG_DISPLACEMENT**2
        return self.classifier.network.predict_proba(encoder.pool_features(features)), is_moving


class DepthScorer:
    """Scorer for depth-only models, which detects movement by frame differencing.

    It gives the decoder two chains (sequences of states): background with one state, and movement with two states. The
    clip classifier then labels each segment of movement.
    """

    lags = (0,)
    chain_classes = np.array([NO_CLASS_INDEX, NO_CLASS_INDEX])
    phase_counts = np.array([1, 2])
    priors = np.ones(3)
    splits_at_pauses = True
    # During a pause in an action, the decoder either stays in the movement chain, or switches to background and incurs
    # the entry cost when movement resumes. By `_STATIC_STATE_PROBABILITIES`, staying costs about log(0.9 / 0.05) =
    # log(18) per frame. An entry cost of 5 * log(18) therefore keeps a pause of up to about 5 frames (1/3 s) inside one
    # segment.
    entry_costs = np.array([0, 5 * np.log(18)])
    min_end_timeout_seconds = 0.6

    def __init__(self, depth_unit: float) -> None:
        self.depth_unit = depth_unit
        self._depth_history: Array = np.empty(0)

    def score_frames(self, query_times: Array, times: Array, depth_images: Array) -> tuple[Array, Array]:
        """Return the state probabilities at `query_times`, and whether the person moves at each of those times.

        The probabilities have shape (n_frames, 1, 3): one lag, and the states background, first part of a movement and
        second part of a movement.
        """
        from scipy.ndimage import binary_erosion

        stride = max(depth_images.shape[2] // SUBSAMPLED_WIDTH_PIXELS, 1)
        subsampled_images = depth_images[:, ::stride, ::stride][find_nearest_indices(query_times, times)]
        depths = np.nan_to_num(subsampled_images.astype(np.float32)) * np.float32(self.depth_unit)
        depth_history = (
            self._depth_history if self._depth_history.size else depths[[0] * DEPTH_CHANGE_LAG_FRAMES]
        )
        all_depths = np.concatenate([depth_history, depths])
        lagged_depths = all_depths[:-DEPTH_CHANGE_LAG_FRAMES]
        self._depth_history = all_depths[-DEPTH_CHANGE_LAG_FRAMES:]
        # The term `0.01 * lagged_depths**2` raises the threshold to allow for sensor noise, which grows with the square
        # of the distance.
        is_changed = np.abs(depths - lagged_depths) > MIN_DEPTH_CHANGE_METERS + 0.01 * lagged_depths**2
        if np.count_nonzero(depths[0]) > depths[0].size / 2:
            # An image with mostly non-zero pixels shows a whole room, so a depth of 0 is a missing reading to ignore.
            # Other images show only the person's silhouette, where 0 is background and changes to or from 0 count.
            is_changed &= (depths > 0) & (lagged_depths > 0)
        is_moving = (
            binary_erosion(is_changed, np.ones((1, 2, 2))).mean(axis=(1, 2)) > MIN_CHANGED_PIXEL_FRACTION
        )
        return np.where(
            is_moving[:, None, None], _MOVING_STATE_PROBABILITIES, _STATIC_STATE_PROBABILITIES
        ), is_moving


Scorer = JointScorer | DepthScorer
