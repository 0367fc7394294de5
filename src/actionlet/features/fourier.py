"""The Fourier Temporal Pyramid (Wang et al. 2012, section 3.3)."""

from functools import lru_cache

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError


def fourier_pyramid(series: Array, levels: int = 3, keep: float = 0.25) -> Array:
    """Compute the low-frequency magnitudes of each segment of a temporal pyramid (Wang et al. 2012, section 3.3).

    Parameters
    ----------
    series
        Time series, shape (n_clips, n_frames, n_channels).
    levels
        Number of pyramid levels. Level `l`, counted from 0, splits the frames into `2**l` segments.
    keep
        Number of coefficients per segment, as a fraction of the segment's length. At least one is computed.

    Returns
    -------
    ndarray
        Magnitudes divided by their segment's length, shape (n_clips, n_coefficients, n_channels). They are ordered by
        level, segment and frequency, so the magnitudes of level 0, whose only segment is the whole clip, come first.

    Raises
    ------
    InputError
        If `levels` or `keep` is out of range, or the last level has more segments than `series` has frames.
    """
    series = np.asarray(series)
    fourier_basis = _build_fourier_basis(series.shape[1], levels, keep).astype(
        np.result_type(series, np.float32)
    )
    # For a few low frequencies of many short series, one matrix product is faster than the FFT.
    fourier_coefficients = fourier_basis @ series
    np.square(fourier_coefficients, out=fourier_coefficients)
    squared_real, squared_imaginary = np.split(fourier_coefficients, 2, axis=1)
    power_spectrum = squared_real + squared_imaginary
    return np.sqrt(power_spectrum, out=power_spectrum)


@lru_cache(maxsize=16)
def _build_fourier_basis(frame_count: int, levels: int, keep: float) -> Array:
    """Return the real DFT rows of all segments, then the imaginary rows: shape (2 * n_coefficients, frame_count)."""
    if levels < 1:
        raise InputError(f"levels must be at least 1, got {levels}.")
    if not 0 < keep <= 1:
        raise InputError(f"keep must be greater than 0 and at most 1, got {keep}.")
    min_frame_count = 2 ** (levels - 1)
    if frame_count < min_frame_count:
        raise InputError(f"levels={levels} needs at least {min_frame_count} frames, got {frame_count}.")
    segment_bases = []
    for level in range(levels):
        for frame_indices in np.array_split(np.arange(frame_count), 2**level):
            coefficient_count = max(1, int(keep * len(frame_indices)))
            dft_matrix = np.fft.fft(np.eye(len(frame_indices)), norm="forward")
            segment_basis = np.zeros((coefficient_count, frame_count), dtype=complex)
            segment_basis[:, frame_indices] = dft_matrix[:coefficient_count]
            segment_bases.append(segment_basis)
    fourier_basis = np.concatenate(segment_bases)
    return np.concatenate([fourier_basis.real, fourier_basis.imag])
