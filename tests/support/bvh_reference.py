"""A minimal BVH reader built on SciPy's rotations, as an oracle that shares no code with `actionlet.io`."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation


class BvhJoint(NamedTuple):
    """One joint's motion.

    Attributes
    ----------
    local_rotation
        The rotation relative to the parent joint, one per frame.
    world_position
        Shape (n_frames, 3), in file units.
    """

    local_rotation: Rotation
    world_position: np.ndarray


def read_bvh_joints(path):
    """Return a `BvhJoint` for each joint name, in file order. End sites are omitted."""
    hierarchy_text, motion_text = path.read_text().split("MOTION")
    frame_lines = motion_text.strip().splitlines()[2:]
    channel_columns = iter(np.loadtxt(frame_lines).T)
    frame_count = len(frame_lines)
    tokens = iter(hierarchy_text.split())
    joint_by_name = {}
    # The world rotation and position of each joint whose braces are open.
    transform_stack = [(Rotation.identity(frame_count), np.zeros((frame_count, 3)))]
    for token in tokens:
        if token in ("ROOT", "JOINT"):
            joint_name = next(tokens)
        elif token == "End":
            transform_stack.append(None)
        elif token == "}":
            transform_stack.pop()
        elif token == "OFFSET":
            offset = [float(next(tokens)) for _ in range(3)]
        elif token == "CHANNELS":
            translation = np.tile(offset, (frame_count, 1))
            rotation = Rotation.identity(frame_count)
            channel_count = int(next(tokens))
            channel_names = [next(tokens) for _ in range(channel_count)]
            for channel_name in channel_names:
                if channel_name.endswith("position"):
                    translation[:, "XYZ".index(channel_name[0])] = next(channel_columns)
                else:
                    rotation *= Rotation.from_euler(
                        channel_name[0], next(channel_columns)[:, None], degrees=True
                    )
            parent_rotation, parent_position = transform_stack[-1]
            position = parent_position + parent_rotation.apply(translation)
            joint_by_name[joint_name] = BvhJoint(rotation, position)
            transform_stack.append((parent_rotation * rotation, position))
    return joint_by_name
