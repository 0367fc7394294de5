"""Tests of clips with two people: recognition, and the handling of person identities that it relies on."""

import numpy as np
import pytest

from actionlet import Clip, Recognizer, clip_from_pyskl, evaluate, explain, load_model, save_model, spot
from actionlet.core.person_pairs import find_partner_positions, is_pair_skeleton
from actionlet.io.tracking import merge_track_fragments, select_person

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


def make_second_person(clip, motion_clip, offset_meters=1.0):
    """Return person "2", who performs `motion_clip` for the duration of `clip`, `offset_meters` away along x."""
    positions = np.resize(motion_clip.positions, clip.positions.shape)
    translation = np.nanmean(clip.positions - positions, axis=(0, 1)) + np.array([offset_meters, 0, 0])
    return clip.replace(positions=positions + translation, person="2")


def add_static_second_person(clips):
    """Return `clips`, each with a second person who repeats the first frames of another clip."""
    idle_clips = [clip.replace(positions=clip.positions[[0, 1, 2, 3, 2, 1]]) for clip in clips[::-1]]
    return [
        select_person([make_second_person(clip, idle_clip), clip], None)
        for clip, idle_clip in zip(clips, idle_clips, strict=True)
    ]


@pytest.fixture(scope="module")
def sbu_model(load_public_data, tmp_path_factory):
    """Return a saved and reloaded model for `spot`, fitted on SBU, a data set of two-person interactions."""
    dataset = load_public_data("sbu")
    model_path = tmp_path_factory.mktemp("sbu") / "model.actionlet"
    save_model(Recognizer().fit(dataset.clips, dataset.labels).fit_spotter(), model_path)
    return load_model(model_path)


def test_recognizer_is_accurate_on_sbu_interactions(load_public_data):
    assert evaluate(Recognizer(), load_public_data("sbu")).accuracy >= 0.88


def test_predict_proba_is_invariant_to_person_order(load_public_data, sbu_model):
    clips = load_public_data("sbu").clips
    swapped_clips = [clip.others[0].replace(others=[clip]) for clip in clips]
    np.testing.assert_allclose(
        sbu_model.predict_proba(swapped_clips), sbu_model.predict_proba(clips), atol=1e-3
    )


def test_spot_detects_sbu_interactions(load_public_data, sbu_model):
    dataset = load_public_data("sbu")
    is_detected = [
        label in [event.label for event in spot(sbu_model, clip)]
        for clip, label in zip(dataset.clips, dataset.labels, strict=True)
    ]
    assert np.mean(is_detected) > 0.7


def test_recognizer_uses_second_person_if_only_their_action_differs(synthetic_dataset):
    wave_clips = synthetic_dataset.take(synthetic_dataset.labels == "wave").clips
    clips = []
    labels = []
    for label in ("kick", "clap"):
        for wave_clip, motion_clip in zip(
            wave_clips, synthetic_dataset.take(synthetic_dataset.labels == label).clips, strict=True
        ):
            clips.append(wave_clip.replace(others=[make_second_person(wave_clip, motion_clip)]))
            labels.append(label)
    model = Recognizer().fit(clips[::2], labels[::2])
    assert is_pair_skeleton(model.inputs_.skeleton)
    assert model.score(clips[1::2], labels[1::2]) == 1
    assert "because of the other person's arms" in explain(model, clips[-1]).sentence


def test_recognizer_ignores_idle_bystander(load_public_data):
    dataset = load_public_data("utd-mhad")
    training_set = dataset.take(dataset.of_subjects([1, 3, 5, 7]))
    test_set = dataset.take(dataset.of_subjects([2, 4, 6, 8]))
    model = Recognizer("skeleton").fit(add_static_second_person(training_set.clips), training_set.labels)
    assert not is_pair_skeleton(model.inputs_.skeleton)
    baseline_accuracy = model.score(test_set.clips, test_set.labels)
    assert model.score(add_static_second_person(test_set.clips), test_set.labels) >= baseline_accuracy - 0.01


def test_clip_from_pyskl_restores_identities_of_swapped_people(synthetic_dataset):
    moving_keypoints = np.nan_to_num(synthetic_dataset.clips[0].positions[:20, :17, :2]) * [100, -100] + 500
    static_keypoints = moving_keypoints[[0] * 20] + [300, 0]
    keypoints = np.array([moving_keypoints, static_keypoints])
    # The two people, who are 300 pixels apart, exchange indices in every third frame.
    keypoints[:, ::3] = keypoints[::-1, ::3].copy()
    clip = clip_from_pyskl({"keypoint": keypoints})
    assert np.abs(np.diff(clip.positions[..., 0], axis=0)).max() < 150
    assert len(clip.people) == 2


def test_merge_track_fragments_joins_person_whose_id_changes(synthetic_dataset):
    full_track = Clip(
        np.nan_to_num(synthetic_dataset.clips[0].positions), synthetic_dataset.clips[0].skeleton
    )
    early_fragment = full_track.during(0, 1)
    late_fragment = full_track.during(1.1, 9).replace(person="9")
    second_person = make_second_person(late_fragment, late_fragment, offset_meters=2)
    merged_track, unmerged_track = merge_track_fragments([early_fragment, second_person, late_fragment])
    assert merged_track.times[[0, -1]].tolist() == full_track.times[[0, -1]].tolist()
    assert unmerged_track is second_person


def test_find_partner_positions_of_segment_covers_same_time_range(synthetic_dataset):
    clip, motion_clip = (
        source_clip.replace(positions=np.nan_to_num(source_clip.positions))
        for source_clip in synthetic_dataset.clips[:2]
    )
    partner = make_second_person(clip, motion_clip)
    segment = clip.replace(others=[partner]).between(0.5, 1.2).replace(name="renamed")
    np.testing.assert_array_equal(find_partner_positions(segment), partner.between(0.5, 1.2).positions)
