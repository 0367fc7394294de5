"""Tests that clips, manifests and attribute tables load from every dialect in `WRITERS_BY_DIALECT`.

A manifest lists the path and label of each clip. An attribute table marks the attributes of each action. A dialect is
a way to store a table, such as a delimiter, an encoding or an Excel workbook.
"""

from functools import partial

import numpy as np
import openpyxl
import pytest
from sample_files import format_csv_rows, make_long_rows, make_wide_rows
from table_helpers import assert_clips_match

from actionlet import load_attributes, load_clip, load_dataset
from actionlet.io.tables.clip_table import write_table

# Labels that would be altered if they were parsed as numbers or missing values, or decoded incorrectly.
LABELS = ["01", "1", "NA", "Saë Gövö-Vaçfägî"]


def write_csv(rows, path, delimiter=",", encoding="utf-8", transform_rows=list, newline="\n"):
    text = format_csv_rows(transform_rows(rows), delimiter)
    path.write_bytes(text.replace("\n", newline).encode(encoding))


def write_workbook(rows, path):
    workbook = openpyxl.Workbook()
    for row in [["Exported data"], [], *rows]:
        workbook.active.append(row)
    workbook.save(path)


def convert_to_decimal_commas(rows):
    return [
        [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
    ]


def add_title_and_empty_rows(rows):
    header, *data_rows = rows
    return [["Export 3, café"], [], header, [""] * len(header), *data_rows, []]


def convert_header_to_uppercase(rows):
    header, *data_rows = rows
    return [[column_name.upper() for column_name in header], *data_rows]


def reverse_columns(rows):
    return [row[::-1] for row in rows]


WRITERS_BY_DIALECT = {
    "semicolons and decimal commas": partial(
        write_csv, delimiter=";", transform_rows=convert_to_decimal_commas
    ),
    "quoted decimal commas": partial(write_csv, transform_rows=convert_to_decimal_commas),
    "tabs in UTF-16": partial(write_csv, delimiter="\t", encoding="utf-16"),
    "BOM and CRLF": partial(write_csv, encoding="utf-8-sig", newline="\r\n"),
    "Windows-1252": partial(write_csv, encoding="cp1252"),
    "title and empty rows": partial(write_csv, transform_rows=add_title_and_empty_rows),
    "uppercase header": partial(write_csv, transform_rows=convert_header_to_uppercase),
    "reversed columns": partial(write_csv, transform_rows=reverse_columns),
    "workbook": write_workbook,
}

pytestmark = pytest.mark.parametrize("dialect", WRITERS_BY_DIALECT)


def write_rows_in_dialect(rows, path_without_suffix, dialect):
    """Write `rows` in `dialect`, and return the path with its suffix."""
    path = path_without_suffix.with_suffix(".xlsx" if dialect == "workbook" else ".csv")
    WRITERS_BY_DIALECT[dialect](rows, path)
    return path


def test_load_clip_reads_wide_table_in_any_dialect(tmp_path, wave_clip, dialect):
    path = write_rows_in_dialect(make_wide_rows(wave_clip), tmp_path / "wide", dialect)
    assert_clips_match(load_clip(path), wave_clip)


def test_load_clip_reads_long_table_in_any_dialect(tmp_path, wave_clip, dialect):
    path = write_rows_in_dialect(make_long_rows(wave_clip), tmp_path / "long", dialect)
    assert_clips_match(load_clip(path, fps=25), wave_clip)


def test_load_dataset_reads_manifest_in_any_dialect(tmp_path, wave_clip, dialect):
    write_table(wave_clip, tmp_path / "día 1" / "niño.csv")
    rows = [
        ["path", "label", "subject", "start", "end"],
        *(["día 1\\niño.csv", label, "007", 0.08, 0.24] for label in LABELS),
    ]
    dataset = load_dataset(write_rows_in_dialect(rows, tmp_path / "labels", dialect))
    assert dataset.labels.tolist() == LABELS
    assert dataset.subjects[0] == "007"
    np.testing.assert_allclose(dataset.clips[3].positions, wave_clip.positions[2:7], atol=1e-5)


def test_load_attributes_reads_table_in_any_dialect(tmp_path, dialect):
    rows = [
        ["action", "legs", "rápido"],
        *([label, label_index % 2, float(label_index > 1)] for label_index, label in enumerate(LABELS)),
    ]
    attribute_table = load_attributes(write_rows_in_dialect(rows, tmp_path / "table", dialect))
    attribute_indices = attribute_table.get_attribute_indices(["legs", "rápido"], "")
    assert attribute_table.classes == tuple(LABELS)
    assert attribute_table.marks[:, attribute_indices].tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
