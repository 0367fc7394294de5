from dataclasses import replace

import pytest

from actionlet.core.errors import InputError
from actionlet.studio.manifest_editor import ManifestEditor, Segment, SegmentChange


def test_apply_changes_preserves_delimiter_duration_column_and_formulas(studio_directory):
    manifest_path = studio_directory / "labels.csv"
    unchanged_lines = [
        "path;label;start;duration;subject;sum",
        "2.csv;;;;ana;-5",
        "2.csv;wave;1.250;2.125;ana;=A1+1",
    ]
    manifest_path.write_text("\n".join([*unchanged_lines, "2.csv;kick;5.000;1.000;ana;"]))
    kick_segment = Segment("2.csv", "kick", start=5, end=6, subject="ana")
    changes = [
        SegmentChange(before=kick_segment, after=replace(kick_segment, start=4.5)),
        SegmentChange(after=replace(kick_segment, start=8, end=9.5)),
    ]
    ManifestEditor(studio_directory).apply_changes(changes)
    changed_lines = ["2.csv;kick;4.5000;1.5000;ana;", "2.csv;kick;8.0000;1.5000;ana;-5"]
    assert manifest_path.read_text().splitlines() == unchanged_lines + changed_lines


@pytest.mark.parametrize(
    ("invalid_fields", "expected_message"),
    [
        ({"start": float("nan")}, "start must be finite, got nan"),
        ({"end": 0.5}, "must end after it starts, got start 1 s and end 0.5 s"),
        ({"label": "x" * 201}, "label must have at most 200 characters, got 201"),
        ({"subject": "a\nb"}, "subject must be one line of printable text"),
    ],
)
def test_apply_changes_rejects_invalid_segment_without_writing(tmp_path, invalid_fields, expected_message):
    segment = replace(Segment("a.csv", "wave", start=1, end=2), **invalid_fields)
    with pytest.raises(InputError, match=expected_message):
        ManifestEditor(tmp_path).apply_changes([SegmentChange(after=segment)])
    assert not (tmp_path / "labels.csv").exists()
