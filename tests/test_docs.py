"""Runs the `sh` and `python` examples of each documentation page in order, and checks the pages' links."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import actionlet
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGE_PATHS = [
    REPOSITORY_ROOT / "README.md",
    REPOSITORY_ROOT / "CONTRIBUTING.md",
    *sorted((REPOSITORY_ROOT / "docs").glob("*.md")),
]


def find_code_blocks(page_path, language_pattern):
    """Return the language and the code of each fenced block whose language matches `language_pattern`."""
    return re.findall(rf"^```({language_pattern})\n(.*?)^```", page_path.read_text(), re.M | re.S)


def find_heading_anchors(page_path):
    """Return the URL fragment of each Markdown heading."""
    headings = re.findall(r"^#+ (.*)", page_path.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """Return a directory with the input files that the documentation's code examples read."""
    directory = tmp_path_factory.mktemp("docs")
    dataset = make_dataset(["wave", "kick", "bow", "sit down"], subjects=4, takes=1)
    write_dataset(dataset, directory / "recordings")
    manifest_path = directory / "recordings/labels.csv"
    header, *rows = manifest_path.read_text().splitlines()
    rows_with_site = [f"{row},{row_index % 2}" for row_index, row in enumerate(rows)]
    manifest_path.write_text("\n".join([f"{header},site", *rows_with_site]))
    write_table(dataset.clips[0], directory / "new.csv")
    recording, _ = concatenate_clips(dataset.clips[:8:4], [1, 1], 0.005, np.random.default_rng(0))
    write_table(recording, directory / "long.csv")
    _, attribute_table = find_code_blocks(REPOSITORY_ROOT / "docs/attributes.md", "csv")[0]
    (directory / "attributes.csv").write_text(attribute_table)
    return directory


@pytest.mark.parametrize(
    "page_path",
    [path for path in PAGE_PATHS if find_code_blocks(path, "sh|python")],
    ids=lambda path: path.name,
)
def test_page_examples_run_without_error(page_path, example_directory, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "work"))
    for language, code in find_code_blocks(page_path, "sh|python"):
        if language == "python":
            exec(compile(code, page_path.name, "exec"), {})
            continue
        for command_line in code.splitlines():
            result = run_cli(*shlex.split(command_line)[1:])
            assert result.status == 0, (command_line, result.err)
            assert result.out, (command_line, result.err)


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_page_links_point_to_existing_files_and_headings(page_path):
    for relative_path, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page_path.read_text()):
        target_path = page_path.parent / relative_path
        assert target_path.exists(), relative_path
        if anchor:
            assert anchor in find_heading_anchors(target_path)


def test_public_functions_have_inspectable_signatures():
    functions = filter(inspect.isfunction, (getattr(actionlet, name) for name in actionlet.__all__))
    assert all(inspect.signature(function).parameters for function in functions)
