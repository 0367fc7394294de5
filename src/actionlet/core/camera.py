"""The pinhole camera model of depth video."""

from dataclasses import dataclass

import numpy as np

from actionlet.core.arrays import Array


@dataclass(frozen=True)
class Camera:
    """The intrinsics of a pinhole camera at the origin that looks along +z, with y up.

    Attributes
    ----------
    fx, fy
        The focal lengths in pixels.
    cx, cy
        The principal point in pixels. Pixel centres have integer coordinates.
    mirrored
        Whether the image is flipped horizontally, as the images of Kinect v1 and v2 are. +x points to the right in a
        mirrored image, and to the left in an unmirrored image.
    distortion
        OpenCV's coefficients k1, k2, p1, p2, k3, k4, k5 and k6. Omitted trailing coefficients are 0.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    mirrored: bool = True
    distortion: tuple[float, ...] = ()

    @classmethod
    def kinect(cls, width: int, height: int) -> Camera:
        """Return the nominal intrinsics of a Kinect.

        Parameters
        ----------
        width, height
            The image size in pixels.

        Returns
        -------
        Camera
            Kinect v2 for 512 x 424 images, and otherwise a camera with the field of view of Kinect v1.
        """
        focal_length = 365.5 if (width, height) == (512, 424) else 285.6 * width / 320
        return cls(fx=focal_length, fy=focal_length, cx=(width - 1) / 2, cy=(height - 1) / 2)

    @property
    def signed_fx(self) -> float:
        """The horizontal focal length in pixels: `fx` if `mirrored`, else `-fx`, because +x then points left."""
        return self.fx if self.mirrored else -self.fx

    def project(self, points: Array) -> Array:
        """Project 3D points to pixel coordinates.

        Parameters
        ----------
        points
            Shape (..., 3), in metres.

        Returns
        -------
        ndarray
            Shape (..., 2): the column and the row in the undistorted frames that `DepthVideo.read` returns.
        """
        x, y, z = np.moveaxis(points, -1, 0)
        return np.stack([self.cx + self.signed_fx * x / z, self.cy - self.fy * y / z], axis=-1)

    def unproject(self, column: Array, row: Array, z: Array) -> Array:
        """Convert pixel coordinates and their depths to 3D points.

        Parameters
        ----------
        column, row
            Pixel coordinates in an undistorted frame, broadcastable to the shape of `z`.
        z
            The depth of each pixel, in metres.

        Returns
        -------
        ndarray
            Shape (*z.shape, 3), in metres.
        """
        return np.stack([(column - self.cx) * z / self.signed_fx, (self.cy - row) * z / self.fy, z], axis=-1)

    def undistorted(self, frames: Array) -> Array:
        """Remove lens distortion.

        Resampling is nearest-neighbour, because interpolating between a near and a far pixel would give a depth at
        which there is no surface.

        Parameters
        ----------
        frames
            Depth frames, shape (n_frames, n_rows, n_columns).

        Returns
        -------
        ndarray
            Same shape as `frames`, with 0 for pixels that map outside the original image.
        """
        if not self.distortion:
            return frames
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, *[0.0] * 8)[:8]
        height, width = frames.shape[1:]
        x, y = np.meshgrid((np.arange(width) - self.cx) / self.fx, (np.arange(height) - self.cy) / self.fy)
        squared_radius = x**2 + y**2
        radial_factor = np.polyval([k3, k2, k1, 1], squared_radius) / np.polyval(
            [k6, k5, k4, 1], squared_radius
        )
        distorted_x = x * radial_factor + 2 * p1 * x * y + p2 * (squared_radius + 2 * x**2)
        distorted_y = y * radial_factor + p1 * (squared_radius + 2 * y**2) + 2 * p2 * x * y
        source_columns = np.rint(self.cx + self.fx * distorted_x).astype(int)
        source_rows = np.rint(self.cy + self.fy * distorted_y).astype(int)
        is_inside = (
            (source_columns >= 0) & (source_columns < width) & (source_rows >= 0) & (source_rows < height)
        )
        # Multiplying `source_rows` and `source_columns` by `is_inside` replaces out-of-range indices with 0.
        # The last multiplication sets the output pixels that had such indices to 0.
        return frames[:, source_rows * is_inside, source_columns * is_inside] * is_inside
