"""Write and decode small colour videos for the video tests."""

from fractions import Fraction

import av
import numpy as np

from actionlet.io.video.decoding import decode_frames


def write_video(path, images, times_seconds=None, rotation_degrees=0, codec="libx264", **container_options):
    """Encode RGB `images` at 30 fps, or at `times_seconds`, and return `path`.

    A nonzero `rotation_degrees` is stored as the display rotation tag, and does not change the pixels.
    """
    height, width, _ = images[0].shape
    with av.open(path, "w", options=container_options) as container:
        stream = container.add_stream(codec, 30, width=width, height=height)
        if times_seconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation_degrees:
            stream.set_display_rotation(rotation_degrees)
        for frame_index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = frame_index if times_seconds is None else round(1000 * times_seconds[frame_index])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def make_noise_images(frame_count):
    """Return random RGB images, shape (frame_count, 48, 64, 3)."""
    return np.random.default_rng(0).integers(0, 255, (frame_count, 48, 64, 3), np.uint8)


def decode_all_images(path):
    """Return the RGB image of every frame, by sampling faster than any test video's frame rate."""
    _, frames = decode_frames(path, sampling_fps=1000)
    return [image for _, image in frames]
