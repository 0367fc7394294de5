"""Synthetic room backgrounds for depth silhouettes, to test robustness to unsegmented depth video."""

from dataclasses import dataclass, replace

import numpy as np

from actionlet.core import Array, DepthVideo


@dataclass(frozen=True, eq=False)
class SyntheticRoomSource:
    """A depth source in millimetres that renders a silhouette in a random room, with sensor noise and dropouts.

    Attributes
    ----------
    silhouette_video
        Depth video of a person, whose background pixels are 0.
    seed
        Seed of the room's geometry and of the noise.
    """

    silhouette_video: DepthVideo
    seed: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape (n_frames, height, width) of the video."""
        return (self.silhouette_video.n_frames, *self.silhouette_video.source.shape[1:])

    def __getitem__(self, frame_slice: slice) -> Array:
        rng = np.random.default_rng(self.seed)
        video = self.silhouette_video
        body_depths = np.ascontiguousarray(video.read(), dtype=np.float32) * np.float32(video.unit)
        middle_frame = body_depths[len(body_depths) // 2]
        rows, columns = np.nonzero(middle_frame)
        body_points = video.lens.unproject(columns, rows, middle_frame[rows, columns])
        room_depths = self._render_room(body_points, rng)
        depths = np.where(body_depths > 0, body_depths, room_depths.astype(np.float32))
        # Kinect's noise grows with the square of the distance (Khoshelham and Elberink 2012).
        depths += 0.0015 * depths**2 * rng.standard_normal(depths.shape, dtype=np.float32)
        # Drop 2% of the pixels at random, and six square patches in each frame.
        dropout_masks = rng.random(depths.shape, dtype=np.float32) < 0.02
        for dropout_mask in dropout_masks:
            patch_size = len(dropout_mask) // 30
            for top, left in rng.integers(0, dropout_mask.shape, (6, 2)):
                dropout_mask[top : top + patch_size, left : left + patch_size] = True
        is_out_of_range = depths > 8
        return np.where(dropout_masks | is_out_of_range, 0, 1000 * depths).astype(np.uint16)[frame_slice]

    def _render_room(self, body_points: Array, rng: np.random.Generator) -> Array:
        """Ray-cast a floor, two walls and three boxes around `body_points`, and return the depth image in metres."""
        rows, columns = np.indices(self.shape[1:]) + 1e-3
        rays = self.silhouette_video.lens.unproject(columns, rows, np.ones_like(rows))
        x, _, z = np.median(body_points, axis=0)
        floor_height = np.quantile(body_points[:, 1], 0.002)
        # Each plane is a pair of a normal vector and a point on the plane.
        floor_plane = ((0, -1, rng.uniform(-0.1, 0.1)), (x, floor_height, z))
        back_wall = ((rng.uniform(-0.3, 0.3), 0, 1), (x, 0, z + rng.uniform(0.7, 2.5)))
        side_sign = rng.choice([-1, 1])
        side_wall = ((side_sign, 0, 0), (x + side_sign * rng.uniform(1.4, 2.5), 0, 0))
        hit_depths = [
            np.asarray(normal) @ np.asarray(point) / (rays @ normal)
            for normal, point in (floor_plane, back_wall, side_wall)
        ]
        for _ in range(3):
            box_size = rng.uniform([0.4, 0.4, 0.4], [1, 1.7, 0.8])
            azimuth = rng.uniform(0, np.pi)
            box_offset = rng.uniform(1.1, 1.6) * np.array([np.cos(azimuth), 0, np.sin(azimuth)])
            min_corner = np.array([x, floor_height, z]) + box_offset - box_size * [0.5, 0, 0.5]
            # A ray hits the axis-aligned box if it enters the box's range on all three axes before it leaves any of
            # them (the slab method).
            slab_depths = np.stack([min_corner / rays, (min_corner + box_size) / rays])
            entry_depths = slab_depths.min(axis=0).max(axis=-1)
            exit_depths = slab_depths.max(axis=0).min(axis=-1)
            hit_depths.append(np.where(entry_depths < exit_depths, entry_depths, -1))
        # A value of `hit_depths` that is not positive means that the ray misses the surface. Such a value is replaced
        # by 20 m, which exceeds the 8 m limit above which `__getitem__` sets a pixel to 0.
        return np.where(np.array(hit_depths) > 0, hit_depths, 20).min(axis=0)


def add_room_background(silhouette_video: DepthVideo, seed: int) -> DepthVideo:
    """Return `silhouette_video` with its empty background replaced by the random room that `seed` determines."""
    return replace(
        silhouette_video,
        source=SyntheticRoomSource(silhouette_video, seed),
        unit=0.001,
        start=0.0,
        stamps=silhouette_video.times,
        window=(0, None),
    )
