from dataclasses import replace

import numpy as np
import pytest
from novelty import mirror_clip

from actionlet import InputError, Recognizer, load_attributes, load_model, make_splits, save_model, zero_shot
from actionlet.attributes.reader import load_published_table
from actionlet.datasets.synthetic import make_dataset, write_dataset

TABLE_CSV = """action,arm motion,leg motion,torso downward motion,torso upward motion,double-arm motion,repeated
wave,x,,,,,x
clap,x,,,,x,x
push,x,,,,x,
kick,,x,,,,
bow,,,x,x,,
sit down,,x,x,,,
stand up,,x,,x,,
"""


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "attributes.csv"
    path.write_text(TABLE_CSV)
    return path


@pytest.fixture(scope="module")
def dataset(table_path):
    return make_dataset(load_attributes(table_path).classes, subjects=4)


@pytest.fixture(scope="module")
def training_dataset(dataset):
    """Return `dataset` without the class "stand up", which the tests define from attributes, without clips."""
    return dataset.take(dataset.labels != "stand up")


@pytest.fixture
def model_path(training_dataset, table_path, tmp_path):
    path = tmp_path / "model.actionlet"
    model = Recognizer(attributes=load_attributes(table_path))
    save_model(model.fit(training_dataset.clips, training_dataset.labels, training_dataset.subjects), path)
    return path


def test_add_class_command_lets_model_predict_added_and_trained_classes(
    run_cli, training_dataset, table_path, tmp_path
):
    model_path = tmp_path / "model.actionlet"
    write_dataset(training_dataset, tmp_path / "train")
    write_dataset(make_dataset(["stand up", "wave", "sit down"], subjects=2, seed=1), tmp_path / "test")
    training_result = run_cli("train", tmp_path / "train", "-o", model_path, "--attributes", table_path)
    assert "no training clip is labelled stand up" in training_result.err
    assert run_cli("add-class", model_path, "rise", "Leg motion, torso upward motion").status == 0
    predictions = run_cli("predict", model_path, tmp_path / "test", "--attributes", "--json").json
    assert [prediction["label"] for prediction in predictions] == ["rise"] * 4 + ["wave"] * 4 + [
        "sit down"
    ] * 4
    assert predictions[0]["known"]
    assert "torso upward motion" in predictions[0]["attributes"]


@pytest.mark.parametrize(
    ("attribute_name", "expected_message"),
    [("leg moton", "Did you mean 'leg motion'"), ("leg motion", "same detectable attributes as 'kick'")],
    ids=["unknown attribute", "duplicate signature"],
)
def test_add_class_command_rejects_invalid_attributes(run_cli, model_path, attribute_name, expected_message):
    model_bytes = model_path.read_bytes()
    assert expected_message in run_cli("add-class", model_path, "rise", attribute_name).err
    assert model_path.read_bytes() == model_bytes


def test_add_class_rejects_model_trained_without_table(dataset):
    with pytest.raises(InputError, match="has no attribute table"):
        Recognizer().fit(dataset.clips, dataset.labels).add_class("rise", ["leg motion"])


def test_zero_shot_fits_same_models_when_held_out_clips_are_replaced_with_noise(
    dataset, table_path, monkeypatch
):
    fitted_models = []
    fit_prepared = Recognizer.fit_prepared

    def record_fitted_model(*args):
        model = fit_prepared(*args)
        fitted_models.append(model)
        return model

    monkeypatch.setattr(Recognizer, "fit_prepared", record_fitted_model)
    attribute_table = load_attributes(table_path)
    held_out_labels = zero_shot(Recognizer(), dataset, attribute_table, pairs=1).pairs[0].classes
    rng = np.random.default_rng(0)
    corrupted_clips = [
        clip.replace(positions=rng.normal(size=(9, 20, 3))) if label in held_out_labels else clip
        for clip, label in zip(dataset.clips, dataset.labels, strict=True)
    ]
    zero_shot(Recognizer(), replace(dataset, clips=corrupted_clips), attribute_table, pairs=1)
    assert len(fitted_models) == 4
    assert len(fitted_models[0].classes_) == 5
    for expected_model, model in zip(fitted_models[:2], fitted_models[2:], strict=True):
        np.testing.assert_array_equal(
            model.predict_attributes(dataset.clips), expected_model.predict_attributes(dataset.clips)
        )
        np.testing.assert_array_equal(
            model.predict_proba(dataset.clips), expected_model.predict_proba(dataset.clips)
        )


@pytest.mark.filterwarnings("ignore:Some clips are duplicates")
def test_zero_shot_neither_trains_on_nor_scores_duplicate_of_test_clip(dataset, table_path):
    attribute_table = load_attributes(table_path)
    [expected_score] = zero_shot(Recognizer(), dataset, attribute_table, pairs=1).pairs
    is_held_out = np.isin(dataset.labels, expected_score.classes)
    train_mask = make_splits(dataset).masks[0]
    # Copies of the held-out classes' test clips, under the label and the subject of a training clip.
    source_rows = np.flatnonzero(is_held_out & ~train_mask)
    training_row = np.argmax(~is_held_out & train_mask)
    extended_dataset = replace(
        dataset.take([*range(len(dataset)), *[training_row] * len(source_rows)]),
        clips=[*dataset.clips, *dataset.take(source_rows).clips],
    )
    assert zero_shot(Recognizer(), extended_dataset, attribute_table, pairs=1).pairs == [expected_score]


def test_zero_shot_command_reaches_minimum_accuracy_on_utkinect(run_cli, public_data_directory):
    [metrics_by_name] = run_cli("zero-shot", public_data_directory / "utkinect", "--json").json
    assert metrics_by_name["pairs"] == 20
    assert metrics_by_name["accuracy"] >= 0.85
    assert metrics_by_name["harmonic_mean"] >= 0.5


def test_zero_shot_reaches_minimum_accuracy_on_sampled_msr_action3d_pairs(load_public_data):
    attribute_table = load_published_table("MSR-Action3D")
    metrics_by_name = zero_shot(
        Recognizer("skeleton"), load_public_data("msr-action3d"), attribute_table, pairs=20
    ).summary()
    assert metrics_by_name["accuracy"] >= 0.82
    assert metrics_by_name["harmonic_mean"] >= 0.5


@pytest.mark.parametrize(("label", "expected_label"), [(9, 9), ("9", 9), (np.int64(9), 9), ("rise", "rise")])
def test_add_class_preserves_integer_labels_through_save_and_load(
    dataset, training_dataset, table_path, label, expected_label, tmp_path
):
    attribute_table = load_attributes(table_path)
    integer_labels = [attribute_table.classes.index(class_name) for class_name in training_dataset.labels]
    model = Recognizer(attributes=replace(attribute_table, classes=tuple("0123456")))
    model.fit(training_dataset.clips, integer_labels, training_dataset.subjects)
    model_path = tmp_path / "model.actionlet"
    save_model(model.add_class(label, ["leg motion", "torso upward motion"]), model_path)
    loaded_model = load_model(model_path)
    assert loaded_model.classes_.tolist() == [0, 1, 2, 3, 4, 5, expected_label]
    assert loaded_model.predict([dataset.clips[0], dataset.clips[-1]]).tolist() == [0, expected_label]
    assert loaded_model.score(training_dataset.clips, integer_labels) == 1


def test_recognize_after_add_class_rejects_mirror_image_of_one_sided_class(model_path, dataset):
    model = load_model(model_path).add_class("raise arm", ["arm motion"])
    mirrored_clips = [mirror_clip(clip) for clip in dataset.take(dataset.labels == "wave").clips]
    assert not any(prediction.known for prediction in model.recognize(mirrored_clips))
