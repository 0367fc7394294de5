import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from actionlet import Clip, Dataset, Evaluation, Recognizer, evaluate, make_splits, write_report
from actionlet.cli.commands.evaluate import print_scores
from actionlet.datasets.splits import Splits
from actionlet.evaluation.results import SplitResult

pytestmark = pytest.mark.filterwarnings("error")

# The true class of each of the eight clips. Class 3 is never tested, and class 2 is never predicted.
TRUE_CLASS_INDICES = [0, 1, 0, 2, 1, 0, 3, 1]
SUBJECTS = ["a", "a", "a", "b", "b", "b", "c", "c"]
# For each split, the predicted class of each test clip, keyed by clip index. Clips 2 and 4 are tested twice.
SPLIT_PREDICTIONS = [{1: 1, 2: 0, 3: 0, 4: 0}, {2: 1, 4: 1, 5: 0, 7: 1, 0: 0}]
# Four class labels of each supported type, in an order that differs from their sorted order.
CLASS_LABEL_SETS = {
    "str": ["wave", "bow", "kick", "clap"],
    "int": [30, -1, 7, 0],
    "float": [2.5, 0.5, 1.0, 0.25],
}


def make_evaluation(labels, split_predictions, columns=None):
    """Build an `Evaluation` from the clips' true `labels` and, per split, the predicted label of each test clip."""
    dataset = Dataset("test", [Clip(np.zeros((1, 1, 3)))] * len(labels), labels, columns or {})
    train_masks = []
    split_results = []
    for predictions in split_predictions:
        test_indices = np.array(list(predictions))
        train_masks.append(~np.isin(np.arange(len(labels)), test_indices))
        split_results.append(
            SplitResult(
                rows=test_indices,
                predicted=np.array(list(predictions.values())),
                probability=np.ones(len(test_indices)),
                trained_classes=np.unique(labels),
                side_scores={},
                novelty=np.zeros(len(test_indices)),
                label_probability=np.ones(len(test_indices)),
            )
        )
    return Evaluation(dataset, Splits("test", "", train_masks), split_results, Recognizer())


@pytest.fixture(params=CLASS_LABEL_SETS)
def class_labels(request):
    return CLASS_LABEL_SETS[request.param]


@pytest.fixture
def evaluation(class_labels):
    labels = [class_labels[class_index] for class_index in TRUE_CLASS_INDICES]
    split_predictions = [
        {clip_index: class_labels[class_index] for clip_index, class_index in predictions.items()}
        for predictions in SPLIT_PREDICTIONS
    ]
    return make_evaluation(labels, split_predictions, {"subject": SUBJECTS})


def test_confusion_matrix_counts_predictions_of_all_splits_in_dataset_order(evaluation, class_labels):
    labels, confusion_matrix = evaluation.confusion_matrix
    assert labels == class_labels
    assert confusion_matrix.tolist() == [[3, 1, 0, 0], [1, 3, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert confusion_matrix.dtype == np.dtype(int)


def test_by_class_scores_tested_classes_and_counts_distinct_clips(evaluation, class_labels):
    class_scores = evaluation.by_class
    assert [class_score.label for class_score in class_scores] == class_labels[:3]
    assert [class_score.recall for class_score in class_scores] == [3 / 4, 3 / 4, 0]
    assert [class_score.precision for class_score in class_scores] == [3 / 5, 3 / 4, 0]
    assert [class_score.f1 for class_score in class_scores] == [6 / 9, 6 / 8, 0]
    assert [class_score.clips for class_score in class_scores] == [3, 3, 1]


def test_by_class_returns_builtin_types(evaluation, class_labels):
    for class_score in evaluation.by_class:
        assert [type(value) for value in class_score] == [type(class_labels[0]), float, float, float, int]


def test_by_class_orders_classes_by_first_test_clip():
    evaluation = make_evaluation(["bow", "wave", "bow"], [{1: "wave", 2: "wave"}])
    assert evaluation.by_class == [("wave", 1, 1 / 2, 2 / 3, 1), ("bow", 0, 0, 0, 1)]


def test_accuracy_is_unweighted_mean_over_splits(evaluation):
    assert evaluation.accuracies.tolist() == [2 / 4, 4 / 5]
    assert evaluation.accuracy == pytest.approx(0.65)


def test_by_subject_pools_predictions_of_all_splits(evaluation):
    assert evaluation.by_subject == {"a": 3 / 4, "b": 2 / 4, "c": 1}


def test_summary_is_json_serializable(evaluation):
    assert json.loads(json.dumps(evaluation.summary()))["classes"][0]["clips"] == 3


def test_metrics_preserve_boolean_labels():
    evaluation = make_evaluation([True, False, True, False], [{0: True, 1: True, 2: True, 3: False}])
    labels, confusion_matrix = evaluation.confusion_matrix
    assert json.dumps(labels) == "[true, false]"
    assert confusion_matrix.tolist() == [[2, 0], [1, 1]]
    assert evaluation.by_class == [(True, 1, 2 / 3, 4 / 5, 2), (False, 1 / 2, 1, 2 / 3, 2)]


def test_confusion_matrix_emits_no_warning_for_single_class():
    labels, confusion_matrix = make_evaluation(["wave"] * 3, [{0: "wave", 1: "wave"}]).confusion_matrix
    assert labels == ["wave"]
    assert confusion_matrix.tolist() == [[2]]


def test_metrics_count_predicted_label_absent_from_dataset_as_error():
    evaluation = make_evaluation(["wave", "bow", "wave"], [{0: "wave", 1: "rest"}])
    labels, confusion_matrix = evaluation.confusion_matrix
    assert evaluation.accuracy == 1 / 2
    assert labels == ["wave", "bow", "rest"]
    assert confusion_matrix.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "subjects", ["aaaaaaaa", "aaaabbbb"], ids=["one subject", "two subjects that differ"]
)
def test_interval_is_omitted_with_too_few_test_subjects(subjects):
    predictions = dict(enumerate(["wave"] * 6 + ["bow"] * 2))
    evaluation = make_evaluation(["wave"] * 8, [predictions], {"subject": list(subjects)})
    assert np.isnan(evaluation.interval).all()
    assert evaluation.summary()["interval"] is None


def test_interval_of_single_subject_dataset_is_wilson_interval():
    evaluation = make_evaluation(
        ["wave"] * 8, [dict(enumerate(["wave"] * 6 + ["bow"] * 2))], {"subject": ["a"] * 8}
    )
    evaluation = replace(evaluation, splits=replace(evaluation.splits, optimistic=True))
    assert evaluation.interval == pytest.approx(binomtest(6, 8).proportion_ci(method="wilson"))


def test_terminal_and_report_omit_interval_with_one_test_subject(synthetic_dataset, tmp_path, capsys):
    evaluation = evaluate(
        Recognizer(), synthetic_dataset, make_splits(synthetic_dataset, train_subjects=[1, 2, 3])
    )
    print_scores(evaluation)
    write_report(evaluation, tmp_path / "report.html")
    assert "too few test subjects" in capsys.readouterr().out
    assert "95% confidence" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("relabeled_subjects", [[1, 4], [1, 2, 3, 4]])
def test_evaluate_scores_no_action_label_as_background_class(synthetic_dataset, relabeled_subjects):
    is_relabeled = (synthetic_dataset.labels == "bow") & synthetic_dataset.of_subjects(relabeled_subjects)
    dataset = replace(
        synthetic_dataset, labels=np.where(is_relabeled, "(no action)", synthetic_dataset.labels)
    )
    expected_summary = evaluate(Recognizer(background="bow"), synthetic_dataset, "odd-even").summary()
    evaluation = evaluate(Recognizer(background="bow"), dataset, "odd-even")
    assert evaluation.summary() == expected_summary
    assert evaluation.untrained_classes == []
