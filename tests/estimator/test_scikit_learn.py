"""`transform`, `decision_function`, `sample_weight`, tags, and scikit-learn's meta-estimators."""

import pickle

import numpy as np
import pytest
import sklearn
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import has_fit_parameter

from actionlet import DAAL, ActionletEnsemble, AttributeTable, Clip, FourierSVM, InputError, Recognizer
from actionlet.datasets.synthetic import make_dataset

ESTIMATOR_CLASSES = [Recognizer, ActionletEnsemble, FourierSVM, DAAL]
# The checks of scikit-learn that do not fit on a table of numbers, which these estimators cannot accept.
DATA_FREE_CHECK_NAMES = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_estimators_unfitted",
]


@pytest.fixture(scope="module")
def model(train_test_datasets):
    training_set, _ = train_test_datasets
    return Recognizer().fit(training_set.clips, training_set.labels, training_set.subjects)


@pytest.fixture(scope="module")
def padded_array(synthetic_dataset):
    array = np.full((40, max(clip.n_frames for clip in synthetic_dataset.clips), 20, 3), np.nan)
    for row, clip in zip(array, synthetic_dataset.clips, strict=True):
        row[: clip.n_frames] = clip.positions
    return array


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("check_name", DATA_FREE_CHECK_NAMES)
def test_estimator_passes_scikit_learn_check(estimator_class, check_name):
    assert getattr(estimator_checks, check_name)(estimator_class.__name__, estimator_class()) is None


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_tags_and_signatures_describe_estimator(estimator_class):
    tags = get_tags(estimator_class())
    assert tags.estimator_type == "classifier"
    assert tags.input_tags.allow_nan
    assert not tags.input_tags.two_d_array
    assert (tags.transformer_tags is not None) == (estimator_class in (Recognizer, DAAL))
    assert has_fit_parameter(estimator_class(), "sample_weight") == (estimator_class is Recognizer)


@pytest.mark.parametrize("use", ["skeleton", "depth", "skeleton,depth"])
@pytest.mark.parametrize("sides_matter", [True, False])
def test_transform_distances_equal_model_distances(use, sides_matter):
    dataset = make_dataset(["wave", "kick"], subjects=3, takes=1, depth=True, fps=5)
    training_set, test_set = (dataset.take(dataset.of_subjects(subjects)) for subjects in ([1, 2], [3]))
    model = Recognizer(use, sides_matter=sides_matter)
    training_embedding = model.fit_transform(iter(training_set.clips), training_set.labels)
    distances = cdist(model.transform(test_set.clips), training_embedding, "sqeuclidean")
    expected = model.model_.compute_training_distances(model.sample(test_set.clips))
    np.testing.assert_allclose(distances, expected, rtol=1e-3)
    assert len(model.get_feature_names_out()) == training_embedding.shape[1]


def test_transform_rejects_clip_with_fewer_joints(model, synthetic_dataset):
    clip = synthetic_dataset.clips[0]
    with pytest.raises(InputError, match=r"19 of the model's 20 joints.*suited_to"):
        model.transform([clip, Clip(clip.positions[:, 1:], clip.skeleton.joints[1:])])


def test_transform_of_adapted_model_accepts_complete_and_reduced_clips(model, synthetic_dataset):
    clip = synthetic_dataset.clips[0]
    reduced_clip = Clip(clip.positions[:, 1:], clip.skeleton.joints[1:], clip.fps)
    with pytest.warns(UserWarning, match="refitted"):
        embedding = model.suited_to(reduced_clip).transform([clip, reduced_clip])
    np.testing.assert_allclose(embedding[0], embedding[1], atol=1e-4)


def test_transform_embeds_occluded_clip_near_its_class(model, train_test_datasets):
    training_set, test_set = train_test_datasets
    positions = test_set.clips[0].positions.copy()
    positions[:, 13:] = np.nan
    distances = cdist(model.transform([positions]), model.transform(training_set.clips))
    assert training_set.labels[distances.argmin()] == test_set.labels[0]


def test_pipeline_classifies_embedding_as_data_frame(train_test_datasets):
    training_set, test_set = train_test_datasets
    pipeline = make_pipeline(Recognizer(), KNeighborsClassifier(1)).set_output(transform="pandas")
    pipeline.fit(training_set.clips, training_set.labels, recognizer__groups=training_set.subjects)
    assert pipeline.score(test_set.clips, test_set.labels) == 1
    assert pipeline[0].model_.training_set.subjects == training_set.subjects.tolist()
    assert pipeline[:1].transform(test_set.clips).columns[0] == "recognizer0"


@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble, FourierSVM])
@pytest.mark.parametrize("class_count", [2, 3])
def test_decision_function_gives_logits_of_predict_proba(estimator_class, class_count, synthetic_dataset):
    dataset = synthetic_dataset.take(slice(0, 8 * class_count, 2))
    model = estimator_class().fit(dataset.clips, dataset.labels)
    logits = model.decision_function(synthetic_dataset.clips)
    probabilities = np.c_[expit(-logits), expit(logits)] if class_count == 2 else softmax(logits, axis=1)
    assert logits.shape == ((40,) if class_count == 2 else (40, 3))
    np.testing.assert_allclose(probabilities, model.predict_proba(synthetic_dataset.clips), atol=1e-6)


def test_decision_function_has_column_for_added_class(synthetic_dataset):
    table = AttributeTable(("wave", "kick"), ("arm motion", "leg motion"), np.eye(2, dtype=bool))
    dataset = synthetic_dataset.take(np.isin(synthetic_dataset.labels, table.classes))
    model = (
        Recognizer(attributes=table).fit(dataset.clips, dataset.labels).add_class("jump", table.attributes)
    )
    logits = model.decision_function(synthetic_dataset.clips)
    assert logits.shape == (40, 3)
    np.testing.assert_array_equal(
        model.classes_[logits.argmax(axis=1)], model.predict(synthetic_dataset.clips)
    )


def test_fit_with_zero_weights_equals_fit_without_those_clips(model, synthetic_dataset):
    # The clip of weight 0 has a class of its own and fewer joints, neither of which may affect the model.
    clip = synthetic_dataset.clips[0]
    weighted_model = Recognizer().fit(
        [*synthetic_dataset.clips, Clip(clip.positions[:, 1:], clip.skeleton.joints[1:])],
        [*synthetic_dataset.labels, "other"],
        [*synthetic_dataset.subjects, "9"],
        sample_weight=[*synthetic_dataset.of_subjects([1, 2, 3]), 0],
    )
    assert weighted_model.recognize(synthetic_dataset.clips) == model.recognize(synthetic_dataset.clips)


def test_fit_passes_positive_weights_to_training_set(synthetic_dataset, monkeypatch):
    monkeypatch.setattr(Recognizer, "_fit_training_set", lambda self, training_set, labels: training_set)
    training_set = Recognizer().fit(synthetic_dataset.clips[:4], list("abab"), sample_weight=[2, 0, 0.5, 1])
    assert training_set.sample_weights.tolist() == [2, 0.5, 1]


@pytest.mark.parametrize("weights", [[1], [[1, 1]], [1, -1], [1, np.nan], [1, np.inf], [0, 0], ["1", "2"], 0])
def test_fit_and_score_reject_invalid_weights(model, synthetic_dataset, weights):
    for method in (Recognizer().fit, model.score):
        with pytest.raises(InputError, match="sample_weight"):
            method(synthetic_dataset.clips[:2], ["a", "b"], sample_weight=weights)


def test_grid_search_on_array_uses_decision_function(synthetic_dataset, padded_array):
    search = GridSearchCV(
        Recognizer(skeleton="kinect-v1"),
        {"fps": [15, 30]},
        cv=GroupKFold(2),
        scoring="roc_auc",
        error_score="raise",
    )
    search.fit(padded_array, synthetic_dataset.labels == "wave", groups=synthetic_dataset.subjects)
    assert search.best_score_ == 1
    restored_search = pickle.loads(pickle.dumps(search))
    assert restored_search.predict(padded_array).sum() == 8


def test_cross_val_predict_gives_logits_of_ragged_arrays(synthetic_dataset):
    arrays = [clip.positions for clip in synthetic_dataset.clips]
    logits = cross_val_predict(
        Recognizer(), arrays, synthetic_dataset.labels, cv=2, method="decision_function"
    )
    assert (
        np.unique(synthetic_dataset.labels)[logits.argmax(axis=1)] == synthetic_dataset.labels
    ).mean() > 0.9


@pytest.mark.parametrize("method", ["sigmoid", "temperature"])
@pytest.mark.parametrize("input_type", ["clips", "array"])
def test_calibrated_classifier_wraps_recognizer(synthetic_dataset, padded_array, method, input_type):
    X = synthetic_dataset.clips if input_type == "clips" else padded_array
    classifier = CalibratedClassifierCV(Recognizer(), method=method, cv=2)
    assert (
        classifier.fit(X, synthetic_dataset.labels, sample_weight=np.ones(40)).score(
            X, synthetic_dataset.labels
        )
        == 1
    )


def test_metadata_routing_passes_groups_to_splitter_and_fit(synthetic_dataset):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = Recognizer().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        results = cross_validate(
            estimator,
            synthetic_dataset.clips,
            synthetic_dataset.labels,
            cv=GroupKFold(4),
            params={"groups": synthetic_dataset.subjects, "sample_weight": np.arange(40) % 2},
            return_estimator=True,
        )
    for fitted_model in results["estimator"]:
        assert np.unique(fitted_model.model_.training_set.subjects, return_counts=True)[1].tolist() == [5] * 3
