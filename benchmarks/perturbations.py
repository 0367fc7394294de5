"""Perturbations that simulate differences between test and training recordings, for robustness tests."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError

Perturbation = Callable[[Clip, np.random.Generator], Clip]


def _get_positions(clip: Clip) -> Array:
    """Return the joint positions of `clip`, and raise `InputError` if it has none."""
    if clip.positions is None:
        raise InputError(f"{clip.name}: has no joint positions to perturb.")
    return clip.positions


def _rotate_clip(clip: Clip, axis: str, degrees: float) -> Clip:
    """Rotate all joint positions about a coordinate axis."""
    rotation_matrix = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    return clip.replace(positions=_get_positions(clip) @ rotation_matrix)


def _upsample_clip(clip: Clip, upsampling_factor: int, fps: float) -> Clip:
    """Interpolate `upsampling_factor` frames per frame interval linearly, and set the frame rate to `fps`."""
    positions = _get_positions(clip)
    interpolation_fractions = np.arange(upsampling_factor)[:, None, None] / upsampling_factor
    interpolated_positions = (
        positions[:-1, None] + interpolation_fractions * np.diff(positions, axis=0)[:, None]
    )
    return clip.replace(positions=interpolated_positions.reshape(-1, *positions.shape[1:]), fps=fps)


def _halve_frame_rate(clip: Clip, rng: np.random.Generator) -> Clip:
    """Drop every second frame."""
    return clip.replace(positions=_get_positions(clip)[::2], fps=clip.fps / 2)


def _reduce_amplitude(clip: Clip, rng: np.random.Generator) -> Clip:
    """Scale each joint's displacement from `reference_pose`, the first pose with the fewest NaN values, by 0.7."""
    positions = _get_positions(clip)
    reference_pose = positions[np.isnan(positions).sum(axis=(1, 2)).argmin()]
    return clip.replace(positions=reference_pose + 0.7 * (positions - reference_pose))


def _mask_joints(clip: Clip, rng: np.random.Generator) -> Clip:
    """Set at least 10% of the joint positions to NaN, in gaps that last a fifth of the clip."""
    positions = _get_positions(clip).copy()
    frame_count, joint_count, _ = positions.shape
    gap_frame_count = max(2, frame_count // 5)
    is_missing = np.zeros((frame_count, joint_count), bool)
    while is_missing.mean() < 0.1:
        start_index = rng.integers(frame_count - gap_frame_count + 1)
        is_missing[start_index : start_index + gap_frame_count, rng.integers(joint_count)] = True
    positions[is_missing] = np.nan
    return clip.replace(positions=positions)


def _add_pauses(clip: Clip, rng: np.random.Generator) -> Clip:
    """Prepend one second of the first pose and append one second of the last pose, with 4 mm of Gaussian noise."""
    positions = _get_positions(clip)
    pause_shape = (round(clip.fps), *positions.shape[1:])
    leading_pause = positions[0] + rng.normal(0, 0.004, pause_shape)
    trailing_pause = positions[-1] + rng.normal(0, 0.004, pause_shape)
    return clip.replace(positions=np.concatenate([leading_pause, positions, trailing_pause]), fps=clip.fps)


PERTURBATIONS: dict[str, Perturbation] = {
    "rotated by up to 90 degrees": lambda clip, rng: _rotate_clip(clip, "y", rng.uniform(-90, 90)),
    "camera tilted up 15 degrees": lambda clip, rng: _rotate_clip(clip, "x", 15),
    "camera tilted down 15 degrees": lambda clip, rng: _rotate_clip(clip, "x", -15),
    "half the frame rate": _halve_frame_rate,
    "double the frame rate": lambda clip, rng: _upsample_clip(clip, 2, fps=clip.fps * 2),
    "a third of the speed": lambda clip, rng: _upsample_clip(clip, 3, fps=clip.fps),
    "70% of the amplitude": _reduce_amplitude,
    "10% of joints missing in runs": _mask_joints,
    "1 s pause at each end": _add_pauses,
}
