import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from actionlet.core import resolve_skeleton
from actionlet.features import fourier_pyramid, normalise, pairwise_positions
from actionlet.features.filtering import TrackSettings, clean_tracks
from actionlet.features.interpolation import interpolate_missing


@given(st.integers(0, 10_000))
def test_normalise_makes_features_invariant_to_translation_scale_and_yaw(synthetic_dataset, seed):
    rng = np.random.default_rng(seed)
    clip = synthetic_dataset.clips[seed % len(synthetic_dataset)]
    positions = interpolate_missing(clip.positions, clip.times).astype(float)
    rotation = Rotation.from_euler("y", rng.uniform(-np.pi, np.pi)).as_matrix()
    transformed_positions = positions @ rotation * rng.uniform(0.1, 1000) + rng.normal(0, 50, 3)
    clips = [(positions, clip.times, 5), (transformed_positions, clip.times, 5)]
    tracks, _ = clean_tracks(clips, TrackSettings())
    relative_positions = pairwise_positions(normalise(tracks, resolve_skeleton("kinect-v1")))
    features = fourier_pyramid(relative_positions.reshape(2, 32, -1))
    np.testing.assert_allclose(features[0], features[1], atol=1e-6)
    assert features.std() > 0.1
