"""A model stores the recordings that its training clips were cut from, and whether a clip shows one person."""

import numpy as np
import pytest

from actionlet import Clip, Dataset, Recognizer, evaluate, make_splits
from actionlet.spotting.concatenation import concatenate_clips


def test_evaluate_on_segments_stores_background_recording_of_each_training_subject(synthetic_dataset):
    clips = list(synthetic_dataset.clips)
    for subject in np.unique(synthetic_dataset.subjects):
        rows = np.flatnonzero(synthetic_dataset.subjects == subject)
        recording, spans = concatenate_clips(
            synthetic_dataset.take(rows).clips, [1] * len(rows), 0, np.random.default_rng(0)
        )
        for row, span in zip(rows, spans, strict=True):
            clips[row] = recording.between(*span)
    dataset = Dataset("segments", clips, synthetic_dataset.labels, synthetic_dataset.columns)
    model = evaluate(Recognizer(), dataset, make_splits(dataset, train_subjects=[1, 2, 3])).model
    background_recordings = model.model_.training_set.background_recordings
    assert [len(recording.spans) for recording in background_recordings] == [10, 10, 10]


@pytest.mark.parametrize("joint_count", [7, 13, 15, 17, 20])
@pytest.mark.parametrize("solo_index", [None, 0, 1, 2, 3])
def test_has_single_person_clips_detects_one_clip_without_partner(synthetic_dataset, joint_count, solo_index):
    dataset = synthetic_dataset.take(np.arange(10))
    clips = []
    for index, clip in enumerate(dataset.clips):
        person_clip = Clip(clip.positions[:, :joint_count], clip.skeleton.joints[:joint_count], clip.fps)
        partner_clip = person_clip.replace(
            positions=person_clip.positions + np.float32([0.9, 0, 0]), person="2"
        )
        clips.append(person_clip.replace(others=[] if index == solo_index else [partner_clip]))
    training_set = Recognizer().fit(clips, dataset.labels).model_.training_set
    assert len(training_set.samples.skeleton) == 2 * joint_count
    assert training_set.has_single_person_clips == (solo_index is not None)
