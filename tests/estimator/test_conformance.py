"""The contract that every estimator must satisfy, including compatibility with scikit-learn."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from actionlet import (
    DAAL,
    ActionletEnsemble,
    FourierSVM,
    InputError,
    Recognizer,
    Spotter,
    evaluate,
    extend_model,
    load_model,
    make_splits,
    save_model,
)
from actionlet.methods.daal.presets import PRESETS
from actionlet.pipeline import fitting

# Smaller networks and fewer epochs keep the tests of `DAAL`, the neural network estimator, fast.
SMALL_PRESET = replace(
    PRESETS["compact"], joints=replace(PRESETS["compact"].joints, channels=(32, 32), epochs=15)
)
ESTIMATORS = {
    "auto": Recognizer(),
    "actionlet": ActionletEnsemble(),
    "hinge": ActionletEnsemble(loss="hinge"),
    "fourier-svm": FourierSVM(),
    "daal": DAAL(preset=SMALL_PRESET),
}


@pytest.fixture(scope="module")
def training_set(train_test_datasets):
    return train_test_datasets[0]


@pytest.fixture(scope="module")
def validation_set(train_test_datasets):
    """Return the clips of the one subject who is not in `training_set`."""
    return train_test_datasets[1]


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request, training_set):
    """Return each of `ESTIMATORS`, fitted on `training_set`."""
    if request.param == "daal":
        pytest.importorskip("torch", reason="DAAL requires the torch extra")
    estimator = clone(ESTIMATORS[request.param])
    return estimator.fit(training_set.clips, training_set.labels, groups=training_set.subjects)


def test_score_on_new_subject_is_at_least_90_percent(model, validation_set):
    assert model.score(validation_set.clips, validation_set.labels) >= 0.9


def test_predict_proba_rows_sum_to_one(model, validation_set):
    np.testing.assert_allclose(model.predict_proba(validation_set.clips).sum(axis=1), 1, atol=1e-5)


def test_predict_proba_of_single_clip_matches_batch(model, validation_set):
    clips = validation_set.clips
    np.testing.assert_allclose(model.predict_proba(clips[3:4]), model.predict_proba(clips)[3:4], atol=1e-3)


def test_fit_on_same_data_is_deterministic(model, training_set, validation_set):
    refitted_model = clone(model).fit(training_set.clips, training_set.labels, groups=training_set.subjects)
    clips = validation_set.clips
    np.testing.assert_array_equal(refitted_model.predict_proba(clips), model.predict_proba(clips))


def test_load_model_restores_parameters_and_probabilities(model, validation_set, tmp_path):
    save_model(model, tmp_path / "model.actionlet")
    loaded_model = load_model(tmp_path / "model.actionlet")
    assert loaded_model.get_params() == model.get_params()
    clips = validation_set.clips
    np.testing.assert_array_equal(loaded_model.predict_proba(clips), model.predict_proba(clips))


def test_extend_model_with_stored_clips_gives_same_probabilities(model, training_set, validation_set):
    with pytest.warns(UserWarning, match="already has 5 of the 5 clips"):
        extended_model = extend_model(model, training_set.clips[::6], training_set.labels[::6])
    clips = validation_set.clips
    np.testing.assert_allclose(extended_model.predict_proba(clips), model.predict_proba(clips), atol=0.02)


def test_grid_search_with_group_folds_scores_above_80_percent(model, synthetic_dataset):
    grid_search = GridSearchCV(clone(model), {"random_state": [0, 1]}, cv=GroupKFold(2), error_score="raise")
    assert (
        grid_search.fit(
            synthetic_dataset.clips, synthetic_dataset.labels, groups=synthetic_dataset.subjects
        ).best_score_
        > 0.8
    )


def test_fit_on_one_clip_per_class_reproduces_integer_labels(model, synthetic_dataset):
    first_rows = np.unique(synthetic_dataset.labels, return_index=True)[1]
    clips = [synthetic_dataset.clips[row] for row in first_rows]
    assert clone(model).fit(clips, [5, 4, 3, 2, 1]).predict(clips).tolist() == [5, 4, 3, 2, 1]


def test_predict_proba_of_single_frame_clip_is_finite(model, synthetic_dataset):
    assert np.isfinite(model.predict_proba([synthetic_dataset.clips[0].between(0, 0)])).all()


def test_predict_rejects_all_nan_clip_and_names_it(model, synthetic_dataset):
    nan_clip = synthetic_dataset.clips[0].replace(
        positions=synthetic_dataset.clips[0].positions * np.nan, name="empty.csv"
    )
    with pytest.raises(InputError, match=r"empty\.csv: no person was detected"):
        model.predict([nan_clip])


def test_predict_before_fit_raises_not_fitted_error(model, synthetic_dataset):
    with pytest.raises(NotFittedError):
        clone(model).predict(synthetic_dataset.clips)


def test_predict_rejects_clip_outside_list(model, synthetic_dataset):
    with pytest.raises(InputError, match="Put it in a list"):
        model.predict(synthetic_dataset.clips[0])


def test_fit_rejects_wrong_label_count(model, synthetic_dataset):
    with pytest.raises(InputError, match="y must have one label for each"):
        clone(model).fit(synthetic_dataset.clips, ["a", "b"])


@pytest.mark.parametrize(
    "labels", [["a", "b", np.nan], pd.array(["a", "b", pd.NA], "string")], ids=["nan", "na"]
)
def test_fit_rejects_missing_label(model, synthetic_dataset, labels):
    with pytest.raises(InputError, match="no label"):
        clone(model).fit(synthetic_dataset.clips[:3], labels)


def test_fit_rejects_missing_group(model, synthetic_dataset):
    with pytest.raises(InputError, match="no group"):
        clone(model).fit(synthetic_dataset.clips[:3], ["a", "b", "b"], pd.array([1, 2, pd.NA], "Int64"))


def test_fit_rejects_continuous_labels(model, synthetic_dataset):
    with pytest.raises(InputError, match="continuous: it has 40 distinct values"):
        clone(model).fit(synthetic_dataset.clips, np.linspace(0.1, 1.3, 40))


def test_spotter_rejects_unfitted_estimator(model):
    with pytest.raises(InputError, match="expected a fitted model"):
        Spotter(clone(model))


def test_failed_fit_leaves_estimator_unchanged(model, synthetic_dataset, validation_set, monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(fitting, "fit_novelty", raise_memory_error)
    unfitted_copy = clone(model)
    fitted_copy = pickle.loads(pickle.dumps(model))
    for estimator in (unfitted_copy, fitted_copy):
        with pytest.raises(MemoryError):
            estimator.fit(synthetic_dataset.clips[::4], np.arange(10) // 2)
    with pytest.raises(NotFittedError):
        unfitted_copy.predict(synthetic_dataset.clips)
    assert not hasattr(unfitted_copy, "classes_")
    assert fitted_copy.recognize(validation_set.clips) == model.recognize(validation_set.clips)


def test_recognize_rejects_static_poses(model, validation_set):
    rng = np.random.default_rng(0)
    static_tracks = [
        clip.positions[clip.n_frames // 2] + rng.normal(0, 0.005, (40, 20, 3))
        for clip in validation_set.clips
    ]
    static_clips = [validation_set.clips[0].replace(positions=positions) for positions in static_tracks]
    assert not any(prediction.known for prediction in model.recognize(static_clips))


def test_evaluate_returns_same_model_as_fit_without_validation_clips(
    model, synthetic_dataset, training_set, validation_set
):
    evaluated_model = evaluate(
        model, synthetic_dataset, make_splits(synthetic_dataset, train_subjects=np.array([1, 2, 3]))
    ).model
    clips = validation_set.clips
    np.testing.assert_allclose(evaluated_model.predict_proba(clips), model.predict_proba(clips), atol=1e-3)
    pickled_model = pickle.dumps(evaluated_model)
    assert training_set.clips[0].name.encode() in pickled_model
    assert not any(clip.name.encode() in pickled_model for clip in clips)


def test_evaluate_accepts_scikit_learn_pipeline(model, synthetic_dataset):
    def reverse_clips(clips):
        return [clip.replace(positions=clip.positions[::-1]) for clip in clips]

    pipeline = make_pipeline(FunctionTransformer(reverse_clips), clone(model))
    evaluation = evaluate(
        pipeline, synthetic_dataset, make_splits(synthetic_dataset, train_subjects=[1, 2, 3])
    )
    assert evaluation.accuracy >= 0.9
    assert evaluation.model[-1].model_.training_set.subjects[0] == "1"


def test_evaluate_rejects_pipeline_without_classifier(synthetic_dataset):
    with pytest.raises(InputError, match="got FunctionTransformer"):
        evaluate(make_pipeline(FunctionTransformer()), synthetic_dataset)
