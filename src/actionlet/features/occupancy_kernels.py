"""Numba kernels for Local Occupancy Patterns, in their own module so that only depth processing imports numba."""

from actionlet.core import Array
from actionlet.features.jit import compile_kernel


@compile_kernel
def _compute_pixel_range(
    coordinate: float, z: float, radius: float, focal_length: float, principal_point: float, pixel_count: int
) -> tuple[int, int]:
    """Return the start and stop of the pixels, along one image axis, onto which a sphere can project.

    The sphere's centre is at `coordinate` on that axis and at depth `z`. `coordinate`, `z` and `radius` are in metres,
    and the other arguments are in pixels.
    """
    min_z = max(z - radius, 1e-3)
    max_z = z + radius
    lower_edge = focal_length * (coordinate - radius)
    upper_edge = focal_length * (coordinate + radius)
    min_offset = min(lower_edge / min_z, lower_edge / max_z, upper_edge / min_z, upper_edge / max_z)
    max_offset = max(lower_edge / min_z, lower_edge / max_z, upper_edge / min_z, upper_edge / max_z)
    return int(max(principal_point + min_offset, 0)), int(min(principal_point + max_offset + 1, pixel_count))


@compile_kernel
def count_points(
    depth_frames: Array,
    joint_positions: Array,
    intrinsics: Array,
    bin_transform: Array,
    radius_meters: float,
    point_counts: Array,
) -> None:
    """Add each depth point near a joint to its bin of the cube around that joint.

    Parameters
    ----------
    depth_frames
        Shape (n_frames, n_rows, n_columns), with 0 where there is no reading.
    joint_positions
        Camera coordinates in metres, shape (n_frames, n_joints, 3). Joints without a positive z are skipped.
    intrinsics
        The camera's `signed_fx`, `fy`, `cx` and `cy` in pixels, followed by the length in metres of one unit of
        `depth_frames`.
    bin_transform
        Matrix of shape (3, 3) that maps an offset from the joint, as a row vector in metres, to an offset in bins.
    radius_meters
        Radius of the sphere that circumscribes the cube.
    point_counts
        Zero-filled output, shape (n_frames, n_joints, n_bins_x, n_bins_y, n_bins_z).
    """
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    depth_unit_meters = intrinsics[4]
    _, row_count, column_count = depth_frames.shape
    x_bin_count, y_bin_count, z_bin_count = point_counts.shape[2:]
    for frame_index in range(len(joint_positions)):
        for joint_index in range(joint_positions.shape[1]):
            joint_x = joint_positions[frame_index, joint_index, 0]
            joint_y = joint_positions[frame_index, joint_index, 1]
            joint_z = joint_positions[frame_index, joint_index, 2]
            if not joint_z > 0:
                continue
            left, right = _compute_pixel_range(joint_x, joint_z, radius_meters, fx, cx, column_count)
            top, bottom = _compute_pixel_range(joint_y, joint_z, radius_meters, -fy, cy, row_count)
            for column in range(left, right):
                x_over_z = (column - cx) / fx
                for row in range(top, bottom):
                    z = depth_frames[frame_index, row, column] * depth_unit_meters
                    if not (z > 0 and abs(z - joint_z) <= radius_meters):
                        continue
                    dx = x_over_z * z - joint_x
                    dy = (cy - row) * z / fy - joint_y
                    dz = z - joint_z
                    x_bin = dx * bin_transform[0, 0] + dy * bin_transform[1, 0] + dz * bin_transform[2, 0]
                    y_bin = dx * bin_transform[0, 1] + dy * bin_transform[1, 1] + dz * bin_transform[2, 1]
                    z_bin = dx * bin_transform[0, 2] + dy * bin_transform[1, 2] + dz * bin_transform[2, 2]
                    x_bin += x_bin_count / 2
                    y_bin += y_bin_count / 2
                    z_bin += z_bin_count / 2
                    if 0 <= x_bin < x_bin_count and 0 <= y_bin < y_bin_count and 0 <= z_bin < z_bin_count:
                        point_counts[frame_index, joint_index, int(x_bin), int(y_bin), int(z_bin)] += 1
