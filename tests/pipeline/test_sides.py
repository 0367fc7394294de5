"""Tests of the rejection of clips that show a one-sided class on the other side of the body."""

import numpy as np
import pytest
from novelty import mirror_clip

from actionlet import Clip, DepthVideo, Recognizer, load_model, save_model
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset

ONE_SIDED_LABELS = ["wave", "kick"]
SYMMETRIC_LABELS = ["clap", "bow", "push"]


def get_clips(dataset, labels):
    return dataset.take(np.isin(dataset.labels, labels)).clips


def get_known_flags(model, clips):
    return {prediction.known for prediction in model.recognize(clips)}


def mirror_clips(clips):
    return [mirror_clip(clip) for clip in clips]


def project_to_2d(clips):
    return [clip.replace(positions=clip.positions[..., :2]) for clip in clips]


@pytest.fixture(scope="module")
def wave_clips(train_test_datasets):
    """Return the training clips and the test clips of a right-handed wave."""
    return [get_clips(dataset, ["wave"]) for dataset in train_test_datasets]


@pytest.mark.parametrize("clip_step", [1, 2, 6], ids=["all clips", "one take a subject", "one clip"])
@pytest.mark.parametrize("label", ONE_SIDED_LABELS)
def test_recognize_rejects_mirror_image_of_only_class(train_test_datasets, label, clip_step):
    training_clips, test_clips = (get_clips(dataset, [label]) for dataset in train_test_datasets)
    training_clips = training_clips[::clip_step]
    model = Recognizer().fit(training_clips, [label] * len(training_clips))
    assert get_known_flags(model, test_clips) == {True}
    assert get_known_flags(model, mirror_clips(test_clips)) == {False}


def test_recognize_rejects_mirror_images_of_one_sided_classes_only(train_test_datasets):
    training_set, test_set = train_test_datasets
    model = Recognizer().fit(training_set.clips, training_set.labels)
    assert get_known_flags(model, test_set.clips) == {True}
    assert get_known_flags(model, mirror_clips(get_clips(test_set, SYMMETRIC_LABELS))) == {True}
    assert get_known_flags(model, mirror_clips(get_clips(test_set, ONE_SIDED_LABELS))) == {False}


def test_recognize_accepts_mirror_image_if_sides_do_not_matter(wave_clips):
    training_clips, test_clips = wave_clips
    model = Recognizer(sides_matter=False).fit(training_clips, ["wave"] * len(training_clips))
    assert get_known_flags(model, mirror_clips(test_clips)) == {True}


@pytest.mark.parametrize("mirrored_clip_count", [1, 2, 3])
def test_recognize_accepts_both_sides_of_class_trained_on_both(wave_clips, mirrored_clip_count):
    training_clips, test_clips = wave_clips
    training_clips = mirror_clips(training_clips[:mirrored_clip_count]) + training_clips[mirrored_clip_count:]
    model = Recognizer().fit(training_clips, ["wave"] * len(training_clips))
    assert get_known_flags(model, test_clips + mirror_clips(test_clips)) == {True}


def test_recognize_accepts_other_side_after_two_clips_in_large_class(wave_clips):
    training_clips = [*make_dataset(["wave"], subjects=10, takes=10).clips, *mirror_clips(wave_clips[0][:2])]
    model = Recognizer().fit(training_clips, ["wave"] * len(training_clips))
    assert model.model_.sides is None


def test_recognize_ignores_other_side_of_negligible_weight(wave_clips):
    training_clips, test_clips = wave_clips
    clips = [*training_clips, *mirror_clips(training_clips)]
    weights = np.repeat([1, 1e-6], len(training_clips))
    model = Recognizer().fit(clips, ["wave"] * len(clips), sample_weight=weights)
    assert model.model_.sides is not None
    assert get_known_flags(model, mirror_clips(test_clips)) == {False}


def test_recognize_accepts_mirror_image_that_is_another_class(wave_clips):
    training_clips, test_clips = wave_clips
    model = Recognizer().fit(training_clips + mirror_clips(training_clips), np.repeat(["right", "left"], 6))
    predictions = model.recognize([test_clips[0], mirror_clip(test_clips[0])])
    assert [(prediction.label, prediction.known) for prediction in predictions] == [
        ("right", True),
        ("left", True),
    ]


def test_recognize_rejects_mirror_image_of_static_pose(wave_clips):
    rng = np.random.default_rng(0)
    training_clips, test_clips = (
        [
            clip.replace(positions=clip.positions[clip.n_frames // 2] + rng.normal(0, 0.005, (40, 20, 3)))
            for clip in clips
        ]
        for clips in wave_clips
    )
    model = Recognizer().fit(training_clips, ["raised hand"] * len(training_clips))
    assert get_known_flags(model, test_clips) == {True}
    assert get_known_flags(model, mirror_clips(test_clips)) == {False}


def test_recognize_rejects_mirror_image_in_2d(wave_clips):
    training_clips, test_clips = map(project_to_2d, wave_clips)
    model = Recognizer().fit(training_clips, ["wave"] * len(training_clips))
    assert get_known_flags(model, test_clips) == {True}
    assert get_known_flags(model, mirror_clips(test_clips)) == {False}


def test_recognize_after_refit_to_2d_accepts_either_view_of_trained_arm_only(wave_clips):
    training_clips, test_clips = wave_clips
    model = Recognizer().fit(training_clips, ["wave"] * len(training_clips))
    clips_2d = project_to_2d(test_clips)
    flipped_clips = [clip.replace(positions=clip.positions * [-1, 1]) for clip in clips_2d]
    with pytest.warns(ActionletWarning, match="refitted"):
        model = model.suited_to(clips_2d[0])
    assert get_known_flags(model, clips_2d + flipped_clips) == {True}
    assert get_known_flags(model, mirror_clips(clips_2d)) == {False}


def test_recognize_rejects_mirror_image_of_pair_in_either_order(train_test_datasets):
    training_pairs, test_pairs = (
        [
            (
                wave,
                bow.replace(positions=np.resize(bow.positions, wave.positions.shape) + np.array([0.8, 0, 0])),
            )
            for wave, bow in zip(get_clips(dataset, ["wave"]), get_clips(dataset, ["bow"]), strict=True)
        ]
        for dataset in train_test_datasets
    )
    training_clips = [wave.replace(others=[partner]) for wave, partner in training_pairs]
    model = Recognizer().fit(training_clips, ["greet"] * len(training_clips))
    for pair, expected in ((test_pairs[0], True), (mirror_clips(test_pairs[0]), False)):
        clips = [person.replace(others=[partner]) for person, partner in (pair, pair[::-1])]
        assert get_known_flags(model, clips) == {expected}


def test_mirror_features_of_joint_encoder_match_features_of_mirrored_clips(wave_clips):
    clips, _ = wave_clips
    model = Recognizer().fit(clips, ["wave"] * len(clips))
    encoder = model.model_.classifiers[0].encoder
    expected = encoder.encode(model.sample(mirror_clips(clips)))
    np.testing.assert_allclose(
        encoder.mirror_features(encoder.encode(model.sample(clips))), expected, atol=0.01
    )


def test_side_model_rejects_mirror_image_of_depth_video():
    dataset = make_dataset(["wave"], subjects=3, takes=1, depth=True)
    *training_clips, test_clip = dataset.clips
    model = Recognizer("depth").fit(training_clips, ["wave"] * len(training_clips))
    mirrored_video = DepthVideo(test_clip.depth.read()[:, :, ::-1], test_clip.depth.camera)
    samples = model.sample([test_clip, Clip(depth=mirrored_video)])
    classifier = model.model_.classifiers[0]
    novelty = model.model_.sides.compute_novelty(classifier, classifier.encoder.encode(samples), samples)
    assert (novelty > 1).tolist() == [False, True]


def test_load_model_preserves_novelty_of_mirror_images(train_test_datasets, tmp_path):
    training_set, test_set = train_test_datasets
    model = Recognizer().fit(training_set.clips, training_set.labels, training_set.subjects)
    save_model(model, tmp_path / "model.actionlet")
    clips = test_set.clips + mirror_clips(test_set.clips)
    loaded_novelty = load_model(tmp_path / "model.actionlet").decide(clips).novelty
    np.testing.assert_allclose(loaded_novelty, model.decide(clips).novelty, rtol=0.01)
