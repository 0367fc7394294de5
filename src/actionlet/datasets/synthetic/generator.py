"""Generation of synthetic data sets, with variation between subjects and takes and with simulated tracking noise."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from actionlet.core import Clip, DepthVideo, resolve_skeleton
from actionlet.core.atomic import write_atomically
from actionlet.core.parallel import map_in_parallel
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.synthetic.actions import ACTIONS, Action, generate_random_action
from actionlet.datasets.synthetic.body import (
    ANGLE_NAMES,
    SyntheticSubject,
    compute_joint_positions,
    rotate_about_vertical_axis,
)
from actionlet.datasets.synthetic.renderer import CAMERA, RenderedFrames
from actionlet.io.arrays.numpy_files import write_depth
from actionlet.io.tables.clip_table import write_table
from actionlet.io.tables.csv_writer import format_csv

# The height of the simulated camera above the floor, typical of a camera on a table.
CAMERA_HEIGHT_METERS = 1.0
# The standard deviation of the noise added to each joint coordinate, typical of a tracker for a clearly visible joint.
TRACKING_NOISE_METERS = 0.008


def make_dataset(
    actions: Sequence[str] | int = tuple(ACTIONS),
    subjects: int = 6,
    takes: int = 2,
    *,
    depth: bool = False,
    skeleton: str = "kinect-v1",
    fps: float = 30.0,
    seed: int = 0,
) -> Dataset:
    """Generate a data set in which every subject performs every action.

    Parameters
    ----------
    actions
        Keys of `ACTIONS`, or the number of random actions to generate.
    subjects
        The number of subjects.
    takes
        The number of takes (repetitions, each a separate clip) per action and subject.
    depth
        Whether each clip also has a depth video.
    skeleton
        The joint layout: "kinect-v1" or "kinect-v2".
    fps
        The frame rate.
    seed
        The random seed.

    Returns
    -------
    Dataset
        The clips, ordered by action, subject and take. Subjects are numbered from 1.
    """
    rng = np.random.default_rng(seed)
    if isinstance(actions, int):
        actions_by_label = {f"action {index + 1}": generate_random_action(rng) for index in range(actions)}
    else:
        actions_by_label = {label: ACTIONS[label] for label in actions}
    synthetic_subjects = [SyntheticSubject.from_rng(rng) for _ in range(subjects)]
    clips = []
    labels = []
    subject_ids = []
    for label, subject_index, take_index in product(actions_by_label, range(subjects), range(takes)):
        clip = _simulate_clip(
            actions_by_label[label],
            synthetic_subjects[subject_index],
            rng,
            skeleton_name=skeleton,
            fps=fps,
            has_depth=depth,
            clip_name=f"{label} s{subject_index + 1} t{take_index + 1}",
        )
        clips.append(clip)
        labels.append(label)
        subject_ids.append(str(subject_index + 1))
    return Dataset(
        "synthetic", clips, np.array(labels), {"subject": np.array(subject_ids)}, protocol="odd-even"
    )


def _simulate_clip(
    action: Action,
    subject: SyntheticSubject,
    rng: np.random.Generator,
    *,
    skeleton_name: str,
    fps: float,
    has_depth: bool,
    clip_name: str,
) -> Clip:
    """Simulate one take of `action`, with random timing, amplitude, position, heading and tracking errors."""
    frame_count = max(2, round(fps * action.duration_seconds / subject.speed_scale * rng.uniform(0.85, 1.15)))
    # `phases` is the progress through the action in each frame, from 0 to 1. The random exponent makes the action speed
    # up or slow down within the clip.
    phases = np.linspace(0, 1, frame_count) ** rng.uniform(0.8, 1.25)
    amplitude_scales = subject.amplitude_scale * rng.uniform(0.9, 1.1, len(ANGLE_NAMES))
    angles_degrees = (
        amplitude_scales * action.interpolate_angles(phases)
        + subject.angle_offsets_degrees
        + rng.normal(0, 2, len(ANGLE_NAMES))
    )
    translation = np.array([rng.uniform(-0.4, 0.4), -CAMERA_HEIGHT_METERS, rng.uniform(2.7, 3.2)])
    heading_radians = rng.uniform(-0.3, 0.3)
    skeleton = resolve_skeleton(skeleton_name)
    local_positions = compute_joint_positions(angles_degrees, subject, skeleton)
    true_positions = rotate_about_vertical_axis(local_positions, heading_radians) + translation
    tracked_positions = true_positions + rng.normal(0, TRACKING_NOISE_METERS, true_positions.shape)
    # To simulate a tracking dropout, one joint is NaN for up to a tenth of the frames.
    dropout_start_index = rng.integers(frame_count)
    dropout_joint_index = rng.integers(len(skeleton))
    tracked_positions[dropout_start_index : dropout_start_index + frame_count // 10, dropout_joint_index] = (
        np.nan
    )
    depth_video = None
    if has_depth:
        depth_video = DepthVideo(
            RenderedFrames(true_positions, skeleton, action.object_name), CAMERA, fps=fps
        )
    return Clip(tracked_positions, skeleton, fps, depth=depth_video, name=clip_name)


def write_dataset(data: Dataset, folder: Path) -> list[Path]:
    """Write a data set as files that `load_dataset` reads.

    Parameters
    ----------
    data
        A data set with subjects and unique clip names.
    folder
        The output directory. It receives the manifest labels.csv and a subdirectory "clips", with a CSV file for each
        skeleton and an NPZ file for each depth video.

    Returns
    -------
    list of Path
        The CSV file of each clip.
    """

    def write_clip(clip: Clip) -> tuple[str, str]:
        """Write one clip, and return the relative paths of its table and its depth file ("" if it has no depth)."""
        stem = clip.name.replace(" ", "_")
        table_path = f"clips/{stem}.csv"
        depth_path = f"clips/{stem}.npz" if clip.depth else ""
        write_table(clip, folder / table_path)
        if clip.depth:
            write_depth(clip.depth, folder / depth_path)
        return table_path, depth_path

    table_paths, depth_paths = zip(*map_in_parallel(write_clip, data.clips, "Writing clips"), strict=True)
    manifest_rows = zip(
        table_paths, data.labels.tolist(), data.columns["subject"].tolist(), depth_paths, strict=True
    )
    manifest_text = format_csv([("path", "label", "subject", "depth"), *manifest_rows])
    write_atomically(folder / "labels.csv", manifest_text.encode())
    return [folder / table_path for table_path in table_paths]
