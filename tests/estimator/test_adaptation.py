"""A fitted model is refitted for clips that lack some of its joints, axes or modalities."""

import numpy as np
import pytest
from sample_files import format_csv_rows, to_rounded_list

from actionlet import (
    ActionletEnsemble,
    Clip,
    InputError,
    Recognizer,
    load_dataset,
    load_model,
    save_model,
)
from actionlet.core import resolve_skeleton
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset

OPENNI_JOINTS = resolve_skeleton("openni-15").joints


def restrict_clip(clip, joint_names, axis_scales=(1, 1, 1)):
    """Return `clip` with only `joint_names`, and with its first `len(axis_scales)` axes multiplied by `axis_scales`."""
    positions = clip.positions[:, clip.skeleton.find(joint_names), : len(axis_scales)] * axis_scales
    return Clip(positions, joint_names, clip.fps, name=clip.name)


@pytest.fixture(scope="module", params=[Recognizer, ActionletEnsemble])
def model(request, train_test_datasets, tmp_path_factory):
    """Return a model that was saved and loaded, so that a refit can use only what the file stores."""
    training_set, _ = train_test_datasets
    path = tmp_path_factory.mktemp("model") / "model.actionlet"
    save_model(request.param().fit(training_set.clips, training_set.labels, training_set.subjects), path)
    return load_model(path)


@pytest.fixture(scope="module")
def depth_dataset():
    return make_dataset(["wave", "kick", "bow"], subjects=3, depth=True, fps=10)


@pytest.fixture(scope="module")
def multimodal_model(depth_dataset):
    """Return a model of skeleton and depth, fitted on the clips with even indices."""
    return Recognizer().fit(depth_dataset.clips[::2], depth_dataset.labels[::2])


def test_predict_with_mixed_skeletons_preserves_clip_order(model, train_test_datasets):
    _, test_set = train_test_datasets
    clips = [
        restrict_clip(clip, OPENNI_JOINTS) if index % 2 else clip for index, clip in enumerate(test_set.clips)
    ]
    with pytest.warns(ActionletWarning, match="15 of the model's 20 joints"):
        assert model.score(clips, test_set.labels) >= 0.9


@pytest.mark.parametrize("x_scale", [300, -300], ids=["unmirrored", "mirrored"])
def test_3d_model_classifies_2d_clips(model, train_test_datasets, x_scale):
    _, test_set = train_test_datasets
    clips = [restrict_clip(clip, OPENNI_JOINTS, (x_scale, 300)) for clip in test_set.clips]
    with pytest.warns(ActionletWarning, match="in 2D"):
        assert model.score(clips, test_set.labels) >= 0.9


def test_predict_rejects_clip_without_common_joint_names(model, synthetic_dataset):
    with pytest.raises(InputError, match="too few joints"):
        model.predict([Clip(synthetic_dataset.clips[0].positions)])


def test_predict_rejects_clip_whose_joints_cannot_separate_classes(model, synthetic_dataset):
    leg_joints = [f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "ankle")]
    with pytest.raises(InputError, match="insufficient to separate the classes"):
        model.predict([restrict_clip(synthetic_dataset.clips[0], leg_joints)])


def test_multimodal_model_classifies_clips_without_depth(multimodal_model, depth_dataset):
    clips = [clip.replace(depth=None) for clip in depth_dataset.clips[1::2]]
    with pytest.warns(ActionletWarning, match="without depth"):
        assert multimodal_model.score(clips, depth_dataset.labels[1::2]) == 1


def test_multimodal_model_classifies_clips_without_skeleton(multimodal_model, depth_dataset):
    clips = [Clip(depth=clip.depth) for clip in depth_dataset.clips[1::2]]
    with pytest.warns(ActionletWarning, match="without a skeleton"):
        assert multimodal_model.score(clips, depth_dataset.labels[1::2]) == 1


def test_skeleton_model_rejects_clip_without_skeleton(depth_dataset):
    skeleton_model = Recognizer("skeleton").fit(depth_dataset.clips[::2], depth_dataset.labels[::2])
    with pytest.raises(InputError, match="has no skeleton"):
        skeleton_model.predict([Clip(depth=depth_dataset.clips[0].depth)])


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize("x_scale", [1000, -1000])
def test_score_on_utd_mhad_converted_to_openni_is_within_3_points_of_original(
    load_public_data, tmp_path, x_scale
):
    dataset = load_public_data("utd-mhad")
    training_set = dataset.take(dataset.of_subjects([1, 3, 5, 7]))
    test_set = dataset.take(dataset.of_subjects([2, 4, 6, 8]))
    model = Recognizer("skeleton").fit(training_set.clips, training_set.labels, training_set.subjects)
    openni_names = [
        joint.upper().replace("WRIST", "HAND").replace("ANKLE", "FOOT").replace("SPINE", "TORSO")
        for joint in OPENNI_JOINTS
    ]
    header = [f"XN_SKEL_{name}.{axis}" for name in openni_names for axis in "XYZ"]
    (tmp_path / "all").mkdir()
    for index, clip in enumerate(test_set.clips):
        coordinate_rows = restrict_clip(clip, OPENNI_JOINTS, (x_scale, -1000, 1000)).positions.reshape(
            clip.n_frames, -1
        )
        (tmp_path / f"all/{index}.csv").write_text(
            format_csv_rows([header, *to_rounded_list(np.rint(coordinate_rows))])
        )
    converted_accuracy = model.score(load_dataset(tmp_path).clips, test_set.labels)
    assert converted_accuracy >= model.score(test_set.clips, test_set.labels) - 0.03


# A refit emits a warning, so this filter makes the test fail if the model is refitted.
@pytest.mark.filterwarnings("error::actionlet.core.errors.ActionletWarning")
def test_model_trained_with_frequent_occlusion_classifies_occluded_clips_without_refit(train_test_datasets):
    rng = np.random.default_rng(0)

    def mask_joints(clip, occluded_fraction):
        """Set a random `occluded_fraction` of the 20 joints to NaN in every frame."""
        is_occluded = rng.permutation(20)[:, None] < 20 * occluded_fraction
        return clip.replace(positions=np.where(is_occluded, np.nan, clip.positions))

    training_set, test_set = train_test_datasets
    training_clips = [
        mask_joints(clip, 0.3 if index % 2 else 0) for index, clip in enumerate(training_set.clips)
    ]
    model = Recognizer().fit(training_clips, training_set.labels)
    assert model.score([mask_joints(clip, 0.3) for clip in test_set.clips], test_set.labels) >= 0.8
    assert len(model.predict([mask_joints(test_set.clips[0], 0.85)])) == 1
