"""End-to-end tests of convention inference.

Conventions are a file's up axis, handedness, unit and channel order. A real clip that is written with different
conventions must load as the original clip, or raise an error that names the option to pass.
"""

import numpy as np
import pytest

from actionlet import Recognizer, load_clip, load_dataset
from actionlet.core import LAYOUTS
from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.assumptions import AmbiguousConventionError
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.tables.clip_table import write_table

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")

# For each up axis, the rotation matrix from the canonical axes to the file's axes. Each row is one file axis.
ROTATIONS_BY_UP_AXIS = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-y": [[-1, 0, 0], [0, -1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "-z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
}
UNITS_PER_METER = {"m": 1, "cm": 100, "mm": 1000, "in": 1 / 0.0254}


def compute_upright_fraction(clip):
    """Return the fraction of the frames of `clip` in which the person is upright."""
    return PoseStatistics(clip.positions, clip.skeleton).compute_aligned_fraction(1)


def is_equal_up_to_yaw(actual_positions, expected_positions):
    """Return whether the positions differ only by a yaw (a rotation about the vertical axis).

    The yaw is ignored because the up axis and handedness of a file do not determine which horizontal direction is x.
    """
    is_valid = np.isfinite(expected_positions[..., 0])
    actual_points = actual_positions[is_valid]
    expected_points = expected_positions[is_valid]
    horizontal_transform = np.linalg.lstsq(actual_points[:, ::2], expected_points[:, ::2], rcond=None)[0]
    is_orthogonal = np.allclose(horizontal_transform @ horizontal_transform.T, np.eye(2), atol=0.01)
    is_rotation = is_orthogonal and np.linalg.det(horizontal_transform) > 0
    return is_rotation and np.allclose(actual_points[:, 1], expected_points[:, 1], atol=1e-3)


def write_normalized_projection(clip, aspect_ratio, path):
    """Write `clip` as a 2D tracker would: in normalised image coordinates, with y down.

    x and y are centred on their means and divided by the distance z. This is a pinhole projection with a focal length
    of one image height. `aspect_ratio` is the image width divided by the image height.
    """
    x, y, z = np.moveaxis(clip.positions, -1, 0)
    normalized_x = 0.5 + (x - np.nanmean(x)) / z / aspect_ratio
    normalized_y = 0.5 - (y - np.nanmean(y)) / z
    write_table(clip.replace(positions=np.dstack([normalized_x, normalized_y])), path)


@pytest.mark.parametrize(
    "dataset_name", ["utd-mhad", "msr-action3d", "utkinect", "msr-daily", "hdm05", "precog"]
)
def test_load_clip_infers_axes_and_units_or_reports_ambiguity(load_public_data, tmp_path, dataset_name):
    rng = np.random.default_rng(0)
    clips = load_public_data(dataset_name).clips
    path = tmp_path / "a.csv"
    ambiguous_up_axes = []
    misread_cases = []
    for clip_index in rng.choice(len(clips), 120):
        clip = clips[clip_index]
        up_axis = rng.choice(list(ROTATIONS_BY_UP_AXIS))
        unit = rng.choice(list(UNITS_PER_METER))
        # A person who lies along the y axis of an x-up file has the coordinates of a standing person in a y-up file,
        # so the up axis cannot be inferred. For the up axes x and -x, clips are therefore skipped unless the person
        # is upright in over 90% of frames.
        if "x" in up_axis and compute_upright_fraction(clip) <= 0.9:
            continue
        x_sign = rng.choice([1, -1])
        mirrored_positions = clip.positions * [x_sign, 1, 1]
        file_positions = (
            mirrored_positions @ np.transpose(ROTATIONS_BY_UP_AXIS[up_axis]) * UNITS_PER_METER[unit]
        )
        write_table(clip.replace(positions=file_positions), path)
        try:
            loaded_clip = load_clip(path)
        except AmbiguousConventionError as error:
            assert f"--{error.ambiguous_kind}" in convert_arguments_to_flags(str(error))
            ambiguous_up_axes.append(up_axis)
            loaded_clip = load_clip(path, up=up_axis, handedness="right" if x_sign > 0 else "left")
        if not is_equal_up_to_yaw(loaded_clip.positions, clip.positions):
            assumed_values = [assumption.value for assumption in loaded_clip.assumptions]
            misread_cases.append((clip.name[-20:], up_axis, unit, x_sign, assumed_values))
    # One misread clip is tolerated, and only for the up axis x or -x. In such a file, the body of a standing person
    # extends along x. If the y coordinates are also near 0, the pose is indistinguishable from that of a person who
    # lies on the floor (y = 0) in a y-up file.
    assert len(misread_cases) <= 1
    assert all("x" in up_axis for _, up_axis, *_ in misread_cases)
    # `ambiguous_up_axes` has one entry per `AmbiguousConventionError`. At most 3 errors are accepted for the common
    # up axes y, -y and z together. Errors for the uncommon x, -x and -z are not limited.
    assert sum(up_axis in ("y", "-y", "z") for up_axis in ambiguous_up_axes) <= 3


@pytest.mark.parametrize("channels", ["x,y", "x,y,score", "y,x", "y,x,score"])
def test_load_clip_infers_channel_order_or_reports_ambiguity(public_data_directory, tmp_path, channels):
    rng = np.random.default_rng(0)
    array_path = tmp_path / "a.npy"
    ambiguous_clip_count = 0
    for source_path in sorted((public_data_directory / "falls/clips").glob("*.csv"))[::2]:
        clip = load_clip(source_path, up="-y", image_size=(1, 1))
        # Swapping x and y turns a horizontal body into a vertical body, so a lying person in y,x order looks like a
        # standing person in x,y order. For y,x order, clips are therefore skipped unless the person is upright in
        # over half of the frames.
        if channels.startswith("y") and compute_upright_fraction(clip) <= 0.5:
            continue
        expected_positions = clip.positions[:, clip.skeleton.find(LAYOUTS["coco-17"].joints)]
        is_missing = np.isnan(expected_positions[..., 0])
        values_by_channel = {
            "x": expected_positions[..., 0],
            "y": -expected_positions[..., 1],
            "score": np.where(is_missing, 0, rng.uniform(0.4, 1, is_missing.shape)),
        }
        file_values = np.dstack([values_by_channel[channel_name] for channel_name in channels.split(",")])
        np.save(array_path, np.nan_to_num(file_values))
        try:
            loaded_clip = load_clip(array_path, image_size=(1, 1))
        except AmbiguousConventionError:
            ambiguous_clip_count += 1
            loaded_clip = load_clip(array_path, image_size=(1, 1), channels=channels, up="-y")
        np.testing.assert_allclose(
            loaded_clip.positions,
            expected_positions,
            atol=1e-6,
            err_msg=f"{source_path.name} {loaded_clip.notes}",
        )
    # The clips come from a data set of falls, so many show a lying person. Such a clip could also be a standing person
    # with x and y swapped, for which `load_clip` may raise `AmbiguousConventionError`. The assertion therefore accepts
    # that error for up to 30 clips in x,y order, and up to 50 clips in y,x order.
    assert ambiguous_clip_count <= (30 if channels.startswith("x") else 50)


def test_model_trained_on_landscape_video_classifies_portrait_video(load_public_data, tmp_path):
    dataset = load_public_data("utd-mhad")
    training_split = dataset.take(dataset.of_subjects([1, 3, 5, 7]))
    test_split = dataset.take(dataset.of_subjects([2]))
    for clip_index, (clip, label) in enumerate(zip(training_split.clips, training_split.labels, strict=True)):
        write_normalized_projection(clip, 16 / 9, tmp_path / "set" / label / f"{clip_index}.csv")
    landscape_dataset = load_dataset(tmp_path / "set")
    model = Recognizer().fit(landscape_dataset.clips, landscape_dataset.labels)

    def compute_accuracy(aspect_ratio):
        projected_clips = []
        for clip in test_split.clips:
            write_normalized_projection(clip, aspect_ratio, tmp_path / "a.csv")
            projected_clips.append(load_clip(tmp_path / "a.csv", model=model))
        return model.score(projected_clips, test_split.labels)

    landscape_accuracy = compute_accuracy(16 / 9)
    portrait_accuracy = compute_accuracy(9 / 16)
    assert landscape_accuracy > 0.85
    assert portrait_accuracy > landscape_accuracy - 0.04


@pytest.fixture
def left_handed_paths(synthetic_dataset, tmp_path):
    """Write `synthetic_dataset` with x negated to class directories in `tmp_path / "set"`. Return the sorted paths."""
    for clip_index, (clip, label) in enumerate(
        zip(synthetic_dataset.clips, synthetic_dataset.labels, strict=True)
    ):
        mirrored_clip = clip.replace(positions=clip.positions * [-1, 1, 1])
        write_table(mirrored_clip, tmp_path / "set" / label / f"{clip_index}.csv")
    return sorted(tmp_path.glob("set/*/*.csv"))


def test_predict_applies_handedness_stored_in_model(run_cli, synthetic_dataset, left_handed_paths, tmp_path):
    model_path = tmp_path / "model"
    training_result = run_cli("train", tmp_path / "set", "-o", model_path, "--handedness", "left")
    assert all(label in training_result.out + training_result.err for label in synthetic_dataset.labels)
    paths = left_handed_paths[::6]
    predictions = run_cli("predict", model_path, *paths, "--json").json
    assert [prediction["label"] for prediction in predictions] == [path.parent.name for path in paths]


def test_predict_batch_matches_single_file_results(run_cli, left_handed_paths, tmp_path):
    model_path = tmp_path / "model"
    run_cli("train", tmp_path / "set", "-o", model_path, "--handedness", "left")
    paths = left_handed_paths[::6]
    batch_predictions = run_cli("predict", model_path, *paths, "--json").json
    for path, batch_prediction in zip(paths, batch_predictions, strict=True):
        [single_prediction] = run_cli("predict", model_path, path, "--json").json
        assert single_prediction["label"] == batch_prediction["label"]
        assert single_prediction["probability"] == pytest.approx(batch_prediction["probability"], abs=1e-3)


def test_load_clip_infers_y_down_for_lying_person_in_image_coordinates(public_data_directory):
    assert load_clip(public_data_directory / "falls/clips/no_fall_06.csv").get_assumption("up").value == "-y"


def test_load_clip_reads_headerless_hand_rows_as_3d_hand(load_public_data, tmp_path):
    for clip in load_public_data("shrec17").clips[::100]:
        np.savetxt(tmp_path / "a.txt", clip.positions.reshape(clip.n_frames, -1))
        assert load_clip(tmp_path / "a.txt").positions.shape == clip.positions.shape
