"""Local Occupancy Patterns: histograms of the depth points around each joint (Wang et al. 2012, section 3.2)."""

import numpy as np

from actionlet.core import Array, Camera

# Default number of bins along the x, y and z axes of the cube around a joint.
OCCUPANCY_BINS = (6, 6, 4)
# Default edge length of the cube around a joint, large enough to contain a hand-held object. Wang et al. 2012 give
# their sizes in pixels, which correspond to no fixed length in metres.
OCCUPANCY_CUBE_SIZE_METERS = 0.4
# Default slope of the sigmoid in `local_occupancy`. The sigmoid's input is the slope times the fraction of a bin's
# camera-facing side that a surface covers. A fraction of 0 gives 0.5, and a fraction of 1/3 gives 1 / (1 + exp(-10 /
# 3)) = 0.97, which is close to the maximum of 1.
OCCUPANCY_SIGMOID_SLOPE = 10.0


def compute_occupancy_counts(
    depth_frames: Array,
    joint_positions: Array,
    camera: Camera,
    depth_unit_meters: float = 0.001,
    bin_counts: tuple[int, int, int] = OCCUPANCY_BINS,
    cube_size_meters: float = OCCUPANCY_CUBE_SIZE_METERS,
    rotation: Array | None = None,
) -> Array:
    """Count the depth points in each bin of a cube centred on each joint.

    Parameters
    ----------
    depth_frames
        Shape (n_frames, n_rows, n_columns), with 0 where there is no reading.
    joint_positions
        Camera coordinates in metres, shape (n_frames, n_joints, 3).
    camera
        Intrinsics of `depth_frames`.
    depth_unit_meters
        Length of one unit of `depth_frames`.
    bin_counts
        Number of bins along the cube's x, y and z axes.
    cube_size_meters
        Edge length of the cube.
    rotation
        Matrix of shape (3, 3) that maps row vectors from the camera's axes to the cube's. None is the identity.

    Returns
    -------
    ndarray
        Integers of shape (n_frames, n_joints, *bin_counts).
    """
    from actionlet.features.occupancy_kernels import count_points

    point_counts = np.zeros((*joint_positions.shape[:2], *bin_counts), dtype=np.int32)
    rotation = np.eye(3) if rotation is None else rotation.astype(np.float64)
    bin_transform = rotation * np.array(bin_counts) / cube_size_meters
    intrinsics = np.array([camera.signed_fx, camera.fy, camera.cx, camera.cy, depth_unit_meters])
    radius_meters = cube_size_meters * np.sqrt(3) / 2
    count_points(
        depth_frames,
        joint_positions.astype(np.float64),
        intrinsics,
        bin_transform,
        radius_meters,
        point_counts,
    )
    return point_counts


def local_occupancy(
    depth: Array,
    joints: Array,
    camera: Camera,
    unit: float = 0.001,
    bins: tuple[int, int, int] = OCCUPANCY_BINS,
    size: float = OCCUPANCY_CUBE_SIZE_METERS,
    turn: Array | None = None,
    slope: float = OCCUPANCY_SIGMOID_SLOPE,
) -> Array:
    """Compute the Local Occupancy Pattern of each joint (Wang et al. 2012, equation 2).

    Each bin's point count is divided by the number of pixels that the bin covers, so the result is independent of
    distance and resolution.

    Parameters
    ----------
    depth
        Depth frames, shape (n_frames, n_rows, n_columns), with 0 where there is no reading.
    joints
        Joint positions in camera coordinates, in metres, shape (n_frames, n_joints, 3).
    camera
        Intrinsics of `depth`.
    unit
        Length in metres of one unit of `depth`.
    bins
        Number of bins along the x, y and z axes of the cube around each joint.
    size
        Edge length of the cube in metres.
    turn
        Rotation of shape (3, 3) that maps row vectors from the camera's axes to the cube's. None is the identity.
    slope
        Factor that is applied to the normalised count before the sigmoid.

    Returns
    -------
    ndarray
        Shape (n_frames, n_joints, n_bins), with the bins flattened. Values run from 0.5 for an empty bin to 1.
    """
    point_counts = compute_occupancy_counts(
        depth, joints, camera, depth_unit_meters=unit, bin_counts=bins, cube_size_meters=size, rotation=turn
    ).reshape(*joints.shape[:2], -1)
    joint_depths = np.fmax(joints[..., 2:], 0.1)
    pixels_per_bin = camera.fx * camera.fy * size**2 / (bins[0] * bins[1] * joint_depths**2)
    return 1 / (1 + np.exp(-(slope / pixels_per_bin * point_counts).astype(np.float32)))
