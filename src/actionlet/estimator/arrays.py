"""Conversion of arrays of joint positions to clips."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Array, Clip, Skeleton
from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.core.layouts import LAYOUTS, resolve_skeleton

type SkeletonLike = Skeleton | str | Sequence[str]


class ArrayLayout(NamedTuple):
    """The properties of a clip that an array of joint positions does not state.

    Attributes
    ----------
    skeleton
        The joints, or None to number them.
    fps
        Frames per second, or None for `DEFAULT_FPS`.
    """

    skeleton: Skeleton | None
    fps: float | None


def parse_array_layout(skeleton: SkeletonLike | None, fps: float | None) -> ArrayLayout:
    """Validate the estimator parameters `skeleton` and `fps`.

    Parameters
    ----------
    skeleton
        A `Skeleton`, a layout name, the joint names, or None.
    fps
        Frames per second, or None.

    Returns
    -------
    ArrayLayout
        The parsed values.
    """
    if fps is not None and not (isinstance(fps, Real) and 0 < fps < np.inf):
        raise InputError(f"`fps` must be a positive number, got {fps!r}.")
    is_name_sequence = np.ndim(skeleton) == 1 and all(isinstance(name, str) for name in skeleton)  # type: ignore[arg-type, union-attr]
    if not (is_name_sequence or isinstance(skeleton, Skeleton | str | None)):
        raise InputError(
            f"`skeleton` must be a layout name, a list of joint names or a Skeleton, got {skeleton!r}."
        )
    return ArrayLayout(None if skeleton is None else resolve_skeleton(skeleton), fps and float(fps))


def convert_to_positions(values: Any, name: str) -> Array:
    """Convert one clip's array or tensor to joint positions, without its padding.

    A frame has no person if all its coordinates are NaN or equal, as in padding with zeros. Such frames are removed
    from both ends of the clip, and are NaN elsewhere.

    Parameters
    ----------
    values
        Numbers of shape (n_frames, n_joints, 2 or 3): an array, a masked array, a torch tensor or nested lists.
    name
        The clip's name in error messages.

    Returns
    -------
    ndarray
        Shape (n_unpadded_frames, n_joints, n_axes), with NaN for missing joints.
    """
    if hasattr(values, "detach"):
        # NumPy cannot convert a torch tensor that requires gradients, is on a GPU or has the dtype bfloat16.
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        array = np.asanyarray(values)
        # pandas produces arrays of Python objects, in which None marks a missing value.
        array = array.astype(float) if array.dtype == object and array.ndim == 3 else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: cannot be converted to an array of numbers: {error}") from None
    if not array.ndim:
        raise InputError(
            f"{name}: expected a Clip, a path or an array of joint positions, got {type(values).__name__}."
        )
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name}: joint positions must be real numbers, got the dtype {array.dtype}.")
    if not array.size:
        raise InputError(f"{name}: is empty: expected at least one frame and one joint, got {array.shape}.")
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise InputError(
            f"{name}: expected the shape (n_frames, n_joints, 2 or 3), got {array.shape}. "
            "Reshape or transpose the array, and remove channels such as confidence."
        )
    with np.errstate(over="ignore"):
        positions = np.ma.filled(array.astype(np.float32), np.nan)
    coordinates = positions.reshape(len(positions), -1)
    is_empty = np.isnan(coordinates).all(axis=1)
    if positions.shape[1] > 1:
        is_empty |= (coordinates == coordinates[:, :1]).all(axis=1)
    positions[is_empty] = np.nan
    valid_indices = np.flatnonzero(~is_empty)
    return positions[valid_indices[0] : valid_indices[-1] + 1] if len(valid_indices) else positions


def make_array_clips(arrays_by_name: dict[str, Any], layout: ArrayLayout) -> list[Clip]:
    """Convert arrays of joint positions to clips.

    Parameters
    ----------
    arrays_by_name
        The arguments of `convert_to_positions`, by clip name.
    layout
        The joints and the frame rate of all arrays. Without a skeleton, the first array determines the joint count.

    Returns
    -------
    list of Clip
        One clip for each array.
    """
    clips: list[Clip] = []
    skeleton = layout.skeleton
    for name, values in arrays_by_name.items():
        positions = convert_to_positions(values, name)
        if skeleton and positions.shape[1] != len(skeleton):
            raise InputError(
                f"{name}: expected the shape (n_frames, {len(skeleton)}, n_axes) for {len(skeleton)} joints, got "
                f"{tuple(np.shape(values))}. Transpose the array or, if it has other joints, pass "
                "Clip(array, skeleton, fps)."
            )
        clips.append(Clip(positions, skeleton, layout.fps, name=name))
        skeleton = clips[0].skeleton
    return clips


def warn_about_unnamed_joints(joint_count: int) -> None:
    """Suggest the built-in layouts for training arrays without joint names, if any has their number of joints.

    Parameters
    ----------
    joint_count
        The number of joints in the arrays.
    """
    if layout_names := [name for name, skeleton in LAYOUTS.items() if len(skeleton) == joint_count]:
        emit_warning(
            "The joints of the arrays have no names, which lowers accuracy. Pass `skeleton`: the joint names, "
            f"or a layout of {joint_count} joints ({format_list(layout_names)})."
        )
