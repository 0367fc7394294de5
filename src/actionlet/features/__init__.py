"""Feature extraction as functions on arrays."""

from actionlet.features.fourier import fourier_pyramid
from actionlet.features.normalization import normalise
from actionlet.features.occupancy import local_occupancy
from actionlet.features.pairwise import pairwise_positions

__all__ = ["fourier_pyramid", "local_occupancy", "normalise", "pairwise_positions"]
