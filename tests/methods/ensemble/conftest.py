"""Fixtures for the tests of the Actionlet Ensemble's solvers."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_blobs():
    """Return a function that draws 3D points from one Gaussian for each class, and returns them with their labels."""

    def draw_points(seed, point_count=24, class_count=3, noise_std=1.0):
        rng = np.random.default_rng(seed)
        labels = np.arange(point_count) % class_count
        class_means = rng.normal(size=(class_count, 3))
        return class_means[labels] + noise_std * rng.normal(size=(point_count, 3)), labels

    return draw_points
