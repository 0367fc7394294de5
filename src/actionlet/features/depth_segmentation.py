"""Segmentation of the person in a depth video, which needs neither a skeleton nor an image of the empty room."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import field
from scipy import ndimage

from actionlet.core import Array, DepthVideo, Record
from actionlet.features.floor_plane import fit_floor_plane

# Margins of the voxel grid around the moving points, along x, y and z. The y margin is about a body height, so that the
# grid includes the feet even if only a raised hand moves.
GRID_MARGINS_METERS = np.array([0.6, 1.7, 0.6])
# Edge length of a voxel.
VOXEL_SIZE_METERS = 0.07
# Upper limit on each dimension of the voxel grid.
MAX_VOXELS_PER_AXIS = 96
# `segment_person` crops the points to the region around the skeleton only if the visible surface in that region,
# averaged over the frames, exceeds this area.
_MIN_BODY_AREA_SQUARE_METERS = 0.1
# Points in front of the static background are kept if they are within this many voxels of a voxel with moving points.
# The radius is 6 * `VOXEL_SIZE_METERS` = 0.42 m, which is meant to include a hand-held object.
CARRIED_OBJECT_RADIUS_VOXELS = 6
# A connected component of voxels is part of the body if its number of moving points exceeds this fraction of the
# largest such number of any component.
MIN_COMPONENT_MOTION_FRACTION = 0.15
# If a pixel has a depth reading in less than this fraction of the frames, `_estimate_background_depths` does not use
# its largest depth as its background. The background is then infinite, or is taken from the neighbouring pixels.
MIN_VALID_FRAME_FRACTION = 0.6
# Unless more points than this are moving, the video is treated as static and all points count as moving.
MIN_MOVING_POINT_COUNT = 20
# `_compute_body_mask` discards voxels that are horizontally farther than `max_distance_meters` from the person's
# footprint. The footprint is the vertical columns of voxels whose number of moving points is at least this fraction of
# the largest such number of any column.
MIN_FOOTPRINT_MOTION_FRACTION = 0.03


class DepthSegmentationSettings(Record, frozen=True):
    """Parameters of `segment_person`.

    Attributes
    ----------
    focal_length_pixels
        Frames are downsampled to about this focal length. With the default, a pixel covers about 2 cm at a
        depth of 3 m.
    max_frames
        Number of frames that are sampled at most. The default is enough for a single action.
    max_distance_meters
        Static points farther than this from all motion are removed as furniture, even if they touch the person.
    max_speckle_fraction
        In an image region where more than this fraction of the readings are isolated (see `count_speckles`), missing
        readings are attributed to random sensor dropouts, and not to a background that is out of range. In a video
        that shows only a silhouette, the measured fraction is about 0.02.
    min_neighbors
        A reading in front of the background counts as motion only if at least this many of its eight neighbouring
        pixels have nearly the same depth. Other readings are treated as noise.
    min_motion_fraction
        A connected component of voxels is treated as noise or a bystander if its number of moving points is less than
        this fraction of the largest such number of any component.
    skeleton_margin_meters
        If the video has `joint_bounds`, only points within this distance of those bounds are used. None uses all
        points.
    """

    focal_length_pixels: float = field(default=143, name="focal")
    max_frames: int = 48
    max_distance_meters: float = field(default=0.55, name="max_distance")
    max_speckle_fraction: float = field(default=0.15, name="max_speckle")
    min_neighbors: int = field(default=3, name="min_neighbours")
    min_motion_fraction: float = field(default=0.9, name="min_movement")
    skeleton_margin_meters: float | None = field(default=0.6, name="skeleton_margin")


class PersonPointCloud(NamedTuple):
    """The points of a person in all sampled frames of a depth video.

    Attributes
    ----------
    points
        Positions in metres, shape (n_points, 3).
    frame_indices
        Frame of each point in ascending order, shape (n_points,).
    frame_count
        Number of sampled frames, including those without points.
    pixel_pitch
        Width in metres that a point covers at a depth of 1 m.
    """

    points: Array
    frame_indices: Array
    frame_count: int
    pixel_pitch: float


def segment_person(video: DepthVideo, settings: DepthSegmentationSettings) -> PersonPointCloud:
    """Extract the points of the object that moves most and of everything connected to it, except the floor.

    Parameters
    ----------
    video
        Depth video from a static camera.
    settings
        Resolution and thresholds of the segmentation.

    Returns
    -------
    PersonPointCloud
        The person's points, in camera coordinates.
    """
    from actionlet.features.depth_segmentation_kernels import unproject_points_above_floor

    frames, rays = _downsample_video(video, settings)
    background_depths = _estimate_background_depths(frames, settings.max_speckle_fraction)
    floor_plane = fit_floor_plane(frames[0], rays)
    points, point_metadata = unproject_points_above_floor(
        frames, rays, floor_plane, background_depths, settings.min_neighbors
    )
    column_rays = rays[0]
    pixel_pitch = float(abs(column_rays[-1] - column_rays[0]) / len(column_rays))
    if video.joint_bounds and settings.skeleton_margin_meters:
        lower_bound, upper_bound = np.array(video.joint_bounds)
        margin_meters = settings.skeleton_margin_meters
        is_near_skeleton = (
            (points > lower_bound - margin_meters) & (points < upper_bound + margin_meters)
        ).all(axis=1)
        surface_area = ((points[is_near_skeleton, 2] * pixel_pitch) ** 2).sum()
        # If the region around the skeleton contains less surface than a body has, the skeleton is probably not in the
        # depth camera's coordinates, so the points are not cropped.
        if surface_area > _MIN_BODY_AREA_SQUARE_METERS * len(frames):
            points, point_metadata = points[is_near_skeleton], point_metadata[is_near_skeleton]
    if len(points):
        is_person = _compute_person_mask(points, point_metadata, settings)
        if not is_person.all():
            points, point_metadata = points.compress(is_person, 0), point_metadata.compress(is_person, 0)
    return PersonPointCloud(
        points=points,
        frame_indices=point_metadata[:, 0].copy(),
        frame_count=len(frames),
        pixel_pitch=pixel_pitch,
    )


def _downsample_video(
    video: DepthVideo, settings: DepthSegmentationSettings
) -> tuple[Array, tuple[Array, Array]]:
    """Subsample `video` in time and space, and return its frames and the directions of its pixels' rays.

    The frames are depths in metres, shape (n_frames, n_columns, n_rows). The directions are two arrays: the ratio x / z
    of each column and y / z of each row, in camera coordinates. A ratio times a depth gives a point's x or y.
    """
    from actionlet.features.depth_segmentation_kernels import downsample_frame, fill_holes

    raw_frames = video.sample(settings.max_frames)
    if raw_frames.dtype not in (np.uint16, np.float32):
        raw_frames = raw_frames.astype(np.float32)
    intrinsics = video.lens
    stride = max(1, round(intrinsics.fx / settings.focal_length_pixels))
    _, height, width = raw_frames.shape
    column_centers = np.arange(0, width, stride) + 0.5
    row_centers = np.arange(0, height, stride) + 0.5
    frames = np.zeros((len(raw_frames), len(column_centers), len(row_centers)), np.float32)
    for frame, raw_frame in zip(frames, raw_frames, strict=True):
        downsample_frame(raw_frame.T, video.unit, stride, frame)
    fill_holes(frames)
    column_rays = (column_centers - intrinsics.cx) / intrinsics.signed_fx
    row_rays = (intrinsics.cy - row_centers) / intrinsics.fy
    return frames, (column_rays, row_rays)


def _estimate_background_depths(frames: Array, max_speckle_fraction: float) -> Array:
    """Return the depth of the static background at each pixel, or infinity where it is out of range."""
    from actionlet.features.depth_segmentation_kernels import count_speckles

    reading_counts, speckle_counts = count_speckles(frames)
    max_depths = frames.max(axis=0)
    # A pixel's background is its largest depth over time. If the pixel has no reading in many frames, its background is
    # assumed to be out of the sensor's range, and gets an infinite depth. The exception is `has_dropouts`, where many
    # nearby readings are isolated, which indicates a surface whose readings are missing at random. There, the
    # background is the largest depth of the 3 x 3 neighbourhood.
    speckle_limits = max_speckle_fraction * ndimage.uniform_filter(reading_counts, 7) + 1e-3
    has_dropouts = ndimage.uniform_filter(speckle_counts, 7) > speckle_limits
    fallback_depths = np.where(has_dropouts, ndimage.maximum_filter(max_depths, 3), np.inf)
    is_mostly_empty = reading_counts < MIN_VALID_FRAME_FRACTION * len(frames)
    background_depths = np.where(is_mostly_empty, fallback_depths, max_depths)
    # At the outline of a static object, readings alternate between the object and the surface behind it. The minimum
    # filter makes the object's depth the background of those pixels, so neither reading counts as motion.
    return ndimage.minimum_filter(background_depths, 3).astype(np.float32)


def _compute_person_mask(points: Array, point_metadata: Array, settings: DepthSegmentationSettings) -> Array:
    """Return which `points` move, or are connected to the moving body in the first or the last frame.

    Connectivity in the other frames is ignored, because a hand may touch furniture during the action.
    `points` and `point_metadata` are as returned by `unproject_points_above_floor`.
    """
    from actionlet.features.depth_segmentation_kernels import compute_voxel_indices

    frame_indices = point_metadata[:, 0].copy()
    is_foreground = point_metadata[:, 1] > 0
    is_moving = point_metadata[:, 2] > 0
    moving_points = points.compress(is_moving, 0) if is_moving.sum() > MIN_MOVING_POINT_COUNT else points
    grid_origin, grid_shape = _fit_voxel_grid(moving_points)
    voxel_indices = compute_voxel_indices(points, grid_origin, VOXEL_SIZE_METERS, grid_shape)
    motion_counts = _count_points_per_voxel(
        compute_voxel_indices(moving_points, grid_origin, VOXEL_SIZE_METERS, grid_shape), grid_shape
    )
    endpoint_masks = []
    for frame_index in (frame_indices[0], frame_indices[-1]):
        start, stop = np.searchsorted(frame_indices, [frame_index, frame_index + 1])
        endpoint_masks.append(_compute_occupancy_mask(voxel_indices[start:stop], grid_shape))

    if settings.min_motion_fraction:
        component_labels = _label_components((motion_counts > 0) | endpoint_masks[0] | endpoint_masks[1])
        component_motion_counts = np.bincount(component_labels.ravel(), motion_counts.ravel())
        is_active_component = (
            component_motion_counts >= settings.min_motion_fraction * component_motion_counts.max()
        )
        motion_counts *= is_active_component[component_labels]

    body_mask = _compute_body_mask(endpoint_masks, motion_counts, settings)
    motion_mask = motion_counts > 0
    # A thin hand-held object is in front of the background, but its points have too few neighbours at the same depth to
    # be marked as moving. Foreground voxels near moving voxels are therefore kept too.
    foreground_mask = _count_points_per_voxel(voxel_indices[is_foreground], grid_shape) > 0
    object_mask = foreground_mask & ndimage.maximum_filter(motion_mask, 2 * CARRIED_OBJECT_RADIUS_VOXELS + 1)
    # A point outside the grid has the index after the last voxel, so the appended False excludes that point.
    return np.append(body_mask | motion_mask | object_mask, False)[voxel_indices]


def _fit_voxel_grid(moving_points: Array) -> tuple[Array, tuple[int, ...]]:
    """Return the minimum corner, in metres, and the shape of a voxel grid centred on `moving_points`."""
    sampled_points = moving_points[:: len(moving_points) // 1000 + 1]
    lower_bound, upper_bound = np.quantile(sampled_points, [0.02, 0.98], axis=0)
    extents_voxels = (upper_bound - lower_bound + 2 * GRID_MARGINS_METERS) / VOXEL_SIZE_METERS
    grid_shape = tuple(np.minimum(extents_voxels, MAX_VOXELS_PER_AXIS).astype(int).tolist())
    grid_origin = (lower_bound + upper_bound - VOXEL_SIZE_METERS * np.array(grid_shape)) / 2
    return grid_origin, grid_shape


def _count_points_per_voxel(voxel_indices: Array, grid_shape: tuple[int, ...]) -> Array:
    """Return the number of points in each voxel, shape `grid_shape`. Points outside the grid are ignored."""
    voxel_count = math.prod(grid_shape)
    return np.bincount(voxel_indices, minlength=voxel_count + 1)[:voxel_count].reshape(grid_shape)


def _compute_occupancy_mask(voxel_indices: Array, grid_shape: tuple[int, ...]) -> Array:
    """Return which voxels contain a point, shape `grid_shape`. Points outside the grid are ignored."""
    is_occupied = np.zeros(math.prod(grid_shape) + 1, bool)
    is_occupied[voxel_indices] = True
    return is_occupied[:-1].reshape(grid_shape)


def _compute_body_mask(
    endpoint_masks: list[Array], motion_counts: Array, settings: DepthSegmentationSettings
) -> Array:
    """Return the voxels of the body in the first and the last frame, including its static parts.

    `endpoint_masks` has the occupied voxels of those two frames, and `motion_counts` the number of moving points
    per voxel. All have the shape of the grid.
    """
    moving_indices = np.flatnonzero(motion_counts)
    body_mask = np.zeros(motion_counts.shape, bool)
    for endpoint_mask in endpoint_masks:
        component_labels = _label_components(endpoint_mask)
        # `[1:]` drops label 0, which is empty space, so `component_motion_counts[i]` belongs to label i + 1.
        component_motion_counts = np.bincount(
            component_labels.take(moving_indices), motion_counts.take(moving_indices), minlength=2
        )[1:]
        selected_indices = [component_motion_counts.argmax()]
        if settings.min_motion_fraction:
            # Other connected components with enough moving points are selected too, because the body may be
            # disconnected from an object that it lifts, or from a second person.
            min_motion_count = MIN_COMPONENT_MOTION_FRACTION * component_motion_counts.max()
            selected_indices.extend(np.flatnonzero(component_motion_counts > min_motion_count))
        body_mask |= np.isin(component_labels, 1 + np.array(selected_indices))

    column_motion_counts = (motion_counts * body_mask).sum(axis=1)
    is_outside_footprint = column_motion_counts < MIN_FOOTPRINT_MOTION_FRACTION * column_motion_counts.max()
    footprint_distances = ndimage.distance_transform_edt(is_outside_footprint)[:, None] * VOXEL_SIZE_METERS
    return ndimage.maximum_filter(body_mask, 3) & (footprint_distances <= settings.max_distance_meters)


def _label_components(voxel_mask: Array) -> Array:
    """Label the 26-connected components of `voxel_mask` from 1. Empty voxels get 0."""
    return ndimage.label(voxel_mask, np.ones((3, 3, 3)))[0]
