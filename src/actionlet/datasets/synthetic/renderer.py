"""Rendering of depth images of a synthetic body and the object in its hand, both modelled as sets of spheres."""

from dataclasses import dataclass

import numpy as np

from actionlet.core import Array, Camera, Skeleton

# A quarter of Kinect v1's image height of 480 pixels. Small images render faster.
IMAGE_HEIGHT_PIXELS = 120
# A quarter of Kinect v1's image width of 640 pixels.
IMAGE_WIDTH_PIXELS = 160
CAMERA = Camera.kinect(IMAGE_WIDTH_PIXELS, IMAGE_HEIGHT_PIXELS)
# The number of evenly spaced spheres that represent one bone.
_SPHERES_PER_BONE = 7
# The sphere radius of each of the thicker bones, keyed by the bone's child joint. The radii approximate an adult's
# body.
_BONE_RADII_METERS = {"spine": 0.14, "neck": 0.13, "head": 0.09, "left_knee": 0.07, "right_knee": 0.07}
# The radius of all other bones, which approximates that of an adult's limb.
_DEFAULT_BONE_RADIUS_METERS = 0.05
# For each object, the offsets of its spheres from the right hand, and their radius.
_OBJECT_SPHERES_METERS = {
    "ball": ([(0, 0.1, -0.05)], 0.12),
    "stick": ([(0, y, -0.03) for y in np.linspace(-0.25, 0.4, 16)], 0.03),
    "tray": ([(x, 0.04, z) for x in np.linspace(-0.2, 0.2, 9) for z in (-0.14, -0.07, 0)], 0.04),
}


@dataclass(frozen=True, eq=False)
class RenderedFrames:
    """A frame source for `DepthVideo` that renders frames on demand.

    Slicing it returns uint16 depth in millimetres, shape (n_frames, height, width). The background is 0.

    Attributes
    ----------
    positions
        Joint positions in camera coordinates, in metres, shape (n_frames, n_joints, 3).
    skeleton
        Joint names, in the order of axis 1 of `positions`.
    object_name
        The object in the right hand: "ball", "stick", "tray", or "" for none.
    """

    positions: Array
    skeleton: Skeleton
    object_name: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the entire video: (n_frames, height, width)."""
        return (len(self.positions), IMAGE_HEIGHT_PIXELS, IMAGE_WIDTH_PIXELS)

    def __getitem__(self, frame_slice: slice) -> Array:
        positions = self.positions[frame_slice]
        z_buffer = np.full((len(positions), IMAGE_HEIGHT_PIXELS, IMAGE_WIDTH_PIXELS), np.inf)
        bone_fractions = np.linspace(0, 1, _SPHERES_PER_BONE)[:, None]
        for parent_index, child_index in self.skeleton.edges:
            parent_positions = positions[:, None, parent_index]
            child_positions = positions[:, None, child_index]
            sphere_centers = (1 - bone_fractions) * parent_positions + bone_fractions * child_positions
            sphere_radius = _BONE_RADII_METERS.get(
                self.skeleton.joints[child_index], _DEFAULT_BONE_RADIUS_METERS
            )
            _draw_spheres(z_buffer, sphere_centers, sphere_radius)
        if self.object_name:
            sphere_offsets, sphere_radius = _OBJECT_SPHERES_METERS[self.object_name]
            _draw_spheres(
                z_buffer,
                positions[:, None, self.skeleton.index["right_hand"]] + sphere_offsets,
                sphere_radius,
            )
        return np.rint(np.where(np.isinf(z_buffer), 0, 1000 * z_buffer)).astype(np.uint16)


def _draw_spheres(z_buffer: Array, sphere_centers: Array, sphere_radius: float) -> None:
    """Draw the front surfaces of spheres into `z_buffer`, shape (n_frames, height, width), in place.

    `sphere_centers` has shape (n_frames, n_spheres, 3). All lengths are in metres.
    """
    pixel_radius = int(CAMERA.fx * sphere_radius / sphere_centers[..., 2].min()) + 1
    pixel_offsets = (
        np.mgrid[-pixel_radius : pixel_radius + 1, -pixel_radius : pixel_radius + 1].reshape(2, -1).T
    )
    projected_centers = CAMERA.project(sphere_centers)[:, :, None]
    center_depths = sphere_centers[..., 2:]
    pixel_coordinates = np.rint(projected_centers) + pixel_offsets
    # At a distance d from a sphere's centre, measured parallel to the image plane, the sphere's front surface is
    # sqrt(sphere_radius^2 - d^2) nearer to the camera than the centre. Multiplying by `center_depths / CAMERA.fx`
    # converts d from pixels to metres.
    squared_lateral_distances = (
        np.square(pixel_coordinates - projected_centers).sum(axis=-1) * (center_depths / CAMERA.fx) ** 2
    )
    squared_depth_offsets = sphere_radius**2 - squared_lateral_distances
    is_in_image = (pixel_coordinates >= 0).all(axis=-1) & (
        pixel_coordinates < [IMAGE_WIDTH_PIXELS, IMAGE_HEIGHT_PIXELS]
    ).all(axis=-1)
    is_covered = (squared_depth_offsets > 0) & is_in_image
    frame_indices, sphere_indices, _ = np.nonzero(is_covered)
    column_indices, row_indices = pixel_coordinates[is_covered].astype(np.intp).T
    surface_depths = center_depths[frame_indices, sphere_indices, 0] - np.sqrt(
        squared_depth_offsets[is_covered]
    )
    buffer_indices = (frame_indices * IMAGE_HEIGHT_PIXELS + row_indices) * IMAGE_WIDTH_PIXELS + column_indices
    np.minimum.at(z_buffer.reshape(-1), buffer_indices, surface_depths)
