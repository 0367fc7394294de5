"""Estimation of the floor plane in a depth image with RANSAC (Fischler and Bolles 1981)."""

import numpy as np

from actionlet.core import Array

# `fit_floor_plane` shifts the fitted plane upwards by this margin, so that noisy floor readings lie below the plane.
# Points below the plane are discarded, which also removes the soles of the person's feet.
FLOOR_MARGIN_METERS = 0.05
# The floor is at the bottom of the image, so planes are sampled from this fraction of the points, lowest first.
BOTTOM_POINT_FRACTION = 0.15
# Number of planes that are sampled, each through three random points.
SAMPLED_PLANE_COUNT = 200
# Upper limit on how many of the `SAMPLED_PLANE_COUNT` random planes are evaluated as candidates for the floor. Only
# planes that are roughly horizontal (see `MIN_NORMAL_Y`) are candidates.
MAX_CANDIDATE_COUNT = 60
# A plane counts as roughly horizontal if the y component of its unit normal exceeds this value. The value is about
# cos(45 degrees), so the camera may be tilted by up to 45 degrees.
MIN_NORMAL_Y = 0.7
# A point within this distance of a plane is an inlier.
INLIER_DISTANCE_METERS = 0.03
# A point more than this distance below a candidate floor plane lowers that plane's score by `BELOW_PLANE_PENALTY`.
BELOW_PLANE_DISTANCE_METERS = 0.1
# A candidate floor plane's score is its inlier count minus this factor times the number of points below the plane.
# Those points are penalised because nothing is visible below a real floor.
BELOW_PLANE_PENALTY = 5
# An image with fewer readings than this, counted in every second row and column, is assumed to have no floor.
MIN_POINT_COUNT = 100
# `fit_floor_plane` returns `NO_FLOOR_PLANE` if no candidate plane reaches this score. The score is the plane's inlier
# count minus `BELOW_PLANE_PENALTY` times the number of points below the plane.
MIN_INLIER_COUNT = 30
# Minimum standard deviation of the inliers in the direction of their largest spread. A floor is wide, so the limit
# rejects a plane whose inliers cover a small region, such as the person's two feet.
MIN_INLIER_STD_METERS = 0.4
# The result when no floor is found. The normal is zero and the offset is -1, so every point passes the test for being
# above the floor, `point @ normal > offset`.
NO_FLOOR_PLANE = np.array([0, 0, 0, -1.0])


def fit_floor_plane(frame: Array, rays: tuple[Array, Array]) -> Array:
    """Fit a plane just above the largest horizontal surface that has nothing below it.

    Parameters
    ----------
    frame
        Depths in metres, shape (n_columns, n_rows), with 0 where there is no reading.
    rays
        The ratio x / z of each column, and y / z of each row.

    Returns
    -------
    ndarray
        The upward unit normal followed by the offset in metres, shape (4,), or `NO_FLOOR_PLANE`. A point is above
        the floor if its dot product with the normal exceeds the offset.
    """
    column_indices, row_indices = np.nonzero(frame[::2, ::2])
    z = frame[2 * column_indices, 2 * row_indices]
    points = np.stack([rays[0][2 * column_indices] * z, rays[1][2 * row_indices] * z, z], axis=1)
    if len(points) < MIN_POINT_COUNT:
        return NO_FLOOR_PLANE
    is_near_bottom = row_indices >= np.quantile(row_indices, 1 - BOTTOM_POINT_FRACTION)
    normals, plane_offsets = _sample_horizontal_planes(points[is_near_bottom])
    heights_above_plane = normals @ points.T - plane_offsets[:, None]
    is_inlier = np.abs(heights_above_plane) < INLIER_DISTANCE_METERS
    below_plane_counts = (heights_above_plane < -BELOW_PLANE_DISTANCE_METERS).sum(axis=1)
    plane_scores = is_inlier.sum(axis=1) - BELOW_PLANE_PENALTY * below_plane_counts
    if plane_scores.max(initial=0) < MIN_INLIER_COUNT:
        return NO_FLOOR_PLANE
    inliers = points[is_inlier[plane_scores.argmax()]]
    principal_variances, principal_axes = np.linalg.eigh(np.cov(inliers.T))
    normal = principal_axes[:, 0] * np.sign(principal_axes[1, 0])
    if principal_variances[2] < MIN_INLIER_STD_METERS**2 or normal[1] < MIN_NORMAL_Y:
        return NO_FLOOR_PLANE
    return np.append(normal, normal @ inliers.mean(axis=0) + FLOOR_MARGIN_METERS)


def _sample_horizontal_planes(points: Array) -> tuple[Array, Array]:
    """Return the upward unit normals and the offsets of roughly horizontal planes through random `points`."""
    triangles = points[np.random.default_rng(0).integers(len(points), size=(3, SAMPLED_PLANE_COUNT))]
    normals = np.cross(triangles[1] - triangles[0], triangles[2] - triangles[0])
    normals *= (np.sign(normals[:, 1]) / (np.linalg.norm(normals, axis=1) + 1e-12))[:, None]
    candidate_indices = np.flatnonzero(normals[:, 1] > MIN_NORMAL_Y)[:MAX_CANDIDATE_COUNT]
    normals = normals[candidate_indices]
    return normals, np.vecdot(normals, triangles[0, candidate_indices])
