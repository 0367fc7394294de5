"""Tests of `Dataset` objects that are constructed directly."""

import numpy as np
import pytest

from actionlet import Dataset, InputError, Recognizer, evaluate, load_model, save_model, write_report


def test_dataset_from_integer_lists_supports_evaluation_report_and_saving(synthetic_dataset, tmp_path):
    labels = np.unique(synthetic_dataset.labels, return_inverse=True)[1].tolist()
    dataset = Dataset(
        "custom",
        synthetic_dataset.clips,
        labels,
        {"subject": synthetic_dataset.subjects.astype(int).tolist()},
    )
    evaluation = evaluate(Recognizer(random_state=np.random.RandomState(3)), dataset, "odd-even")
    write_report(evaluation, tmp_path / "report.html")
    save_model(evaluation.model, tmp_path / "model")
    assert min(evaluation.by_subject.values()) > 0.8
    assert load_model(tmp_path / "model").score(dataset.clips, labels) > 0.9


@pytest.mark.parametrize(
    ("make_arguments", "expected_message"),
    [
        (lambda clips: (clips, ["a", "b"], [1, 2]), "first argument of Dataset must be its name, got list"),
        (lambda clips: (np.zeros((2, 9, 4, 3)), ["a", "b"], [1, 2]), "must be its name, got ndarray"),
        (
            lambda clips: ("set", clips, ["a"]),
            r"labels must have one value for each of the 2 clips, got shape \(1,\)",
        ),
        (lambda clips: ("set", clips, ["a", "b", "c"]), "labels must have one value"),
        (lambda clips: ("set", clips, np.eye(2)), "labels must have one value"),
        (lambda clips: ("set", clips, [["a"], ["a", "b"]]), "labels must have one value"),
        (
            lambda clips: ("set", clips, ["a", "b"], {"subject": [1]}),
            r"columns\['subject'\] must have one value",
        ),
        (lambda clips: ("set", clips, ["a", "b"], [1, 2]), "columns must be a dict"),
        (lambda clips: ("set", np.zeros((2, 9, 4, 3)), ["a", "b"]), r"clips\[0\] must be a Clip"),
        (lambda clips: ("set", clips[0], ["a"]), "clips must be a list of Clip"),
    ],
)
def test_dataset_rejects_invalid_argument(synthetic_dataset, make_arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Dataset(*make_arguments(synthetic_dataset.clips[:2]))


def test_dataset_reads_paths_as_clips(dataset_directory, synthetic_dataset):
    dataset = Dataset("set", [dataset_directory / "wave/wave s1 t1.csv"], ["wave"])
    np.testing.assert_allclose(dataset.clips[0].positions, synthetic_dataset.clips[0].positions, atol=1e-3)
