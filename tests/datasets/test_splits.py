"""Tests of the evaluation protocols, and of evaluation on their splits."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from actionlet import FourierSVM, InputError, evaluate, make_splits
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import OBJECT_ACTIONS, make_dataset, write_dataset


@pytest.fixture(scope="module")
def object_data():
    """Return a data set whose classes differ only in a held object, so that a skeleton classifier makes errors."""
    return make_dataset(OBJECT_ACTIONS, subjects=4, takes=3)


@pytest.fixture(scope="module")
def odd_even_result(object_data):
    return evaluate(FourierSVM(), object_data, "odd-even")


@pytest.mark.parametrize(
    ("protocol", "expected_split_count"),
    [("odd-even", 1), ("first-half", 1), ("all-halves", 6), ("leave-one-subject-out", 4), ("k-fold", 4)],
)
def test_make_splits_returns_distinct_subject_disjoint_splits(
    synthetic_dataset, protocol, expected_split_count
):
    train_masks = make_splits(synthetic_dataset, protocol).masks
    assert len({mask.tobytes() for mask in train_masks}) == expected_split_count
    for mask in train_masks:
        assert set(synthetic_dataset.subjects[mask]).isdisjoint(synthetic_dataset.subjects[~mask])


def test_make_splits_marks_k_fold_optimistic_only_without_subjects(synthetic_dataset):
    assert make_splits(replace(synthetic_dataset, columns={}), "k-fold").optimistic
    assert not make_splits(synthetic_dataset, "k-fold").optimistic


def test_make_splits_rejects_fewer_than_two_folds(synthetic_dataset):
    with pytest.raises(InputError, match="`folds` must be at least 2, got 1"):
        make_splits(synthetic_dataset, folds=1)


def test_make_splits_rejects_zero_splits(synthetic_dataset):
    with pytest.raises(InputError, match="`splits` must be at least 1, got 0"):
        make_splits(synthetic_dataset, "all-halves", splits=0)


def test_evaluate_command_holds_out_each_value_of_custom_column(run_cli, synthetic_dataset, tmp_path):
    write_dataset(synthetic_dataset, tmp_path)
    manifest_path = tmp_path / "labels.csv"
    header, *rows = manifest_path.read_text().splitlines()
    sites = ["north" if int(subject) < 4 else "south" for subject in synthetic_dataset.subjects]
    rows_with_site = [f"{row},{site}" for row, site in zip(rows, sites, strict=True)]
    manifest_path.write_text("\n".join([f"{header},Site", *rows_with_site]))
    [evaluation_summary] = run_cli("evaluate", tmp_path, "--hold-out", "site", "--json").json
    assert evaluation_summary["splits"] == 2
    assert evaluation_summary["n_test"] == 30
    assert evaluation_summary["optimistic"] is False


def test_evaluate_probabilities_match_model_fitted_on_training_split(object_data, odd_even_result):
    train_mask = odd_even_result.splits.masks[0]
    train_dataset = object_data.take(train_mask)
    test_dataset = object_data.take(~train_mask)
    reference_model = FourierSVM().fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects)
    expected_probabilities = reference_model.predict_proba(test_dataset.clips).max(axis=1)
    np.testing.assert_allclose(odd_even_result.probability, expected_probabilities, atol=0.01)


def test_evaluate_class_scores_match_scikit_learn(object_data, odd_even_result):
    test_labels = object_data.labels[~odd_even_result.splits.masks[0]]
    precision, recall, f1, _ = precision_recall_fscore_support(
        test_labels, odd_even_result.predicted, labels=OBJECT_ACTIONS, average=None, zero_division=0
    )
    class_scores = [class_score[1:4] for class_score in odd_even_result.by_class]
    np.testing.assert_allclose(class_scores, np.array([recall, precision, f1]).T)


def test_evaluate_confidence_interval_contains_accuracy(object_data):
    evaluation = evaluate(FourierSVM(), object_data, "leave-one-subject-out")
    lower_bound, upper_bound = evaluation.interval
    assert 0 < lower_bound < evaluation.accuracy < upper_bound < 1


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize(
    "protocol", ["odd-even", "first-half", "all-halves", "leave-one-subject-out", "k-fold", "train-test"]
)
@pytest.mark.parametrize("seed", range(4))
def test_make_splits_puts_training_duplicate_of_test_clip_in_neither_set(synthetic_dataset, protocol, seed):
    rng = np.random.default_rng(seed)
    columns = synthetic_dataset.columns | {"split": rng.choice(["train", "test"], len(synthetic_dataset))}
    dataset = replace(synthetic_dataset, columns=columns)
    source_indices = rng.integers(len(dataset), size=len(dataset))
    duplicated_dataset = replace(dataset, clips=[dataset.clips[index].replace() for index in source_indices])
    mask_pairs = make_splits(duplicated_dataset, protocol).get_mask_pairs(duplicated_dataset)
    for (train_mask, test_mask), protocol_mask in zip(
        mask_pairs, make_splits(dataset, protocol).masks, strict=True
    ):
        is_tested = np.isin(source_indices, source_indices[~protocol_mask])
        np.testing.assert_array_equal(test_mask, ~protocol_mask)
        np.testing.assert_array_equal(train_mask, protocol_mask & ~is_tested)


def test_evaluate_neither_trains_on_nor_scores_duplicate_of_test_clip(synthetic_dataset):
    clips = list(synthetic_dataset.clips)
    clips[np.argmax(synthetic_dataset.of_subjects([1]))] = clips[
        np.argmax(synthetic_dataset.of_subjects([4]))
    ]
    dataset = replace(synthetic_dataset, clips=clips)
    with pytest.warns(ActionletWarning, match="duplicates"):
        splits = make_splits(dataset, train_subjects=[1, 2, 3])
    evaluation = evaluate(FourierSVM(), dataset, splits)
    assert list(evaluation.by_subject) == ["4"]
    assert (evaluation.summary()["n_train"], evaluation.summary()["n_test"]) == (29, 10)
    assert len(evaluation.model.model_.training_set.samples) == 29


def test_evaluate_rejects_splits_of_another_dataset(synthetic_dataset):
    with pytest.raises(InputError, match="has 20 clips, but the splits were made for 40"):
        evaluate(FourierSVM(), synthetic_dataset.take(range(20)), make_splits(synthetic_dataset))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"splits": 3, "protocol": "k-fold"}, "`splits` does not apply to the k-fold protocol"),
        ({"splits": 3, "train_subjects": [1]}, "`splits` does not apply to `train_subjects`"),
        ({"folds": 3, "protocol": "odd-even"}, "`folds` does not apply to the odd-even protocol"),
    ],
)
def test_make_splits_warns_of_argument_of_another_protocol(synthetic_dataset, arguments, expected_message):
    with pytest.warns(ActionletWarning, match=expected_message):
        make_splits(synthetic_dataset, **arguments)


@pytest.mark.parametrize(
    ("sites", "arguments", "expected_message"),
    [
        (["north"], {}, "at least 2 values of site, got only north"),
        (["north"], {"protocol": "k-fold"}, "at least 2 values of site"),
        (["north", ""], {}, "has no site, but other clips have one"),
        (["north", "south"], {"train_subjects": ["east"]}, "has no site 'east'. Its sites are north, south"),
        (["north", "south"], {"train_subjects": ["north", "south"]}, "includes every site"),
        (["north", "south"], {"protocol": "train-test"}, "`hold_out` does not apply to the train-test"),
        (range(20), {"protocol": "all-halves"}, "for 20 sites"),
    ],
)
def test_make_splits_names_hold_out_column_in_errors(synthetic_dataset, sites, arguments, expected_message):
    dataset = replace(synthetic_dataset, columns={"site": np.resize(sites, len(synthetic_dataset))})
    with pytest.raises(InputError, match=expected_message):
        make_splits(dataset, hold_out="site", **arguments)
