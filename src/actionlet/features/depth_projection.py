"""Front, side and top projections of a person's point cloud, and histograms of the edges in them."""

import numpy as np

from actionlet.core import Array
from actionlet.features.depth_segmentation import PersonPointCloud
from actionlet.features.random_features import evaluate_gaussian_windows, make_gaussian_windows

VIEWS = ("front", "side", "top")
# Cells per side of the grid in which edges are accumulated, before they are pooled into a coarser grid.
_FINE_CELLS_PER_SIDE = 12


def render_person_views(person: PersonPointCloud, size_pixels: int) -> Array:
    """Render orthographic depth images of a person from the front, the side and the top.

    Parameters
    ----------
    person
        The segmented points of all frames.
    size_pixels
        Width and height of each image.

    Returns
    -------
    ndarray
        Shape (n_frames, 3, size_pixels, size_pixels), with the views in the order of `VIEWS`. Row 0 is the bottom
        of the image. In the top view, row 0 is nearest to the camera. Empty pixels are 0, and the surfaces closest
        to the viewer are near 1.
    """
    from actionlet.features.depth_projection_kernels import rasterize_views

    views = np.zeros((person.frame_count, len(VIEWS), size_pixels, size_pixels), np.float32)
    if len(person.points):
        box_min, box_max = _compute_view_box(person)
        pixels_per_meter = size_pixels / (box_max - box_min)
        rasterize_views(
            person.points, person.frame_indices, person.pixel_pitch, box_min, pixels_per_meter, views
        )
    return views


def _compute_view_box(person: PersonPointCloud) -> tuple[Array, Array]:
    """Return the minimum and maximum corners of the rendered volume, in metres.

    The volume is the mean of two boxes. The first box bounds the points of all frames, so the action fills the image.
    The second box is sized by the person's height in the initial pose, so a larger movement covers more pixels.
    """
    action_min, action_max = np.quantile(person.points[::7].T, [0.0005, 0.9995], axis=1)
    # The initial pose is taken from every second point of the first three frames.
    initial_point_count = np.searchsorted(person.frame_indices, person.frame_indices[0] + 3)
    initial_points = person.points[:initial_point_count:2]
    (center_x, _, center_z), (_, top_y, _) = np.quantile(initial_points.T, [0.5, 0.998], axis=1)
    body_height = max(top_y - action_min[1], 0.1)
    body_min = np.array([center_x - body_height / 2, action_min[1], center_z - body_height / 2])
    body_max = np.array([center_x + body_height / 2, top_y + body_height / 4, center_z + body_height / 4])
    return (action_min + body_min) / 2, (action_max + body_max) / 2


def compute_edge_histograms(
    views: Array, step_count: int, motion_fraction: float, min_change: float
) -> tuple[Array, Array]:
    """Compute orientation histograms of the moving edges, and of the edges of the mean image.

    Parameters
    ----------
    views
        Result of `render_person_views`, shape (n_frames, 3, size_pixels, size_pixels).
    step_count
        Number of time steps into which the moving edges are pooled.
    motion_fraction
        How the steps are spaced: 0 gives each step an equal duration, and 1 gives each step an equal amount of
        image change, so that tempo and pauses have little effect. Other values blend the two spacings.
    min_change
        Smallest change of a pixel's value that is counted.

    Returns
    -------
    motion_histograms : ndarray
        Shape (step_count, 3, 4, 4, 2, 8), summing to 1. The axes are step, view, cell row, cell column, sign of
        the change (decrease, increase) and edge orientation.
    static_histograms : ndarray
        Shape (3, 8, 8, 8), summing to 1. The axes are view, cell row, cell column and edge orientation.
    """
    from actionlet.features.depth_projection_kernels import blur_images

    images = blur_images(views.reshape(-1, *views.shape[2:]))
    return (
        _compute_motion_histograms(images, step_count, motion_fraction, min_change),
        _compute_static_histograms(images.reshape(views.shape).mean(axis=0), min_change),
    )


def _compute_motion_histograms(
    images: Array, step_count: int, motion_fraction: float, min_change: float
) -> Array:
    """Return the `motion_histograms` of `compute_edge_histograms`, from the changes between consecutive frames.

    `images[3 * frame_index + view_index]` is one of the three `VIEWS` of a frame.
    """
    from actionlet.features.depth_projection_kernels import accumulate_edge_histograms

    view_count = len(VIEWS)
    image_pair_count = max(len(images) - view_count, view_count)
    fine_histograms = _allocate_fine_histograms(image_pair_count)
    accumulate_edge_histograms(images[:-view_count], images[view_count:], min_change, fine_histograms)
    histograms = _pool_cells(fine_histograms, 4).reshape(image_pair_count // view_count, -1)

    # Change that is present in most frames is sensor noise, so each bin's lower quartile over time is subtracted.
    noise_floor = np.sort(histograms, axis=0)[len(histograms) // 4] if len(histograms) > 3 else 0
    histograms = np.maximum(histograms - noise_floor, 0)

    frame_change_magnitudes = histograms.sum(axis=1) + 1e-9
    motion_increments = motion_fraction * frame_change_magnitudes / frame_change_magnitudes.sum()
    progress_increments = motion_increments + (1 - motion_fraction) / len(frame_change_magnitudes)
    frame_progress = np.cumsum(progress_increments) - progress_increments / 2
    histograms = evaluate_gaussian_windows(frame_progress, step_count) @ histograms
    return histograms.reshape(step_count, view_count, 4, 4, 2, 8) / (histograms.sum() + 1e-9)


def _compute_static_histograms(mean_views: Array, min_change: float) -> Array:
    """Return the `static_histograms` of `compute_edge_histograms` for the time-averaged images `mean_views`.

    `mean_views` has shape (3, size_pixels, size_pixels). `accumulate_edge_histograms` counts only the pixels that
    differ between two images, so each view is compared with an all-zero image.
    """
    from actionlet.features.depth_projection_kernels import accumulate_edge_histograms

    fine_histograms = _allocate_fine_histograms(len(VIEWS))
    accumulate_edge_histograms(np.zeros_like(mean_views), mean_views, min_change, fine_histograms)
    # Axis 3 is the sign of a pixel's change: 0 for a decrease and 1 for an increase. Compared with an all-zero image, a
    # pixel of `mean_views` can only increase, so only index 1 is kept.
    histograms = _pool_cells(fine_histograms, 8).reshape(len(VIEWS), 8, 8, 2, 8)[:, :, :, 1]
    return histograms / (histograms.sum() + 1e-9)


def _allocate_fine_histograms(image_count: int) -> Array:
    """Return zeros whose axes are image, cell row, cell column, sign of the change and edge orientation."""
    return np.zeros((image_count, _FINE_CELLS_PER_SIDE, _FINE_CELLS_PER_SIDE, 2, 8), np.float32)


def _pool_cells(fine_histograms: Array, cells_per_side: int) -> Array:
    """Downsample the spatial grid of `fine_histograms` to `cells_per_side` rows and columns, with Gaussian weights.

    `fine_histograms` has the shape from `_allocate_fine_histograms`. Its last two axes are flattened into n_bins, so
    the result has shape (n_images, cells_per_side, cells_per_side, n_bins).
    """
    image_count = len(fine_histograms)
    pooling_weights = make_gaussian_windows(_FINE_CELLS_PER_SIDE, cells_per_side)
    pooled_rows = pooling_weights @ fine_histograms.reshape(image_count, _FINE_CELLS_PER_SIDE, -1)
    return pooling_weights @ pooled_rows.reshape(image_count, cells_per_side, _FINE_CELLS_PER_SIDE, -1)


def mirror_histograms(histograms: Array, view_axis: int) -> Array:
    """Return the edge histograms of the left-right mirror image. The side view is unchanged.

    Parameters
    ----------
    histograms
        Either result of `compute_edge_histograms`, with any leading axes.
    view_axis
        Index of the view axis. The next two axes are cell row and cell column, and the last is orientation.

    Returns
    -------
    ndarray
        Same shape as `histograms`.
    """
    mirrored_orientations = (4 - np.arange(8)) % 8
    mirrored_histograms = np.flip(histograms, view_axis + 2)[..., mirrored_orientations]
    side_index = VIEWS.index("side")
    side_histograms = np.moveaxis(histograms, view_axis, 0)[side_index]
    np.moveaxis(mirrored_histograms, view_axis, 0)[side_index] = side_histograms
    return mirrored_histograms
