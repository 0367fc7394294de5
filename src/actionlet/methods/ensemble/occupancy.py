"""The Actionlet Ensemble's depth preprocessing: Local Occupancy Patterns around the joints.

See Wang et al. 2012, section 3.2.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import field

from actionlet.core import Array, DepthVideo, Record
from actionlet.core.parallel import map_in_parallel
from actionlet.features import occupancy
from actionlet.features.normalization import compute_canonical_rotation
from actionlet.pipeline.preprocessing import Samples


class OccupancyExtractor(Record, frozen=True, tag="occupancy"):
    """An extractor of the Local Occupancy Pattern around each joint in each frame of a track.

    Attributes
    ----------
    bins
        The number of bins along x, y and z.
    cube_size_meters
        The side length of the cube around a joint, which rotates with the body.
    sigmoid_slope
        The slope of the sigmoid that maps a bin's point count to its occupancy (Wang et al. 2012, equation 2).
    """

    bins: tuple[int, int, int]
    cube_size_meters: float = field(name="size")
    sigmoid_slope: float = field(default=occupancy.OCCUPANCY_SIGMOID_SLOPE, name="slope")

    def extract_features(self, videos: Sequence[DepthVideo], samples: Samples) -> Array:
        """Return the patterns as uint8, shape (n_clips, n_frames, n_joints, n_bins), with 0 for an empty bin."""

        def compute_clip_patterns(clip_inputs: tuple[DepthVideo, Array, Array, Array]) -> Array:
            """Return the Local Occupancy Patterns of one clip.

            `clip_inputs` holds the depth video, the joint positions, their timestamps, and the rotation that aligns the
            occupancy grid with the body.
            """
            video, track, timestamps, rotation = clip_inputs
            patterns = occupancy.local_occupancy(
                depth=video.read()[video.nearest_frames(timestamps)],
                joints=track,
                camera=video.lens,
                unit=video.unit,
                bins=self.bins,
                size=self.cube_size_meters,
                turn=rotation,
                slope=self.sigmoid_slope,
            )
            # `patterns` holds sigmoid outputs from 0.5 (an empty bin) to 1, which are quantised to integers from 0
            # to 255.
            return np.rint(510 * (patterns - 0.5)).astype(np.uint8)

        rotations = compute_canonical_rotation(
            samples.tracks, samples.skeleton, samples.preprocessing.track_settings
        )
        inputs_by_clip = list(zip(videos, samples.tracks, samples.timestamps, rotations, strict=True))
        return np.array(map_in_parallel(compute_clip_patterns, inputs_by_clip, "Depth features"))
