import pytest

from actionlet import InputError, load_attributes
from actionlet.attributes.reader import load_published_table
from actionlet.datasets.benchmarks.class_names import CLASS_NAMES_BY_DATASET

TABLE_CSV = "action,arm motion,leg motion,répété\nwave,1,0,1\nkick,0,1,0\n01,0,0,0\n"


def load_table_from_text(directory, table_text, graph_text=None, **load_options):
    """Write the table and the optional graph to files in `directory`, and load them."""
    table_path = directory / "table.csv"
    table_path.write_text(table_text)
    graph_path = None
    if graph_text is not None:
        graph_path = directory / "graph.csv"
        graph_path.write_text(graph_text)
    return load_attributes(table_path, graph_path, **load_options)


@pytest.mark.parametrize(
    "table_text",
    [
        TABLE_CSV,
        ",name,arm motion,leg motion,répété\n0,wave,1,0,1\n1,kick,0,1,0\n2,01,0,0,0\n",
        "arm motion\tleg motion\trépété\nwave\tT\tNA\tT\nkick\tF\tT\tF\n01\tF\tF\tNA\n",
        "action;arm motion;leg motion;répété\nwave;WAHR;FALSCH;ja\nkick;FALSCH;WAHR;nein\n01;;;\n",
        "action,arm motion,leg motion,répété\nwave,✓,✗,✓\nkick,✗,✓,\n01,✗,✗,✗\n",
        "action,arm motion,leg motion,répété\nwave,✓,x,✓\nkick,x,✓,x\n01,x,x,x\n",
        "action,arm motion,leg motion,répété\nwave,Y,x,Y\nkick,x,Y,\n01,x,x,x\n",
        "action,arm motion,leg motion,répété\nwave,x,,1\nkick,,x,\n01,,,\n",
        "My table, second try\n\n" + TABLE_CSV,
        "Attributes;;;\n;;;\n;arm motion;leg motion;répété\nwave;X;;✓\n;;;\nkick;;yes;No\n01;;;\n",
        "action\tarm motion\tleg motion\trépété\nwave\t1,0\t-1,0\t1,0\nkick\tFALSE\tTRUE\n01\t0.0\n",
        "Attribute,wave,kick,01\narm motion,x\nleg motion,,x\nrépété,x,,\n",
        ",,,,\n,action,arm motion,leg motion,répété\n,wave,1,0,1\n,kick,0,1,0\n,01,0,0,0\n",
    ],
)
def test_load_attributes_reads_same_table_from_each_layout(tmp_path, table_text):
    attribute_table = load_table_from_text(tmp_path, table_text)
    assert attribute_table.classes == ("wave", "kick", "01")
    assert attribute_table.attributes == ("arm motion", "leg motion", "répété")
    assert attribute_table.marks.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


def test_load_attributes_prefers_numeric_labels_to_comment_column(tmp_path):
    attribute_table = load_table_from_text(
        tmp_path, "gesture,arm,leg,notes\n1,1,0,wave\n2,0,1,kick\n3,1,1,both\n"
    )
    assert attribute_table.classes == ("1", "2", "3")


def test_load_attributes_ignores_non_boolean_column_with_warning(tmp_path):
    with pytest.warns(UserWarning, match="ignored the non-boolean columns speed"):
        attribute_table = load_table_from_text(tmp_path, "action,arm,legs,speed\nwave,1,0,2.5\nkick,0,1,3\n")
    assert attribute_table.attributes == ("arm", "legs")


def test_load_attributes_transposes_table_whose_header_has_class_labels(tmp_path):
    attribute_table = load_table_from_text(
        tmp_path, ",Sit down,kick\nlegs,1,1\nfast,0,1\n", classes=["sitDown", "kick"]
    )
    assert attribute_table.for_classes(["kick", "sitDown"]).marks.tolist() == [[1, 1], [1, 0]]


def test_load_attributes_relates_attributes_in_each_graph_row(tmp_path):
    attribute_table = load_table_from_text(
        tmp_path, TABLE_CSV, "from;to\nArm-Motion;leg motion\n\nleg motion;répété\n"
    )
    assert attribute_table.graph.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert attribute_table.groups.tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    ("table_text", "graph_text", "expected_message"),
    [
        (TABLE_CSV.replace("kick,0", "kick,maybe"), None, "line 3.*'maybe'"),
        (TABLE_CSV.replace("wave,1", "wave,maybe"), None, "line 2.*'maybe'"),
        (TABLE_CSV.replace("kick", "wave"), None, "duplicate row or column names: wave"),
        (TABLE_CSV, "arm motion,leg moton\n", "graph.csv, line 1.*Did you mean 'leg motion'"),
        ("just some words\n", None, "table.csv"),
    ],
)
def test_load_attributes_reports_cause_of_invalid_file(tmp_path, table_text, graph_text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_table_from_text(tmp_path, table_text, graph_text)


@pytest.mark.parametrize(
    ("dataset_name", "attribute_count", "pair_count"),
    [("MSR-Action3D", 30, 119), ("UTKinect", 19, 20), ("MSR Action Pairs", 16, 63)],
)
def test_load_published_table_returns_complete_table_and_graph(dataset_name, attribute_count, pair_count):
    attribute_table = load_published_table(dataset_name)
    assert len(attribute_table.attributes) == attribute_count
    assert len(attribute_table.valid_pairs()) == pair_count
    assert not attribute_table.remarks(CLASS_NAMES_BY_DATASET.get(dataset_name, attribute_table.classes))
    assert attribute_table.graph.any()
