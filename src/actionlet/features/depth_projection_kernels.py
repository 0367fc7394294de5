"""Numba kernels that render a person's three views and accumulate their edge histograms."""

import numpy as np

from actionlet.core import Array
from actionlet.features.jit import compile_kernel

# Assumed extent of the body behind the surface that the camera measures.
BODY_THICKNESS_METERS = 0.05


@compile_kernel
def rasterize_views(
    points: Array,
    frame_indices: Array,
    pixel_pitch: float,
    box_min: Array,
    pixels_per_meter: Array,
    views: Array,
) -> None:
    """Draw each point into the front, side and top views of its frame.

    Parameters
    ----------
    points
        Positions in metres, shape (n_points, 3).
    frame_indices
        Frame of each point, shape (n_points,).
    pixel_pitch
        Width in metres that a point covers at a depth of 1 m.
    box_min
        Minimum corner of the rendered volume in metres, shape (3,).
    pixels_per_meter
        Scale along each axis, shape (3,).
    views
        Zero-filled output, shape (n_frames, 3, size_pixels, size_pixels). Front and top pixels approach 1 as
        the surface gets closer to the viewer. The side view is a binary silhouette.
    """
    size_pixels = views.shape[2]
    for point_index in range(len(points)):
        x = (points[point_index, 0] - box_min[0]) * pixels_per_meter[0]
        y = (points[point_index, 1] - box_min[1]) * pixels_per_meter[1]
        z = (points[point_index, 2] - box_min[2]) * pixels_per_meter[2]
        if not (0 <= x < size_pixels and 0 <= y < size_pixels and 0 <= z < size_pixels):
            continue
        half_width = 0.5 * pixel_pitch * points[point_index, 2]
        min_x = int(max(x - half_width * pixels_per_meter[0], 0))
        max_x = int(min(x + half_width * pixels_per_meter[0], size_pixels - 1))
        min_y = int(max(y - half_width * pixels_per_meter[1], 0))
        max_y = int(min(y + half_width * pixels_per_meter[1], size_pixels - 1))
        min_z = int(z)
        max_z = int(min(z + BODY_THICKNESS_METERS * pixels_per_meter[2], size_pixels - 1))
        frame_index = frame_indices[point_index]
        front_value = 1 - 0.75 * z / size_pixels
        top_value = 0.25 + 0.75 * y / size_pixels
        for pixel_x in range(min_x, max_x + 1):
            for pixel_y in range(min_y, max_y + 1):
                views[frame_index, 0, pixel_y, pixel_x] = max(
                    views[frame_index, 0, pixel_y, pixel_x], front_value
                )
            for pixel_z in range(min_z, max_z + 1):
                views[frame_index, 2, pixel_z, pixel_x] = max(
                    views[frame_index, 2, pixel_z, pixel_x], top_value
                )
        for pixel_y in range(min_y, max_y + 1):
            for pixel_z in range(min_z, max_z + 1):
                views[frame_index, 1, pixel_y, pixel_z] = 1


@compile_kernel
def blur_images(images: Array) -> Array:
    """Apply a 3 x 3 binomial filter with zero padding.

    Parameters
    ----------
    images
        Shape (n_images, size_pixels, size_pixels).

    Returns
    -------
    ndarray
        Same shape as `images`.
    """
    size_pixels = images.shape[1]
    blurred_images = np.empty_like(images)
    row_sums = np.zeros((size_pixels + 2, size_pixels), np.float32)
    padded_row = np.zeros(size_pixels + 2, np.float32)
    for image_index in range(len(images)):
        for y in range(size_pixels):
            for x in range(size_pixels):
                padded_row[x + 1] = images[image_index, y, x]
            for x in range(size_pixels):
                row_sums[y + 1, x] = padded_row[x] + padded_row[x + 1] + padded_row[x + 1] + padded_row[x + 2]
        for y in range(size_pixels):
            for x in range(size_pixels):
                weighted_sum = row_sums[y, x] + row_sums[y + 1, x] + row_sums[y + 1, x] + row_sums[y + 2, x]
                blurred_images[image_index, y, x] = weighted_sum * np.float32(1 / 16)
    return blurred_images


@compile_kernel
def accumulate_edge_histograms(
    previous_images: Array, next_images: Array, min_change: float, histograms: Array
) -> None:
    """Add each pixel that differs between two images to the histogram of its cell.

    A pixel's weight is its absolute change times its gradient magnitude, split between two orientation bins.

    Parameters
    ----------
    previous_images, next_images
        The images to compare, each of shape (n_images, size_pixels, size_pixels).
    min_change
        Smallest absolute difference that is counted.
    histograms
        Output, shape (n_images, n_cells, n_cells, 2, 8). The last two axes are the sign of the change
        (decrease, increase) and the orientation of the gradient.
    """
    size_pixels = previous_images.shape[1]
    cell_size_pixels = size_pixels // histograms.shape[1]
    for image_index in range(len(previous_images)):
        previous_image = previous_images[image_index]
        next_image = next_images[image_index]
        for y in range(1, size_pixels - 1):
            for x in range(1, size_pixels - 1):
                temporal_difference = next_image[y, x] - previous_image[y, x]
                if abs(temporal_difference) < min_change:
                    continue
                previous_gradient_x = previous_image[y, x + 1] - previous_image[y, x - 1]
                previous_gradient_y = previous_image[y + 1, x] - previous_image[y - 1, x]
                gradient_x = previous_gradient_x + next_image[y, x + 1] - next_image[y, x - 1]
                gradient_y = previous_gradient_y + next_image[y + 1, x] - next_image[y - 1, x]
                # `pseudo_angle_bins` approximates the gradient's angle without an arctangent: it runs from -2 for a
                # gradient along -y to 2 along +y, and one bin is 45 degrees. `angle_bins` reflects it if `gradient_x`
                # is negative, and adds a full turn of 8 bins so that the result is positive.
                pseudo_angle_bins = 2 * gradient_y / (abs(gradient_x) + abs(gradient_y) + 1e-9)
                angle_bins = 8 + pseudo_angle_bins if gradient_x >= 0 else 12 - pseudo_angle_bins
                edge_weight = abs(temporal_difference) * np.sqrt(
                    gradient_x * gradient_x + gradient_y * gradient_y
                )
                lower_bin = int(angle_bins)
                lower_weight = edge_weight * (lower_bin + 1 - angle_bins)
                upper_weight = edge_weight * (angle_bins - lower_bin)
                cell_row, cell_column = y // cell_size_pixels, x // cell_size_pixels
                sign_index = int(temporal_difference > 0)
                histograms[image_index, cell_row, cell_column, sign_index, lower_bin % 8] += lower_weight
                histograms[image_index, cell_row, cell_column, sign_index, (lower_bin + 1) % 8] += (
                    upper_weight
                )
