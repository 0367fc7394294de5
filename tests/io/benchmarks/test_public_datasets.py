"""Tests of the readers on the complete public data sets."""

import numpy as np
import pytest

from actionlet.features.occupancy import compute_occupancy_counts


@pytest.mark.parametrize(
    ("dataset_name", "clip_count", "class_count", "training_clip_count"),
    [
        ("msr-action3d", 557, 20, 284),
        ("utd-mhad", 861, 27, 431),
        ("utkinect", 199, 10, 100),
        ("msr-daily", 320, 16, 160),
    ],
)
def test_load_dataset_matches_published_sizes(
    load_public_data, dataset_name, clip_count, class_count, training_clip_count
):
    dataset = load_public_data(dataset_name)
    assert len(dataset) == clip_count
    assert len(set(dataset.labels)) == class_count
    # The published evaluation protocols train on the clips of the odd-numbered subjects.
    assert (dataset.subjects.astype(int) % 2).sum() == training_clip_count


@pytest.mark.parametrize("dataset_name", ["msr-action3d", "utd-mhad"])
def test_load_dataset_registers_joints_with_depth(load_public_data, dataset_name):
    is_joint_on_foreground = []
    is_joint_region_occupied = []
    for clip in load_public_data(dataset_name).using(["skeleton", "depth"]).clips[::4]:
        depth_frames = clip.depth.read()[clip.depth.nearest_frames(clip.times)]
        is_valid = ~np.isnan(clip.positions[..., 0])
        frame_indices = np.nonzero(is_valid)[0]
        pixel_x, pixel_y = np.rint(clip.depth.lens.project(clip.positions[is_valid])).astype(int).T
        is_joint_on_foreground.extend(
            depth_frames[frame_indices, pixel_y.clip(0, 239), pixel_x.clip(0, 319)] > 0
        )
        occupancy_counts = compute_occupancy_counts(
            depth_frames[::8], clip.positions[::8], clip.depth.lens, clip.depth.unit
        )
        is_joint_region_occupied.extend(occupancy_counts.sum(axis=(2, 3, 4))[is_valid[::8]] > 50)
    assert np.mean(is_joint_on_foreground) >= 0.85
    assert np.mean(is_joint_region_occupied) >= 0.95
