"""Benchmark person segmentation in depth video with a real background.

Usage: python benchmarks/real_room.py

The background comes from one NTU RGB+D clip, in which two people shake hands.
"""

from dataclasses import replace

import numpy as np
from public_sets import format_percent, get_dataset_directory, load_public_dataset, print_results_table

from actionlet import Recognizer, evaluate, load_clip, make_splits
from actionlet.features.depth_segmentation import DepthSegmentationSettings, segment_person

# The minimum and maximum corners of the bounding box of the two people in the background clip, read from its depth
# images.
PEOPLE_BOX_METERS = np.array([[-0.6, -0.65, 3.3], [0.55, 1.0, 4.1]])
# The pixel columns that the two people in the background clip occupy, read from its depth images.
PEOPLE_COLUMN_INDICES = np.arange(185, 325)


def compute_segmentation_precision(room_video):
    """Return the fraction of `segment_person`'s 3D points within 0.3 m of the bounding box `PEOPLE_BOX_METERS`."""
    points = segment_person(room_video, DepthSegmentationSettings()).points
    box_distances = np.linalg.norm(points - points.clip(*PEOPLE_BOX_METERS), axis=1)
    return (box_distances <= 0.3).mean()


class CompositeDepthSource:
    """A depth source that overlays a silhouette on a loop of background frames."""

    def __init__(self, silhouette_source, background_frames):
        self.silhouette_source = silhouette_source
        self.background_frames = background_frames
        self.shape = silhouette_source.shape

    def __getitem__(self, frame_slice):
        foreground = self.silhouette_source[frame_slice]
        background_indices = np.arange(self.shape[0])[frame_slice] % len(self.background_frames)
        background = self.background_frames[background_indices]
        return np.where(foreground > 0, foreground, background).astype(np.uint16)


def make_background_frames(room_video, intrinsics, image_shape, remove_people):
    """Resample the room's frames for a camera with `intrinsics`, and append them in reverse to form a loop.

    If `remove_people` is True, the two people are erased from the frames.
    """
    frames = room_video.read().copy()
    if remove_people:
        # The two people in `room_video` occupy pixel columns 185 to 324 of rows 0 to 284. Those pixels are overwritten
        # with the wall and floor in columns 325 to 375. That range is narrower than the people, so `source_columns`
        # traverses it back and forth.
        source_columns = 325 + np.abs((PEOPLE_COLUMN_INDICES - 185) % 100 - 50)
        frames[:, :285, PEOPLE_COLUMN_INDICES] = frames[:, :285, source_columns]
    height, width = image_shape
    room_intrinsics = room_video.lens
    row_offsets = (np.arange(height) - intrinsics.cy) * room_intrinsics.fy / intrinsics.fy
    column_offsets = (np.arange(width) - intrinsics.cx) * room_intrinsics.fx / intrinsics.fx
    row_indices = np.rint(room_intrinsics.cy + row_offsets).astype(int)
    column_indices = np.rint(room_intrinsics.cx + column_offsets).astype(int)
    frames = frames[:, row_indices][:, :, column_indices]
    return np.concatenate([frames, frames[::-1]])


def add_background(clip, background_frames):
    """Return `clip` with `background_frames` behind its depth silhouette."""
    source = CompositeDepthSource(clip.depth.source, background_frames)
    return clip.replace(depth=replace(clip.depth, source=source))


def compute_depth_accuracy(dataset):
    """Return the depth-only accuracy, averaged over 20 cross-subject splits."""
    return evaluate(Recognizer("depth"), dataset, make_splits(dataset, "all-halves", splits=20)).accuracy


def main():
    """Print the segmentation precision, and the accuracy on UTD-MHAD with and without the background."""
    room_video = load_clip(get_dataset_directory("exports/ntu_depth_raw")).depth
    dataset = load_public_dataset("utd-mhad").using(["depth"])
    silhouette_video = dataset.clips[0].depth
    rows = [
        ("points within 0.3 m of the people", format_percent(compute_segmentation_precision(room_video))),
        ("UTD-MHAD accuracy, silhouettes", format_percent(compute_depth_accuracy(dataset))),
    ]
    for background_name, remove_people in (("empty room", True), ("room with two people", False)):
        background_frames = make_background_frames(
            room_video, silhouette_video.lens, silhouette_video.source.shape[1:], remove_people
        )
        clips = [add_background(clip, background_frames) for clip in dataset.clips]
        accuracy = compute_depth_accuracy(replace(dataset, clips=clips))
        rows.append((f"UTD-MHAD accuracy, {background_name}", format_percent(accuracy)))
    print_results_table("Depth only, with a real background", ("metric", "%"), rows)


if __name__ == "__main__":
    main()
