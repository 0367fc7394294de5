"""The warning of `evaluate` about splits that do not separate subjects."""

import warnings

import pytest

from actionlet import Dataset, Recognizer, evaluate
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset


@pytest.fixture(scope="module")
def dataset():
    return make_dataset(["wave", "kick"], subjects=2, takes=1, fps=10)


@pytest.mark.parametrize(
    ("column_names", "message"), [([], "'subject'\\.$"), (["subjects"], "only 'subjects'")]
)
def test_evaluate_warns_without_subject_column(dataset, column_names, message):
    columns = dict.fromkeys(column_names, dataset.subjects)
    with pytest.warns(ActionletWarning, match=f"optimistic.*{message}"):
        evaluate(Recognizer(), Dataset("example", dataset.clips, dataset.labels, columns))


def test_evaluate_does_not_warn_with_subject_column(dataset):
    with warnings.catch_warnings(record=True, action="always") as records:
        evaluate(Recognizer(), dataset)
    assert not [record for record in records if "optimistic" in str(record.message)]
