"""Serialisation of clips to the JSON format that the `Player` class of static/player.js loads."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from actionlet.core import Array, Clip, DepthVideo
from actionlet.core.arrays import compute_nanquantile
from actionlet.core.person_pairs import align_positions_to_clip

# This value, the minimum of int16, stands for NaN in serialised positions. static/skeleton_renderer.js defines the same
# constant.
MISSING_COORDINATE = -32768
# Coordinates are scaled so that the largest magnitude becomes this value, which fits in int16.
MAX_QUANTIZED_COORDINATE = 32000
# The limit on people drawn besides the clip's main person. With the main person, the total is six, which is the most
# that a Kinect tracks.
MAX_OTHER_PEOPLE = 5
# Depth is quantised to this many grey levels, because few levels keep the PNG small.
_GRAY_LEVEL_COUNT = 15
# Valid depths are drawn with grey values from 255 down to `255 - _GRAY_VALUE_RANGE`, so even the farthest depth is
# brighter than an invalid pixel, which is black (0).
_GRAY_VALUE_RANGE = 180


def _encode_base64(content: bytes) -> str:
    """Encode `content` as Base64 text."""
    return base64.b64encode(content).decode()


def encode_png_data_url(png_content: bytes) -> str:
    """Encode an image as a data URL, so that a page can embed it.

    Parameters
    ----------
    png_content
        The bytes of a PNG file.

    Returns
    -------
    str
        A value for the `src` attribute of an image.
    """
    return "data:image/png;base64," + _encode_base64(png_content)


def serialize_clip(clip: Clip, max_frame_count: int) -> dict[str, Any]:
    """Convert the timestamps and joint positions of a clip to JSON-compatible values.

    Parameters
    ----------
    clip
        The clip, which may lack a skeleton.
    max_frame_count
        A longer clip is subsampled with a constant stride to at most this many frames.

    Returns
    -------
    dict
        The `SerializedClip` object of static/player.js. `times` is little-endian float32 in seconds, and `positions`
        is little-endian int16 of shape (n_frames, n_joints, 3) in arbitrary units. Both are encoded as Base64.
    """
    stride = max(math.ceil(clip.n_frames / max_frame_count), 1)
    times = clip.times[::stride].astype("<f4")
    serialized_clip: dict[str, Any] = {
        "name": clip.name,
        "times": _encode_base64(times.tobytes()),
        "hasDepth": clip.depth is not None,
    }
    if clip.positions is None or clip.skeleton is None:
        return serialized_clip
    other_clips = clip.others[:MAX_OTHER_PEOPLE]
    tracks = [clip.positions, *(align_positions_to_clip(clip, other_clip) for other_clip in other_clips)]
    main_track, *other_tracks = _quantize_tracks(np.asarray([track[::stride] for track in tracks]))
    return serialized_clip | {
        "jointNames": clip.skeleton.joints,
        "edges": clip.skeleton.edges,
        "axisCount": clip.positions.shape[2],
        "positions": _encode_base64(main_track.tobytes()),
        "personId": clip.person,
        "otherPeople": [
            {"personId": other_clip.person, "positions": _encode_base64(track.tobytes())}
            for other_clip, track in zip(other_clips, other_tracks, strict=True)
        ],
    }


def _quantize_tracks(tracks: Array) -> Array:
    """Centre `tracks` on the first person's median position, and scale them to int16.

    `tracks` has shape (n_people, n_frames, n_joints, n_axes). 2D tracks are padded with z = 0.
    """
    _, frame_count, _, axis_count = tracks.shape
    points = np.pad(tracks, [(0, 0), (0, 0), (0, 0), (0, 3 - axis_count)])
    sampled_points = points[0, :: frame_count // 100 + 1].reshape(-1, 3)
    points -= np.nan_to_num(compute_nanquantile(sampled_points, 0.5))
    max_magnitude = float(np.fmax(np.fmax.reduce(np.abs(points), axis=None), 1e-6))
    scale = max_magnitude / MAX_QUANTIZED_COORDINATE
    return np.nan_to_num(np.rint(points / scale), nan=MISSING_COORDINATE).astype("<i2")


def encode_depth_png(frames: Array, width_pixels: int) -> bytes:
    """Encode depth frames as one greyscale PNG, stacked vertically.

    Nearer pixels are brighter, and invalid pixels are black. Depths are binned into grey levels, and the bin
    edges are quantiles of the valid (positive) depths.

    Parameters
    ----------
    frames
        Depth images, shape (n_frames, n_rows, n_columns).
    width_pixels
        The frames are subsampled by the largest integer stride that leaves at least this width.

    Returns
    -------
    bytes
        The content of the PNG file.
    """
    stride = max(frames.shape[2] // width_pixels, 1)
    depths = np.nan_to_num(frames[:, ::stride, ::stride].astype(np.float32), posinf=0)
    sampled_depths = depths[depths > 0][::7]
    quantile_levels = np.linspace(0, 1, _GRAY_LEVEL_COUNT)
    bin_edges = np.unique(np.quantile(sampled_depths, quantile_levels)) if len(sampled_depths) else np.ones(1)
    gray_values = 255 - np.searchsorted(bin_edges, depths) * (_GRAY_VALUE_RANGE // len(bin_edges))
    pixels = np.where(depths > 0, gray_values, 0).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels.reshape(-1, pixels.shape[2])).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def undo_mirroring(frames: Array, video: DepthVideo) -> Array:
    """Flip the frames of a mirroring sensor, such as a Kinect, to match the player's unmirrored skeleton.

    Parameters
    ----------
    frames
        Depth images, shape (n_frames, n_rows, n_columns).
    video
        The source of `frames`, whose `lens.mirrored` is True if the frames are mirrored.

    Returns
    -------
    ndarray
        `frames`, flipped horizontally if they were mirrored.
    """
    return frames[..., ::-1] if video.lens.mirrored else frames


def serialize_depth_sprite(clip: Clip, max_frame_count: int, width_pixels: int) -> dict[str, Any]:
    """Convert the depth video of a clip to a sprite sheet: one image with the frames stacked vertically.

    Parameters
    ----------
    clip
        A clip that has a depth video.
    max_frame_count
        The maximum number of frames to sample from the video.
    width_pixels
        The approximate width of the sprite sheet.

    Returns
    -------
    dict
        The keys `depthSprite` (a data URL) and `spriteFrameCount`, to merge into the result of `serialize_clip`.
    """
    assert clip.depth is not None
    frames = clip.depth.sample(max_frame_count)
    png_content = encode_depth_png(undo_mirroring(frames, clip.depth), width_pixels)
    return {"depthSprite": encode_png_data_url(png_content), "spriteFrameCount": len(frames)}
