"""Synthetic file contents in the formats of the Microsoft Research (MSR) action data sets."""

import numpy as np

# Random joint positions in metres, shape (6 frames, 20 joints, 3 axes).
POSITIONS = np.random.default_rng(0).uniform([-1, -1, 2], [1, 1, 3], (6, 20, 3)).round(4)


def format_action3d_skeleton(positions=POSITIONS):
    """Return MSR-Action3D text for `positions` of shape (n_frames, 20, 3)."""
    return "".join(f"{x} {y} {z} 0.5\n" for pose in positions for x, y, z in pose)


def format_daily_activity_skeleton(poses_per_frame, declared_frame_count=None):
    """Return DailyActivity3D text for frames that each have any number of poses of shape (20, 3)."""
    lines = [f"{declared_frame_count or len(poses_per_frame)} 20"]
    for poses in poses_per_frame:
        lines.append(str(40 * len(poses)))
        lines.extend(f"{x} {y} {z} 1\r\n0.5 0.5 20000 1" for pose in poses for x, y, z in pose)
    return "\r\n".join(lines)


def encode_msr_depth(frames, declared_frame_count=None, has_body_ids=False):
    """Return the content of a `.bin` file for `frames` of shape (n_frames, height, width).

    If `has_body_ids` is True, each row of depth values is followed by one body ID byte per pixel, all zero.
    """
    frame_count, height, width = frames.shape
    header = np.array([declared_frame_count or frame_count, width, height], "<i4").tobytes()
    body_ids = bytes(width) if has_body_ids else b""
    return header + b"".join(row.astype("<i4").tobytes() + body_ids for frame in frames for row in frame)


def write_file(path, content):
    """Write text or bytes to `path` without newline translation, and return `path`."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
