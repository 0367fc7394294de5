import numpy as np
import pytest

from actionlet import AttributeTable, InputError

ATTRIBUTE_TABLE = AttributeTable(
    classes=("wave", "kick", "01", "greet"),
    attributes=("arm motion", "leg motion", "répété"),
    marks=np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 0, 1]], bool),
)


def test_remarks_reports_unused_classes_unused_attributes_and_identical_classes():
    warning_text = "\n".join(ATTRIBUTE_TABLE.remarks(["wave", "greet"]))
    assert "no training clip is labelled kick, 01" in warning_text
    assert "no training class has the attributes leg motion" in warning_text
    assert "wave, greet have identical attributes" in warning_text


def test_remarks_rejects_unknown_label_with_suggestion():
    with pytest.raises(InputError, match=r"has no row for wav\. Did you mean 'wave'"):
        ATTRIBUTE_TABLE.remarks(["wav"])
