from dataclasses import replace

import numpy as np
import pytest

from actionlet import AttributeTable, Recognizer, evaluate
from actionlet.datasets.synthetic import make_dataset


@pytest.fixture(scope="session")
def markup_label():
    """Return a class label that breaks a page or a figure if it is parsed as HTML or as mathtext."""
    return "</script><img src=x onerror=alert(1)>$\\bad{$"


@pytest.fixture(scope="session")
def mislabeled_evaluation(markup_label):
    """Evaluate a `Recognizer` on three classes with depth videos and an attribute table.

    The class "wave" is renamed to `markup_label`. Clip 14 shows a kick, but is mislabelled as `markup_label`.
    """
    dataset = make_dataset(["wave", "kick", "bow"], subjects=6, depth=True, fps=10)
    labels = np.where(dataset.labels == "wave", markup_label, dataset.labels)
    labels[14] = markup_label
    dataset.clips[14].name = "<b>really a kick.csv"
    attribute_table = AttributeTable(
        classes=(markup_label, "kick", "bow"),
        attributes=(markup_label, "leg"),
        marks=np.eye(3, 2) > 0,
        relations=((0, 1),),
    )
    return evaluate(Recognizer(attributes=attribute_table), replace(dataset, labels=labels))
