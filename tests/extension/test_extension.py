"""`extend_model` and `train --from`, whose oracle is `fit` on the union of the clips."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from actionlet import (
    ActionletEnsemble,
    AttributeTable,
    Clip,
    FourierSVM,
    InputError,
    Recognizer,
    extend_model,
    load_model,
    save_model,
)
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.extension.training import describe_omitted_clips
from actionlet.pipeline import fitting
from actionlet.spotting.concatenation import concatenate_clips

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
FIXTURE_DIRECTORY = Path(__file__).parents[1] / "serialization"
TABLE = AttributeTable(
    ("wave", "kick", "bow"),
    ("arm motion", "leg motion", "torso downward motion"),
    np.eye(3, dtype=bool),
)


@pytest.fixture(scope="module")
def dataset():
    """Return four clips each of wave, kick and bow, in that order."""
    return make_dataset(["wave", "kick", "bow"], subjects=4, takes=1, fps=15)


@pytest.fixture(scope="module")
def old_set(dataset):
    return dataset.take(slice(8))


@pytest.fixture(scope="module")
def new_set(dataset):
    return dataset.take(slice(8, None))


@pytest.fixture(scope="module")
def model(old_set):
    return fit_dataset(Recognizer(), old_set)


def fit_dataset(estimator, dataset):
    return estimator.fit(dataset.clips, dataset.labels, dataset.subjects)


def extend_with_dataset(model, dataset, **parameters):
    return extend_model(model, dataset.clips, dataset.labels, dataset.subjects, **parameters)


def assert_same_model(model, expected_model, clips, tolerance=2e-3):
    assert model.classes_.tolist() == expected_model.classes_.tolist()
    assert model.inputs_ == expected_model.inputs_
    assert model.model_.training_set.subjects == expected_model.model_.training_set.subjects
    for values, expected in zip(model.decide(clips), expected_model.decide(clips), strict=True):
        np.testing.assert_allclose(values, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "make_estimator",
    [
        Recognizer,
        lambda: Recognizer(sides_matter=False, random_state=4, background="kick"),
        ActionletEnsemble,
        FourierSVM,
    ],
)
def test_extend_saved_model_equals_fit_on_union(make_estimator, dataset, old_set, new_set, tmp_path):
    save_model(fit_dataset(make_estimator(), old_set), tmp_path / "model")
    base_model = load_model(tmp_path / "model")
    extended_model = extend_with_dataset(base_model, new_set)
    assert_same_model(extended_model, fit_dataset(make_estimator(), dataset), dataset.clips)
    assert extended_model.get_params() == make_estimator().get_params()
    assert len(base_model.classes_) == 2


@pytest.mark.parametrize("use", [None, "depth"])
def test_extend_depth_model_with_overlapping_clips_equals_fit_on_union(use):
    dataset = make_dataset(["wave", "kick", "bow"], subjects=2, takes=1, depth=True, fps=5)
    base_model = fit_dataset(Recognizer(use), dataset.take(slice(4)))
    extended_model = extend_with_dataset(base_model, dataset.take(slice(3, None)))
    assert_same_model(extended_model, fit_dataset(Recognizer(use), dataset), dataset.clips)


@pytest.mark.parametrize("modality", ["skeleton", "depth"])
def test_extend_with_one_modality_equals_fit_on_union(modality):
    dataset = make_dataset(["wave", "kick", "bow"], subjects=2, takes=1, depth=True, fps=5)
    new_clips = [
        clip.replace(depth=None) if modality == "skeleton" else Clip(depth=clip.depth)
        for clip in dataset.clips[4:]
    ]
    union = replace(dataset, clips=dataset.clips[:4] + new_clips)
    with pytest.warns(ActionletWarning, match="only those inputs"):
        extended_model = extend_with_dataset(
            fit_dataset(Recognizer(), union.take(slice(4))), union.take(slice(4, None))
        )
    assert extended_model.sources_ == (modality,)
    # The stored depth was segmented with the help of the skeleton, as it is not in a fit on depth alone.
    assert_same_model(
        extended_model, fit_dataset(Recognizer(), union), union.clips, 2e-3 if modality == "skeleton" else 0.1
    )


@pytest.mark.parametrize("rows", [slice(None), slice(5, None), slice(None, None, -1)], ids=str)
def test_extend_uses_stored_clips_once(dataset, old_set, rows):
    renamed_clips = [clip.replace(name="moved") for clip in dataset.clips]
    with pytest.warns(ActionletWarning, match="already has"):
        extended_model = extend_model(
            Recognizer().fit(old_set.clips, old_set.labels), renamed_clips[rows], dataset.labels[rows]
        )
    union = dataset.take(slice(None, None, rows.step))
    assert_same_model(extended_model, Recognizer().fit(union.clips, union.labels), dataset.clips)


def test_extend_replaces_label_of_stored_clip(model, old_set):
    with pytest.warns(ActionletWarning, match="replaces the stored label"):
        extended_model = extend_model(model, old_set.clips[:4], ["greet"] * 4)
    relabeled_set = replace(old_set, labels=["greet"] * 4 + ["kick"] * 4)
    assert_same_model(extended_model, fit_dataset(Recognizer(), relabeled_set), old_set.clips)


@pytest.mark.parametrize(
    ("joint_indices", "axis_count"), [(slice(None, None, -1), 3), (slice(3, None), 3), (slice(None), 2)]
)
def test_extend_with_other_skeleton_matches_fit_on_union(model, dataset, old_set, joint_indices, axis_count):
    new_clips = [
        Clip(clip.positions[:, joint_indices, :axis_count], clip.skeleton.joints[joint_indices], clip.fps)
        for clip in dataset.clips[8:]
    ]
    union = replace(dataset, clips=old_set.clips + new_clips)
    extended_model = extend_with_dataset(model, union.take(slice(8, None)))
    # The stored clips were resampled by the motion of all their coordinates, so the results are close but not equal.
    assert_same_model(extended_model, fit_dataset(Recognizer(), union), union.clips, tolerance=0.1)


def test_extend_rejects_unrelated_skeleton(model):
    with pytest.raises(InputError, match="too few joints in common"):
        extend_model(model, [Clip(np.ones((9, 21, 3)), "mediapipe-hand")], ["pinch"])


@pytest.mark.parametrize(
    ("old_labels", "new_labels", "expected"),
    [
        ([2, 10], ["02", "3"], [2, 3, 10]),
        ([2, 10], [2.0, 3.0], [2, 3, 10]),
        ([0.5, 1.0], ["1", "1.5"], [0.5, 1.0, 1.5]),
        ([False, True], ["True", "False"], [False, True]),
        (["2", "10"], [2, 3], ["10", "2", "3"]),
        ([2, 10], ["2", "bow"], ["10", "2", "bow"]),
    ],
)
def test_extend_matches_labels_across_types(old_set, new_set, old_labels, new_labels, expected):
    base_model = Recognizer().fit(old_set.clips, np.repeat(old_labels, 4))
    extended_model = extend_model(base_model, new_set.clips, np.repeat(new_labels, 2))
    assert repr(extended_model.classes_.tolist()) == repr(expected)


def test_extend_without_groups_adds_one_subject(model, old_set, new_set):
    with pytest.warns(ActionletWarning, match="one new subject"):
        extended_model = extend_model(model, new_set.clips, new_set.labels)
    assert extended_model.model_.training_set.subjects == [*old_set.subjects, *["unknown 1"] * 4]


def test_extend_matches_subjects_despite_leading_zeros(model, new_set):
    extended_model = extend_model(model, new_set.clips, new_set.labels, ["01", "02", "3", "05"])
    assert extended_model.model_.training_set.subjects[8:] == ["1", "2", "3", "05"]


def test_extend_model_without_subjects_equals_fit_without_groups(dataset, old_set, new_set):
    with pytest.warns(ActionletWarning, match="are not used"):
        extended_model = extend_with_dataset(Recognizer().fit(old_set.clips, old_set.labels), new_set)
    assert_same_model(extended_model, Recognizer().fit(dataset.clips, dataset.labels), dataset.clips)


def test_extend_passes_weights_to_training_set(model, new_set, monkeypatch):
    training_sets = []
    monkeypatch.setattr(
        Recognizer, "_fit_training_set", lambda _, training_set, __: training_sets.append(training_set)
    )
    extend_with_dataset(model, new_set, sample_weight=[3, 0, 2, 1])
    assert training_sets[0].sample_weights.tolist() == [1] * 8 + [3, 2, 1]


def test_extend_keeps_table_and_added_classes(dataset, old_set, new_set):
    base_model = fit_dataset(Recognizer(attributes=TABLE.for_classes(["wave", "kick"])), old_set)
    base_model.add_class("bow", ["torso downward motion"]).add_class("jump", TABLE.attributes[:2])
    expected_model = fit_dataset(Recognizer(attributes=TABLE), dataset).add_class(
        "jump", TABLE.attributes[:2]
    )
    assert_same_model(extend_with_dataset(base_model, new_set), expected_model, dataset.clips)


def test_extend_requires_table_row_for_new_class(dataset, old_set, new_set):
    base_model = fit_dataset(Recognizer(attributes=TABLE.for_classes(["wave", "kick"])), old_set)
    with pytest.raises(InputError, match=r"has no row for bow\. Pass `attributes`"):
        extend_with_dataset(base_model, new_set)
    assert extend_with_dataset(base_model, new_set, attributes=TABLE).table_.classes == (
        "bow",
        "kick",
        "wave",
    )


def describe_recordings(model):
    return sorted(
        (
            recording.positions.tobytes(),
            sorted(zip(recording.spans.tolist(), recording.class_indices.tolist(), strict=True)),
        )
        for recording in model.model_.training_set.background_recordings
    )


@pytest.mark.parametrize("background", [None, "kick"])
@pytest.mark.parametrize("new_rows", [[2, 5, 8, 11], [9, 10, 11], [0, 1, 2, 5], list(range(12))], ids=str)
def test_extend_merges_background_recordings_as_fit_on_union(dataset, new_rows, background):
    segments = []
    for subject_index in range(4):
        clips = dataset.clips[subject_index::4]
        recording, spans = concatenate_clips(clips, [3] * 3, 0.003, np.random.default_rng(subject_index))
        segments += [recording.between(*span) for span in spans]
    union = replace(dataset, clips=segments, labels=["wave", "kick", "bow"] * 4, columns={})
    old_rows = sorted({0, 1, *set(range(12)).difference(new_rows)})
    base_model = fit_dataset(Recognizer(background=background), union.take(old_rows))
    extended_model = extend_with_dataset(base_model, union.take(new_rows))
    expected_model = fit_dataset(Recognizer(background=background), union)
    assert describe_recordings(extended_model) == describe_recordings(expected_model)


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURE_DIRECTORY.glob("format*/*.actionlet")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_extend_released_model_file_learns_new_clips(path, tmp_path):
    if path.stem.startswith("daal"):
        pytest.importorskip("torch")
    base_model = load_model(path)
    clips = make_dataset(["push"], subjects=3, takes=1, depth=True, fps=5).clips
    if path.stem.startswith("daal"):
        with pytest.raises(InputError, match="does not store the depth"):
            extend_model(base_model, clips, ["push"] * 3)
        return
    save_model(extend_model(base_model, clips, ["push"] * 3), tmp_path / "model")
    extended_model = load_model(tmp_path / "model")
    assert set(extended_model.classes_) == {*base_model.classes_.astype(str), "push"}
    assert extended_model.predict(clips).tolist() == ["push"] * 3
    stored_set = base_model.model_.training_set
    expected_labels = base_model.classes_[stored_set.class_indices].astype(str)
    assert extended_model.score(stored_set.samples, expected_labels) == 1


def test_describe_omitted_clips_detects_subset_in_format1_file(monkeypatch):
    assert not describe_omitted_clips(load_model(FIXTURE_DIRECTORY / "format1/auto.actionlet"))
    # The fixture was written with a chunk size of 6.
    monkeypatch.setattr("actionlet.serialization.migrations._MIN_SUBSET_CLIP_COUNT", 3)
    assert "stores 5 clips" in describe_omitted_clips(
        load_model(FIXTURE_DIRECTORY / "format1/chunks.actionlet")
    )


@pytest.fixture(scope="module")
def data_directory(dataset, old_set, new_set, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extension")
    for name, subset in {"all": dataset, "old": old_set, "new": new_set}.items():
        write_dataset(subset, directory / name)
    return directory


def test_train_from_overwrites_model_with_result_of_training_on_union(
    data_directory, dataset, run_cli, tmp_path
):
    model_path, expected_path = tmp_path / "model", tmp_path / "expected"
    assert run_cli("train", data_directory / "old", "-o", model_path, "--seed", 3).status == 0
    assert run_cli("train", data_directory / "all", "-o", expected_path, "--seed", 3).status == 0
    [result] = run_cli("train", data_directory / "new", "--from", model_path, "-o", model_path, "--json").json
    assert result["clips"] == 12
    extended_model, expected_model = load_model(model_path), load_model(expected_path)
    assert_same_model(extended_model, expected_model, dataset.clips)
    assert extended_model.conventions_.keys() == expected_model.conventions_.keys()
    assert extended_model.frame_classifier_ is not None


def test_train_from_reads_files_with_model_conventions(dataset, run_cli, tmp_path):
    for index, (clip, label) in enumerate(zip(dataset.clips, dataset.labels, strict=True)):
        directory = tmp_path / ("old" if index < 6 else "new") / label
        directory.mkdir(parents=True, exist_ok=True)
        np.save(directory / f"{index}.npy", clip.positions)
    assert (
        run_cli(
            "train", tmp_path / "old", "-o", tmp_path / "model", "--fps", 15, "--skeleton", "kinect-v1"
        ).status
        == 0
    )
    assert (
        run_cli("train", tmp_path / "new", "--from", tmp_path / "model", "-o", tmp_path / "extended").status
        == 0
    )
    extended_model = load_model(tmp_path / "extended")
    assert extended_model.model_.training_set.clip_summary.fps == 15
    assert extended_model.conventions_ == load_model(tmp_path / "model").conventions_


@pytest.mark.parametrize("flags", [("--method", "auto"), ("--use", "depth"), ("--ignore-sides",)])
def test_train_from_rejects_conflicting_method_option(data_directory, run_cli, tmp_path, flags):
    model_path = FIXTURE_DIRECTORY / "format2/actionlet-ensemble.actionlet"
    result = run_cli("train", data_directory / "new", "--from", model_path, "-o", tmp_path / "model", *flags)
    assert result.status == 2
    assert flags[0] in result.err


def test_train_from_does_not_overwrite_model_that_stores_subset(
    data_directory, old_set, run_cli, tmp_path, monkeypatch
):
    model_path = tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "MAX_STORED_CLIPS", 6)
        save_model(fit_dataset(Recognizer(), old_set), model_path)
    shutil.copy(model_path, tmp_path / "backup")
    assert run_cli("train", data_directory / "new", "--from", model_path, "-o", model_path).status == 2
    assert model_path.read_bytes() == (tmp_path / "backup").read_bytes()
    result = run_cli("train", data_directory / "new", "--from", model_path, "-o", tmp_path / "other")
    assert result.status == 0
    assert "stores only 6 of its 8 training clips" in result.err


def test_extend_model_accepts_model_path(dataset, tmp_path):
    model = Recognizer().fit(dataset.clips[:8], dataset.labels[:8])
    save_model(model, tmp_path / "model.actionlet")
    actual, expected = (
        extend_model(argument, dataset.clips[8:], dataset.labels[8:]).predict_proba(dataset.clips)
        for argument in (str(tmp_path / "model.actionlet"), model)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_train_names_cause_of_invalid_data_or_model_argument(dataset, run_cli, tmp_path):
    data_directory, output_path = tmp_path / "data", tmp_path / "model.actionlet"
    write_dataset(dataset, data_directory)
    np.save(tmp_path / "clip.npy", dataset.clips[0].positions)
    for recording_path in (tmp_path / "clip.npy", next(data_directory.rglob("*wave*.csv"))):
        assert "must be a directory or a manifest" in run_cli("train", recording_path, "-o", output_path).err
    assert "is a directory" in run_cli("train", data_directory, "--from", tmp_path, "-o", output_path).err
    assert (
        "which the model requires"
        in run_cli("train", data_directory, "--use", "depth", "-o", output_path).err
    )
