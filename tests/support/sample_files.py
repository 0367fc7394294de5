"""Sample file contents for the reader tests: small constant files, and functions that serialise a clip."""

import csv
import io
import json

import numpy as np

SAMPLE_BVH_TEXT = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Spine {
    OFFSET 0 20 1
    CHANNELS 3 Yrotation Xrotation Zrotation
    JOINT Head
    {
      OFFSET 2 40 0
      CHANNELS 3 Zrotation Yrotation Xrotation
      End Site
      {
        OFFSET 0 10 0
      }
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.04
0 0 0 0 0 0 0 0 0 0 0 0
10 90 -5 90 0 0 90 0 0 20 30 40
"""
SAMPLE_ASF_TEXT = """:units
  length 1
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
:bonedata
  begin
    name lowerback
    direction 0 1 0
    length 10
    axis 0 90 0 XYZ
    dof rx
  end
:hierarchy
  begin
    root lowerback
  end
"""
SAMPLE_AMC_TEXT = ":DEGREES\n1\nroot 0 0 0 0 0 0\nlowerback 0\n2\nroot 100 0 0 0 0 0\nlowerback 90\n"


def format_csv_rows(rows, delimiter=","):
    """Return `rows`, a list of lists of cells, as CSV text."""
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return stream.getvalue()


def to_rounded_list(array):
    """Convert `array` to nested lists of floats, rounded to six decimal places."""
    return np.asarray(array, dtype=float).round(6).tolist()


def make_wide_rows(clip, format_column_name=lambda joint, axis: f"{joint}_{axis}", positions=None):
    """Return a header and one row per frame, with a time column and one column per joint and axis.

    `positions`, shape (n_frames, n_joints, n_axes), replaces `clip.positions` if it is given.
    """
    if positions is None:
        positions = clip.positions
    frame_count, _, axis_count = positions.shape
    column_names = [
        format_column_name(joint, axis) for joint in clip.skeleton.joints for axis in "xyz"[:axis_count]
    ]
    rows = to_rounded_list(np.c_[clip.times, positions.reshape(frame_count, -1)])
    return [["time", *column_names], *rows]


def make_long_rows(clip, person="7"):
    """Return a header and one row per frame and joint, each with the ID `person` and a confidence of 0.9."""
    rows = [["Frame", "Person", "Joint", "X", "Y", "Z", "Confidence"]]
    for frame_index, pose in enumerate(clip.positions):
        rows += [
            [frame_index, person, joint, *to_rounded_list(point), 0.9]
            for joint, point in zip(clip.skeleton.joints, pose, strict=True)
        ]
    return rows


def make_trc_text(clip, marker_names):
    """Return a TRC file in millimetres, with one of `marker_names` per joint and empty cells for NaN."""
    marker_count = len(marker_names)
    marker_cells = [cell for marker_name in marker_names for cell in (marker_name, "", "")]
    axis_cells = [f"{axis}{marker_number}" for marker_number in range(1, marker_count + 1) for axis in "XYZ"]
    header_rows = [
        ["PathFileType", 4, "(X/Y/Z)", "a.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        [clip.fps, clip.fps, clip.n_frames, marker_count, "mm"],
        ["Frame#", "Time", *marker_cells],
        ["", "", *axis_cells],
        [],
    ]
    frame_numbers = np.arange(clip.n_frames) + 1
    coordinates_mm = 1000 * clip.positions.reshape(clip.n_frames, -1)
    data_rows = to_rounded_list(np.c_[frame_numbers, clip.times, coordinates_mm])
    return format_csv_rows(header_rows + data_rows, "\t").replace("nan", "")


def make_ntu_text(*tracks):
    """Return an NTU RGB+D .skeleton file with one person for each array of shape (n_frames, 25, 3) in `tracks`."""
    frame_count = len(tracks[0])
    lines = [frame_count]
    for poses in zip(*tracks, strict=True):
        lines.append(len(poses))
        for person_index, pose in enumerate(poses):
            # Each body starts with a line of its ID and tracking state, and a line with its joint count.
            lines += [f"7205759403793110{person_index} 0 1 1 1 1 0 0.02 0.05 2", 25]
            lines += [
                f"{x} {y} {z} 277 191 1036 519 -0.2 0.05 0.9 -0.1 2" for x, y, z in to_rounded_list(pose)
            ]
    return "\r\n".join(map(str, lines))


def make_azure_json(clip):
    """Return Azure Kinect body tracking JSON: millimetres, y down, body ID 3, and names such as WRIST_LEFT."""
    poses = to_rounded_list(clip.positions * [-1000, -1000, 1000])
    frames = [
        {
            "timestamp_usec": 500 + round(1e6 * time_seconds),
            "bodies": [{"body_id": 3, "joint_positions": pose}],
        }
        for time_seconds, pose in zip(clip.times, poses, strict=True)
    ]
    joint_names = ["_".join(reversed(name.upper().split("_"))) for name in clip.skeleton.joints]
    return json.dumps({"joint_names": joint_names, "frames": frames})


def make_openpose_json(*poses):
    """Return one OpenPose frame with one person for each array of shape (n_joints, 2), and scores of 0.8."""
    people = [
        {"pose_keypoints_2d": to_rounded_list(np.c_[pose, np.full(len(pose), 0.8)].ravel())} for pose in poses
    ]
    return json.dumps({"people": people})
