"""A random depth video that the depth reader tests write in each format, and the assertion that it was read back."""

import numpy as np

# Shape (n_frames, height, width), at a resolution of Azure Kinect.
SAMPLE_DEPTH_MM = np.random.default_rng(0).integers(500, 5000, (12, 288, 320), dtype=np.uint16)


def assert_equals_sample_depth(depth_video):
    """Assert that `depth_video` holds `SAMPLE_DEPTH_MM`, both in full and in a strided time slice."""
    expected_meters = SAMPLE_DEPTH_MM / 1000
    np.testing.assert_allclose(depth_video.read() * depth_video.unit, expected_meters, atol=1e-5)
    sliced_video = depth_video.between(depth_video.times[5], depth_video.times[9])
    np.testing.assert_allclose(
        sliced_video.read(step=2) * depth_video.unit, expected_meters[5:10:2], atol=1e-5
    )
