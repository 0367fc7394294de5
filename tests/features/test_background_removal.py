"""Tests of depth segmentation in front of a synthetic room."""

import numpy as np
from synthetic_rooms import add_room_background

from actionlet.datasets.synthetic import make_dataset
from actionlet.features.depth_segmentation import DepthSegmentationSettings, segment_person


def test_segment_person_removes_room_background():
    dataset = make_dataset(["wave", "clap", "kick", "push", "pull"], subjects=4, takes=2, depth=True, fps=10)
    for seed, clip in enumerate(dataset.clips[::8]):
        point_cloud = segment_person(add_room_background(clip.depth, seed), DepthSegmentationSettings())
        silhouette_pixel_count = np.count_nonzero(clip.depth.read())
        assert 0.8 < len(point_cloud.points) / silhouette_pixel_count < 1.1
