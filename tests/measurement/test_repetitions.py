import numpy as np
import pytest

from actionlet.measurement.repetitions import compute_spectral_arc_length


def test_compute_spectral_arc_length_matches_published_value_for_gaussian():
    speeds = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    # The expected value is from the documentation of the reference implementation of SPARC (spectral arc length).
    assert compute_spectral_arc_length(speeds, 0.01) == pytest.approx(-1.41403, abs=1e-4)
