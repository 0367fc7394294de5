"""Reader for Acclaim motion capture: an AMC file of joint angles and the ASF file that defines its skeleton."""

import re
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.anatomy import SIDES
from actionlet.core.errors import InputError
from actionlet.core.skeleton import MAX_JOINTS
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import ACCLAIM
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.files import read_lines, read_text, wrap_read_errors
from actionlet.io.mocap.kinematics import (
    IDENTITY_ROTATION,
    apply_rotation,
    compose_axis_rotation,
    compose_constant_rotation,
    stack_joint_positions,
)
from actionlet.io.numeric_text import parse_number_rows
from actionlet.io.options import ReadOptions

# An ASF file stores lengths as inches multiplied by the `length` factor of its :units section.
METERS_PER_INCH = 0.0254
# The number of lines at the start of an AMC file that are searched for the :RADIANS keyword.
_MAX_HEADER_LINE_COUNT = 20
# The placeholder `parent_name` of the root bone. `_compute_distal_positions` maps this name to the world's origin and
# the identity rotation, so the root needs no special case.
_WORLD_NAME = ""

# The joint at the distal end (the end farther from the root) of each trunk and head bone. The keys are the bone names
# of the CMU and HDM05 motion capture data sets.
_DISTAL_JOINT_BY_AXIAL_BONE = {
    "root": "pelvis",
    "lowerback": "spine",
    "upperback": "chest",
    "thorax": "spine_shoulder",
    "lowerneck": "neck",
    "upperneck": "head",
    "head": "head_top",
}
# The joint at the distal end of each limb bone. In the file, these bone names have the prefix "l" (left) or "r"
# (right). A bone that maps to None is omitted from the clip.
_DISTAL_JOINT_BY_LIMB_BONE = {
    "hipjoint": "hip",
    "femur": "knee",
    "tibia": "ankle",
    "foot": "foot",
    "toes": "toe",
    "clavicle": "shoulder",
    "humerus": "elbow",
    "radius": "wrist",
    "wrist": "hand",
    "hand": None,
    "fingers": "hand_tip",
    "thumb": "thumb",
}
_DISTAL_JOINT_BY_BONE = _DISTAL_JOINT_BY_AXIAL_BONE | {
    side[0] + bone_name: f"{side}_{joint_name}" if joint_name else None
    for side in SIDES
    for bone_name, joint_name in _DISTAL_JOINT_BY_LIMB_BONE.items()
}


class _Bone(NamedTuple):
    """One bone of an ASF skeleton.

    Attributes
    ----------
    parent_name
        The name of the parent bone, or `_WORLD_NAME` for the root.
    rest_offset
        The vector from the bone's parent-side end to its other end in the rest pose, shape (3, 1), in file units.
    local_axes
        The rotation from the bone's coordinate system to the world's in the rest pose, shape (3, 3).
    degrees_of_freedom
        The meaning of each value on the bone's line in an AMC frame, such as "rx" (rotation about x) or "tz"
        (translation along z).
    """

    parent_name: str
    rest_offset: Array
    local_axes: Array
    degrees_of_freedom: list[str]


def read_acclaim(path: Path, options: ReadOptions) -> list[Clip]:
    """Read an AMC file together with its ASF skeleton.

    Parameters
    ----------
    path
        The AMC file. The ASF file must be in the same directory or in its parent.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip, with the position in metres of each bone's distal end (the end farther from the root).
    """
    skeleton_path = _find_skeleton_file(path)
    with wrap_read_errors(skeleton_path, "an ASF skeleton"):
        bone_by_name, meters_per_unit = _parse_skeleton(read_text(skeleton_path))
    channels_by_bone = _read_channels(path, bone_by_name)
    distal_positions = _compute_distal_positions(bone_by_name, channels_by_bone)
    joint_names = []
    joint_positions = []
    for bone_name in bone_by_name:
        if joint_name := _DISTAL_JOINT_BY_BONE.get(bone_name, bone_name):
            joint_names.append(joint_name)
            joint_positions.append(distal_positions[bone_name] * meters_per_unit)
    positions = stack_joint_positions(joint_positions, frame_count=channels_by_bone["root"].shape[1])
    track = RawTrack(path, positions, joint_names, units="m", producer=ACCLAIM)
    return apply_conventions([track], options)


def _compute_distal_positions(
    bone_by_name: dict[str, _Bone], channels_by_bone: dict[str, Array]
) -> dict[str, Array]:
    """Compute the position of each bone's distal end (the end farther from the root) by forward kinematics.

    Each position is in file units, and has shape (3, n_frames), or (3, 1) if it is constant.
    """
    position_by_bone = {_WORLD_NAME: np.zeros((3, 1), np.float32)}
    rotation_by_bone = {_WORLD_NAME: IDENTITY_ROTATION}
    for bone_name, bone in bone_by_name.items():
        rotation = rotation_by_bone[bone.parent_name]
        position = position_by_bone[bone.parent_name]
        bone_channels = list(zip(bone.degrees_of_freedom, channels_by_bone.get(bone_name, ()), strict=False))
        if bone_channels:
            rotation = compose_constant_rotation(rotation, bone.local_axes)
            # Each channel is one degree of freedom, and Acclaim applies a bone's rotations in the listed order. In a
            # matrix product, the rightmost factor is applied first. `compose_axis_rotation` appends a factor on the
            # right, so the channels are iterated in reverse to make the first channel the rightmost.
            for channel_name, channel_values in reversed(bone_channels):
                if channel_name[0] == "r":
                    rotation = compose_axis_rotation(rotation, "xyz".index(channel_name[1]), channel_values)
                elif channel_name[0] == "t":
                    unit_vector = np.eye(3, dtype=np.float32)["xyz".index(channel_name[1]), :, None]
                    position = position + unit_vector * channel_values
            rotation = compose_constant_rotation(rotation, bone.local_axes.T)
        rotation_by_bone[bone_name] = rotation
        position_by_bone[bone_name] = position + apply_rotation(rotation, bone.rest_offset)
    return position_by_bone


def _find_skeleton_file(amc_path: Path) -> Path:
    """Find the ASF file in the directory of `amc_path`, or else in that directory's parent.

    The ASF file whose stem is the longest prefix of the AMC file's stem is chosen, such as 07.asf for 07_01.amc.
    In the AMC file's stem, the prefix must not be followed by a letter or digit, so 0.asf does not match 07_01.amc.
    If no stem matches and the directory has exactly one ASF file, that file is chosen.
    """
    for directory in (amc_path.parent, amc_path.absolute().parent.parent):
        asf_paths = sorted(directory.glob("*.[aA][sS][fF]"), key=lambda asf_path: -len(asf_path.stem))
        for asf_path in asf_paths:
            if re.match(rf"{re.escape(asf_path.stem)}(?![^\W_])", amc_path.stem, re.I):
                return asf_path
        if len(asf_paths) == 1:
            return asf_paths[0]
    raise InputError(
        f"{amc_path}: no matching ASF skeleton file was found. Put it in the same directory, "
        "and name it with a prefix of the AMC file's name, such as 07.asf for 07_01.amc."
    )


@lru_cache(maxsize=16)
def _parse_skeleton(asf_text: str) -> tuple[dict[str, _Bone], float]:
    """Parse an ASF file into its bones, with parents before children, and the metres per unit of length."""
    uncommented_text = re.sub("#.*", "", asf_text.lower())
    # `section_tokens[0]` is the text before the first section. Section names and section bodies then alternate.
    section_tokens = re.split(r"^\s*:(\w+)", uncommented_text, flags=re.M)
    text_by_section = dict(zip(section_tokens[1::2], section_tokens[2::2], strict=True))

    unit_fields = _parse_fields(text_by_section.get("units", ""))
    root_fields = _parse_fields(text_by_section["root"])
    is_in_degrees = unit_fields.get("angle", ["deg"])[0].startswith("deg")
    radians_per_unit = np.pi / 180 if is_in_degrees else 1.0
    bone_blocks = re.split(r"\bbegin\b", text_by_section["bonedata"])[1 : MAX_JOINTS + 1]
    fields_by_bone = {bone_fields["name"][0]: bone_fields for bone_fields in map(_parse_fields, bone_blocks)}
    children_by_bone = _parse_fields(text_by_section["hierarchy"])

    root_angles = root_fields.get("orientation", ["0", "0", "0"])
    root_axis_order = root_fields.get("axis", ["xyz"])[0]
    root_bone = _Bone(
        parent_name=_WORLD_NAME,
        rest_offset=np.zeros((3, 1), np.float32),
        local_axes=_parse_euler_rotation(root_angles, root_axis_order, radians_per_unit),
        degrees_of_freedom=_validate_degrees_of_freedom(root_fields["order"]),
    )
    bone_by_name = {"root": root_bone}
    # Breadth-first traversal. Visited entries are popped from `children_by_bone` and `fields_by_bone`, so a cyclic
    # hierarchy cannot loop forever.
    bone_queue = ["root"]
    for parent_name in bone_queue:
        for bone_name in children_by_bone.pop(parent_name, ()):
            bone_fields = fields_by_bone.pop(bone_name)
            direction = np.array(bone_fields["direction"], np.float32).reshape(3, 1)
            bone_by_name[bone_name] = _Bone(
                parent_name=parent_name,
                rest_offset=direction * float(bone_fields["length"][0]),
                # The axis field holds three angles and then their order, such as "0 90 0 xyz".
                local_axes=_parse_euler_rotation(
                    bone_fields["axis"], bone_fields["axis"][3], radians_per_unit
                ),
                degrees_of_freedom=_validate_degrees_of_freedom(bone_fields.get("dof", [])),
            )
            bone_queue.append(bone_name)
    return bone_by_name, METERS_PER_INCH / float(unit_fields.get("length", ["1"])[0])


def _parse_fields(text: str) -> dict[str, list[str]]:
    """Map the first token of each non-empty line of `text` to the line's remaining tokens."""
    return {tokens[0]: tokens[1:] for tokens in map(str.split, text.splitlines()) if tokens}


def _parse_euler_rotation(angle_tokens: list[str], axis_order: str, radians_per_unit: float) -> Array:
    """Convert the angles about x, y and z, applied in `axis_order`, to a rotation matrix of shape (3, 3)."""
    rotation = IDENTITY_ROTATION
    for axis_name in reversed(axis_order):
        axis = "xyz".index(axis_name)
        angle_radians = float(angle_tokens[axis]) * radians_per_unit
        rotation = compose_axis_rotation(rotation, axis, np.array([angle_radians]))
    return rotation[..., 0]


def _validate_degrees_of_freedom(tokens: list[str]) -> list[str]:
    """Return `tokens` if each is a rotation (rx), a translation (tx) or a length (l), or raise ValueError."""
    if not all(re.fullmatch("[rt][xyz]|l", token) for token in tokens):
        raise ValueError(f"unknown degrees of freedom {' '.join(tokens)[:40]}")
    return tokens


def _read_channels(path: Path, bone_by_name: dict[str, _Bone]) -> dict[str, Array]:
    """Read each bone's values from an AMC file, shape (n_degrees_of_freedom, n_frames), with angles in radians."""
    file_lines = read_lines(path)
    # Header lines are blank, comments (#) or keywords (:).
    header_line_count = next(
        (index for index, line in enumerate(file_lines) if line.strip()[:1] not in ("", "#", ":")), 0
    )
    data_lines = list(filter(None, map(str.strip, file_lines[header_line_count:])))
    # A frame is a line with the frame number and then one line per bone, in the same order in every frame.
    lines_per_frame = next(
        (index for index, line in enumerate(data_lines) if index > 0 and line.isdigit()), len(data_lines)
    )
    bone_names = [line.split()[0] for line in data_lines[1:lines_per_frame]]
    if not data_lines or not data_lines[0].isdigit() or "root" not in map(str.lower, bone_names):
        raise InputError(
            f"{path}: expected a frame number, followed by a line for the root and for each bone."
        )
    if trailing_line_count := len(data_lines) % lines_per_frame:
        raise InputError(
            f"{path}: expected {lines_per_frame} lines per frame, but the last frame has {trailing_line_count}. "
            "The file appears to be truncated."
        )
    is_in_radians = any(line.strip().upper() == ":RADIANS" for line in file_lines[:_MAX_HEADER_LINE_COUNT])
    radians_per_unit = 1.0 if is_in_radians else np.pi / 180
    channels_by_bone = {}
    for line_offset, bone_name in enumerate(bone_names, 1):
        bone = bone_by_name.get(bone_name.lower())
        if bone is None:
            raise InputError(f"{path}: the bone {bone_name[:40]!r} is not defined in the ASF skeleton.")
        value_lines = list(map(str.removeprefix, data_lines[line_offset::lines_per_frame], repeat(bone_name)))
        channel_count = len(bone.degrees_of_freedom)
        try:
            channel_values = parse_number_rows(value_lines, path, channel_count)
        except InputError:
            # The caught error has a line number relative to `value_lines`, which would be wrong for the file, so the
            # error is discarded. An empty `channel_values` fails the length check below, which raises an error that
            # names the bone instead.
            channel_values = np.empty(0)
        if len(channel_values) != len(value_lines):
            raise InputError(
                f"{path}: expected {bone_name} with {channel_count} values on line {line_offset} of every frame."
            )
        channel_scales = [
            radians_per_unit if channel_name[0] == "r" else 1 for channel_name in bone.degrees_of_freedom
        ]
        channels_by_bone[bone_name.lower()] = (channel_values * channel_scales).T.astype(
            np.float32, order="C"
        )
    return channels_by_bone
