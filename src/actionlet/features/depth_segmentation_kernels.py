"""Numba kernels for person segmentation, in their own module so that only depth processing imports numba.

Frames are indexed by column and then by row. A depth of 0 means that the pixel has no reading.
"""

import numpy as np

from actionlet.core import Array
from actionlet.features.jit import compile_kernel

# Two depth readings belong to one surface if they differ by less than this fraction of the depth. The noise of a
# Kinect depth camera at 4 m is about 1%.
SURFACE_TOLERANCE_FRACTION = 0.03
# A reading is foreground if the background depth exceeds the reading by this fraction of the reading plus
# `FOREGROUND_MARGIN_METERS`.
FOREGROUND_MARGIN_FRACTION = 0.05
# The fixed margin by which the background must be behind a reading, in addition to `FOREGROUND_MARGIN_FRACTION`.
FOREGROUND_MARGIN_METERS = 0.05


@compile_kernel
def downsample_frame(raw_frame: Array, depth_unit_meters: float, stride: int, output_frame: Array) -> None:
    """Reduce each block of pixels to the mean of two adjacent readings that belong to one surface.

    Only the 2 x 2 pixels at the block's top left corner are read. Taking the first pair of them with nearly equal
    depths skips missing readings and isolated outliers, such as the false depths between the outline of a body and the
    wall behind it. If there is no such pair, the output stays 0.

    Parameters
    ----------
    raw_frame
        Depths in the sensor's units, shape (width, height).
    depth_unit_meters
        Length of one unit of `raw_frame`.
    stride
        Side of a block, in pixels.
    output_frame
        Zero-filled output in metres, shape (n_columns, n_rows).
    """
    for column in range(output_frame.shape[0]):
        for row in range(output_frame.shape[1]):
            left, top = column * stride, row * stride
            right = min(left + 1, raw_frame.shape[0] - 1)
            bottom = min(top + 1, raw_frame.shape[1] - 1)
            top_left = raw_frame[left, top] * depth_unit_meters
            top_right = raw_frame[right, top] * depth_unit_meters
            bottom_left = raw_frame[left, bottom] * depth_unit_meters
            bottom_right = raw_frame[right, bottom] * depth_unit_meters
            if top_left + top_right + bottom_left + bottom_right == 0:
                continue
            for depth, neighbor_depth in (
                (top_left, bottom_right),
                (top_right, bottom_left),
                (top_left, top_right),
                (bottom_left, bottom_right),
                (top_left, bottom_left),
                (top_right, bottom_right),
            ):
                if depth > 0 and abs(depth - neighbor_depth) < SURFACE_TOLERANCE_FRACTION * depth:
                    output_frame[column, row] = (depth + neighbor_depth) / 2
                    break


@compile_kernel
def fill_holes(frames: Array) -> None:
    """Fill in place each missing reading from an adjacent frame, if the two nearest frames have similar depths.

    Parameters
    ----------
    frames
        Depths in metres, shape (n_frames, n_columns, n_rows). Fewer than three frames are left unchanged.
    """
    frame_count = len(frames)
    if frame_count < 3:
        return
    for frame_index in range(frame_count):
        # The first frame has no previous frame and uses frame 2 instead. The last frame has no next frame and uses
        # frame `frame_index - 2` instead.
        previous_depths = frames[frame_index - 1 if frame_index > 0 else 2].ravel()
        next_depths = frames[frame_index + 1 if frame_index + 1 < frame_count else frame_index - 2].ravel()
        depths = frames[frame_index].ravel()
        for pixel_index in range(len(depths)):
            previous_depth = previous_depths[pixel_index]
            depth_change = abs(previous_depth - next_depths[pixel_index])
            is_same_surface = depth_change < SURFACE_TOLERANCE_FRACTION * previous_depth
            is_hole = (depths[pixel_index] == 0) & is_same_surface
            depths[pixel_index] = previous_depth if is_hole else depths[pixel_index]


@compile_kernel
def count_speckles(frames: Array) -> tuple[Array, Array]:
    """Count the readings and the isolated readings (speckles) of each pixel over all frames.

    Parameters
    ----------
    frames
        Depths in metres, shape (n_frames, n_columns, n_rows).

    Returns
    -------
    reading_counts : ndarray
        Number of frames in which the pixel has a reading, shape (n_columns, n_rows).
    speckle_counts : ndarray
        Number of those frames in which both horizontal or both vertical neighbours have no reading. Same shape.
    """
    reading_counts = np.zeros(frames.shape[1:], np.float32)
    speckle_counts = np.zeros(frames.shape[1:], np.float32)
    last_column, last_row = frames.shape[1] - 1, frames.shape[2] - 1
    for frame in frames:
        for column in range(last_column + 1):
            for row in range(last_row + 1):
                if frame[column, row] != 0:
                    horizontal_sum = frame[max(column - 1, 0), row] + frame[min(column + 1, last_column), row]
                    vertical_sum = frame[column, max(row - 1, 0)] + frame[column, min(row + 1, last_row)]
                    reading_counts[column, row] += 1
                    speckle_counts[column, row] += horizontal_sum == 0 or vertical_sum == 0
    return reading_counts, speckle_counts


@compile_kernel
def unproject_points_above_floor(
    frames: Array,
    rays: tuple[Array, Array],
    floor_plane: Array,
    background_depths: Array,
    min_neighbor_count: int,
) -> tuple[Array, Array]:
    """Convert the readings above the floor to 3D points, and classify each as foreground and as moving.

    Parameters
    ----------
    frames
        Depths in metres, shape (n_frames, n_columns, n_rows).
    rays
        The ratio x / z of each column, and y / z of each row.
    floor_plane
        Unit normal followed by the offset in metres, shape (4,).
    background_depths
        Depth of the static background in metres, shape (n_columns, n_rows).
    min_neighbor_count
        Threshold for rejecting noise. A point in front of `background_depths` (foreground) is evidence of motion, but
        an isolated point may be a sensor error. A foreground point is therefore marked as moving only if at least this
        many of its eight neighbouring pixels differ from its depth by less than `SURFACE_TOLERANCE_FRACTION` of that
        depth.

    Returns
    -------
    points : ndarray
        Positions in metres, shape (n_points, 3), ordered by frame.
    metadata : ndarray
        Integers of shape (n_points, 3). The columns are the frame index, whether the point is in front of the
        background, and whether it is moving.
    """
    points = np.empty((np.count_nonzero(frames), 3), np.float32)
    point_metadata = np.empty((len(points), 3), np.int16)
    point_count = 0
    for frame_index in range(len(frames)):
        for column in range(frames.shape[1]):
            for row in range(frames.shape[2]):
                z = frames[frame_index, column, row]
                if not z > 0:
                    continue
                x, y = rays[0][column] * z, rays[1][row] * z
                if x * floor_plane[0] + y * floor_plane[1] + z * floor_plane[2] > floor_plane[3]:
                    points[point_count, 0], points[point_count, 1], points[point_count, 2] = x, y, z
                    min_background_depth = (1 + FOREGROUND_MARGIN_FRACTION) * z + FOREGROUND_MARGIN_METERS
                    is_foreground = background_depths[column, row] > min_background_depth
                    point_metadata[point_count, 0] = frame_index
                    point_metadata[point_count, 1] = is_foreground
                    point_metadata[point_count, 2] = (
                        is_foreground
                        and _count_surface_neighbors(frames[frame_index], column, row) >= min_neighbor_count
                    )
                    point_count += 1
    return points[:point_count], point_metadata[:point_count]


@compile_kernel
def _count_surface_neighbors(frame: Array, column: int, row: int) -> int:
    """Count a pixel's eight neighbours whose depth is within `SURFACE_TOLERANCE_FRACTION` of the pixel's depth."""
    z = frame[column, row]
    # `neighbor_count` starts at -1, because the loops also count the pixel itself.
    neighbor_count = -1
    for neighbor_column in range(max(column - 1, 0), min(column + 2, frame.shape[0])):
        for neighbor_row in range(max(row - 1, 0), min(row + 2, frame.shape[1])):
            neighbor_count += abs(frame[neighbor_column, neighbor_row] - z) < SURFACE_TOLERANCE_FRACTION * z
    return neighbor_count


@compile_kernel
def compute_voxel_indices(
    points: Array, grid_origin: Array, voxel_size_meters: float, grid_shape: tuple[int, int, int]
) -> Array:
    """Compute the index of each point's voxel in the flattened grid.

    Parameters
    ----------
    points
        Positions in metres, shape (n_points, 3).
    grid_origin
        Minimum corner of the grid in metres, shape (3,).
    voxel_size_meters
        Edge length of a voxel.
    grid_shape
        Number of voxels along each axis.

    Returns
    -------
    ndarray
        Shape (n_points,). A point outside the grid gets the index after the last voxel.
    """
    voxel_indices = np.full(len(points), grid_shape[0] * grid_shape[1] * grid_shape[2], np.int32)
    for point_index in range(len(points)):
        x = (points[point_index, 0] - grid_origin[0]) / voxel_size_meters
        y = (points[point_index, 1] - grid_origin[1]) / voxel_size_meters
        z = (points[point_index, 2] - grid_origin[2]) / voxel_size_meters
        if 0 <= x < grid_shape[0] and 0 <= y < grid_shape[1] and 0 <= z < grid_shape[2]:
            voxel_indices[point_index] = (int(x) * grid_shape[1] + int(y)) * grid_shape[2] + int(z)
    return voxel_indices
