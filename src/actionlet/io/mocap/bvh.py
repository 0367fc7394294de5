"""Reader for Biovision Hierarchy (BVH) files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.core.joint_names import standardize_joint_names
from actionlet.core.skeleton import MAX_JOINTS
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import BVH
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.files import make_frame_count_error, read_text
from actionlet.io.mocap.kinematics import (
    IDENTITY_ROTATION,
    apply_rotation,
    compose_axis_rotation,
    stack_joint_positions,
)
from actionlet.io.numeric_text import parse_count, parse_number, parse_number_rows
from actionlet.io.options import ReadOptions

_MOTION_HEADER_PATTERN = re.compile(
    r"^[ \t]*MOTION\s+Frames\s*:\s*(?P<frame_count>\S+)\s+Frame\s*Time\s*:\s*(?P<frame_time>\S+)", re.I | re.M
)
_CHANNEL_NAME_PATTERN = re.compile("[xyz](position|rotation)", re.I)


@dataclass
class _Joint:
    """One joint of the HIERARCHY section.

    Attributes
    ----------
    name
        The name as written in the file.
    parent_index
        The index of the parent joint in file order, or None for a root.
    offset
        The position (x, y, z) in the parent's coordinate system, in file units.
    channel_names
        The joint's columns in the MOTION section, in lower case, such as "xrotation".
    """

    name: str
    parent_index: int | None
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channel_names: list[str] = field(default_factory=list)


def read_bvh(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a BVH file and compute its joint positions by forward kinematics.

    Parameters
    ----------
    path
        The BVH file.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip. End Sites, the unnamed end points of the joint hierarchy, are omitted.
    """
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    motion_header = _MOTION_HEADER_PATTERN.search(text)
    if motion_header is None:
        raise InputError(
            f"{path}: expected a BVH HIERARCHY section, followed by MOTION, Frames and Frame Time."
        )
    joints = _parse_hierarchy(text[: motion_header.start()].splitlines(), path)
    declared_frame_count = parse_count(motion_header["frame_count"], str(path), "a frame count")
    frame_time_seconds = parse_number(motion_header["frame_time"], str(path))

    motion_lines = text[motion_header.end() :].splitlines()
    first_line_number = text.count("\n", 0, motion_header.end()) + 1
    line_numbers = range(first_line_number, first_line_number + len(motion_lines))
    channel_count = sum(len(joint.channel_names) for joint in joints)
    channel_values = parse_number_rows(motion_lines, path, channel_count, line_numbers)
    frame_count = len(channel_values)
    if frame_count < declared_frame_count:
        raise make_frame_count_error(path, declared_frame_count, frame_count)

    joint_positions = _compute_joint_positions(joints, channel_values)
    first_joint_index = 1 if _has_floor_root(joints) else 0
    positions = stack_joint_positions(joint_positions[first_joint_index:], frame_count)
    joint_names = [joint.name for joint in joints[first_joint_index:]]
    fps = round(1 / frame_time_seconds, 2) if frame_time_seconds > 0 else None
    return apply_conventions([RawTrack(path, positions, joint_names, fps=fps, producer=BVH)], options)


def _compute_joint_positions(joints: list[_Joint], channel_values: Array) -> list[Array]:
    """Compute each joint's world position, shape (3, n_frames or 1), from values of shape (n_frames, n_channels)."""
    frame_count = len(channel_values)
    channel_iterator = iter(channel_values.T.astype(np.float32, order="C"))
    world_positions: list[Array] = []
    world_rotations: list[Array] = []
    for joint in joints:
        if joint.parent_index is None:
            parent_position = np.zeros((3, 1), np.float32)
            parent_rotation = IDENTITY_ROTATION
        else:
            parent_position = world_positions[joint.parent_index]
            parent_rotation = world_rotations[joint.parent_index]
        local_offset = np.array(joint.offset, np.float32)[:, None]
        rotation = parent_rotation
        for channel_name in joint.channel_names:
            axis = "xyz".index(channel_name[0])
            if channel_name.endswith("position"):
                # A position channel replaces that coordinate of `local_offset` instead of being added to it.
                local_offset = np.broadcast_to(local_offset, (3, frame_count)).copy()
                local_offset[axis] = next(channel_iterator)
            else:
                rotation = compose_axis_rotation(rotation, axis, np.radians(next(channel_iterator)))
        world_positions.append(parent_position + apply_rotation(parent_rotation, local_offset))
        world_rotations.append(rotation)
    return world_positions


def _has_floor_root(joints: list[_Joint]) -> bool:
    """Return whether the root joint's only child is the pelvis.

    Such a root is assumed to be a reference point on the floor instead of a body joint, so `read_bvh` omits it.
    """
    standard_names = standardize_joint_names([joint.name for joint in joints])
    root_child_count = sum(joint.parent_index == 0 for joint in joints)
    return "pelvis" in standard_names[1:2] and root_child_count == 1


def _parse_hierarchy(lines: list[str], path: Path) -> list[_Joint]:
    """Parse the lines of the HIERARCHY section into joints, in file order."""
    joints: list[_Joint] = []
    # The indices of the joints whose braces are open. An End Site (the unnamed end point of a joint chain) is not a
    # joint, so None is pushed instead of an index.
    joint_stack: list[int | None] = []
    for line_number, line in enumerate(lines, 1):
        source_location = f"{path}, line {line_number}"
        keyword, *argument_tokens = line.replace("{", " ").replace("}", " ").split() or [""]
        keyword = keyword.upper()
        current_joint_index = joint_stack[-1] if joint_stack else None
        if keyword in ("ROOT", "JOINT"):
            if len(joints) >= MAX_JOINTS:
                raise InputError(f"{path}: exceeds the limit of {MAX_JOINTS} joints.")
            joints.append(_Joint(name=" ".join(argument_tokens), parent_index=current_joint_index))
            joint_stack.append(len(joints) - 1)
        elif keyword == "END":
            joint_stack.append(None)
        elif keyword == "OFFSET" and current_joint_index is None:
            # `current_joint_index` is None inside an End Site, whose offset is not used.
            pass
        elif keyword == "OFFSET" and current_joint_index is not None and len(argument_tokens) == 3:
            joints[current_joint_index].offset = [
                parse_number(token, source_location) for token in argument_tokens
            ]
        elif (
            keyword == "CHANNELS"
            and current_joint_index is not None
            and all(map(_CHANNEL_NAME_PATTERN.fullmatch, argument_tokens[1:]))
        ):
            # `argument_tokens[0]` is the channel count, and the remaining tokens are the channel names.
            joints[current_joint_index].channel_names = [token.lower() for token in argument_tokens[1:]]
        elif joints and keyword:
            raise InputError(
                f"{source_location}: expected JOINT, OFFSET or CHANNELS with its values, "
                f"found {line.strip()[:40]!r}."
            )
        remaining_depth = max(len(joint_stack) - line.count("}"), 0)
        del joint_stack[remaining_depth:]
    if not joints:
        raise InputError(f"{path}: the HIERARCHY section has no joints.")
    if joint_stack:
        raise InputError(f"{path}: the HIERARCHY section has unbalanced braces.")
    return joints
