"""Browser tests of edits that could lose or mislabel a segment."""

import random
import shutil
from typing import NamedTuple

import numpy as np
import pytest
from playwright.sync_api import expect
from studio_driver import RECORDING_NAMES, drag_on_timeline, read_manifest_rows, run_studio, wait_until_saved

from actionlet import load_clip, load_dataset, load_model
from actionlet.datasets.synthetic import make_dataset
from actionlet.io.arrays.numpy_files import write_depth
from actionlet.io.tables.clip_table import format_clip_table, write_table

MANIFEST_HEADER = "path,label,start,end"
# The start times of the proposals (suggested segments that the user accepts or rejects) that
# `test_manifest_matches_reference_editor_after_random_actions` adds to each recording.
PROPOSAL_START_SECONDS = (8, 9, 10)


@pytest.fixture
def open_editor(studio_directory, open_page):
    """Yield a function that writes its arguments as the manifest's lines, and opens 2.csv in the studio."""
    pages = []
    with run_studio(studio_directory) as studio_url:

        def open_editor(*manifest_lines):
            if manifest_lines:
                (studio_directory / "labels.csv").write_text("\n".join(manifest_lines) + "\n")
            page = open_page(f"{studio_url}#2.csv")
            pages.append(page)
            wait_until_saved(page)
            return page

        yield open_editor
        for page in pages:
            page.close()


def locate_field(page, field_name, row_index):
    """Return the "label", "start" or "end" input of one row in the segment list."""
    return page.locator(".segment-row").nth(row_index).get_by_label(field_name, exact=True)


def test_text_fields_commit_only_valid_edits_to_their_rows(open_editor, studio_directory):
    page = open_editor(MANIFEST_HEADER, "2.csv,wave,1,2", "2.csv,kick,4,5", "2.csv,bow,7,8")
    locate_field(page, "label", 0).fill("waves")
    locate_field(page, "label", 1).click()
    page.keyboard.press("End")
    page.keyboard.press("Backspace")
    locate_field(page, "start", 2).fill("6.5")
    page.keyboard.press("Tab")
    page.keyboard.type("11.3")
    page.locator("#segments").get_by_role("button", name="Play").first.click()
    expect(page.locator(".segment-row.selected")).to_have_count(1)

    locate_field(page, "label", 0).fill("discarded draft")
    page.keyboard.press("Escape")
    locate_field(page, "end", 0).fill("500")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("within the recording")
    wait_until_saved(page)
    assert read_manifest_rows(studio_directory, "label", "start", "end") == [
        ("waves", "1", "2"),
        ("kic", "4", "5"),
        ("bow", "6.5000", "11.3000"),
    ]


def test_double_click_on_remove_deletes_one_row(open_editor, studio_directory):
    page = open_editor(MANIFEST_HEADER, "2.csv,wave,1,2", "2.csv,kick,4,5", "2.csv,bow,7,8")
    page.get_by_role("button", name="Remove").first.dblclick()
    wait_until_saved(page)
    assert read_manifest_rows(studio_directory, "label") == [("kick",), ("bow",)]


def test_new_segment_gets_typed_previous_or_shortcut_label(open_editor, studio_directory):
    page = open_editor()
    for start_fraction, typed_text in ((0.1, "sit down"), (0.2, "a wave"), (0.3, ""), (0.4, "1")):
        drag_on_timeline(page, start_fraction, start_fraction + 0.05)
        page.keyboard.type(typed_text + "\n")
    page.locator(".timeline-segment").first.click()
    for key in ["2", "i", "Shift+ArrowRight", "o"]:
        page.keyboard.press(key)
    wait_until_saved(page)
    saved_labels = [label for [label] in read_manifest_rows(studio_directory, "label")]
    assert saved_labels == ["sit down", "a wave", "a wave", "sit down", "a wave"]


def test_new_segment_inherits_columns_and_undo_restores_raw_cells(open_editor, studio_directory):
    manifest_lines = ["path,label,start,end,subject,side,depth", "2.csv,-up,0:01,2,ana,-left,d.npz"]
    write_depth(make_dataset(["wave"], 1, 1, depth=True).clips[0].depth, studio_directory / "d.npz")
    page = open_editor(*manifest_lines)
    drag_on_timeline(page, 0.5, 0.6)
    page.keyboard.type("kick\n")
    wait_until_saved(page)
    assert read_manifest_rows(studio_directory, "subject", "side", "depth") == [("ana", "-left", "d.npz")] * 2

    locate_field(page, "label", 0).fill("other")
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name=RECORDING_NAMES[0]).click()
    for _ in range(3):
        page.click("#undo")
    expect(page.locator("#recording-name")).to_have_text("2.csv")
    wait_until_saved(page)
    assert (studio_directory / "labels.csv").read_text().splitlines() == manifest_lines


def test_subject_of_unlabeled_recording_and_class_merge_are_saved(open_editor, studio_directory):
    page = open_editor(
        MANIFEST_HEADER, f'"{RECORDING_NAMES[0]}",waev,1,2', f'"{RECORDING_NAMES[0]}",wave,3,4'
    )
    page.fill("#subject", "ben")
    page.get_by_label("Rename waev").fill("wave")
    page.keyboard.press("Enter")
    wait_until_saved(page)
    page.reload()
    expect(page.locator("#subject")).to_have_value("ben")
    expected_rows = [("wave", ""), ("wave", ""), ("", "ben")]
    assert read_manifest_rows(studio_directory, "label", "subject") == expected_rows


def test_training_includes_class_directories_and_skips_unreadable_files(
    open_editor, studio_directory, synthetic_dataset
):
    for clip_index, (clip, label) in enumerate(
        zip(synthetic_dataset.clips[:12], synthetic_dataset.labels, strict=False)
    ):
        write_table(clip, studio_directory / label / f"{clip_index}.csv")
    (studio_directory / "wave/broken.csv").write_text("time,a_x,a_y\n0,1,oops\n")
    page = open_editor(MANIFEST_HEADER, "2.csv,wave,1,3", "old.csv,kick,4,6")
    page.click("#train")
    expect(page.locator("#status")).to_have_text("Trained on 13 clips.", timeout=60_000)
    score_text = page.inner_text("#scores")
    assert "broken.csv" in score_text
    assert "optimistic for held-out subjects" in score_text
    assert "--skip-bad" not in score_text

    # old.csv does not exist, so its manifest row was excluded from the 13 training clips. Moving the row to 2.csv makes
    # it the 14th training clip.
    page.get_by_role("button", name="old.csv").click()
    page.select_option("#move-target", "2.csv")
    wait_until_saved(page)
    assert read_manifest_rows(studio_directory, "path") == [("2.csv",)] * 2
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("button", name="Train and save").click()
    assert len(load_model(download.value.path()).model_.training_set.class_indices) == 14


def test_proposal_edits_survive_reload_and_rejections_train_background(open_editor, studio_directory):
    duration = load_clip(studio_directory / RECORDING_NAMES[0]).times[-1]
    spans = np.load(studio_directory.parent / "1.npy") * duration
    manifest_rows = [
        f'"{RECORDING_NAMES[0]}",{label},{start:.2f},{end:.2f}'
        for label, (start, end) in zip(["wave", "kick"] * 2, spans, strict=True)
    ]
    page = open_editor(MANIFEST_HEADER, *manifest_rows)
    proposal_elements = page.locator(".timeline-segment.proposal")
    page.click("#train")
    expect(proposal_elements).to_have_count(4, timeout=60_000)

    locate_field(page, "label", 0).fill("hello")
    page.get_by_role("button", name="Reject").nth(1).click()
    page.click("#undo")
    expect(proposal_elements).to_have_count(4)
    page.click("#redo")

    page.get_by_role("button", name=RECORDING_NAMES[0]).first.click()
    page.get_by_role("button", name="2.csv").first.click()
    wait_until_saved(page)
    page.reload()
    with page.expect_response("**/propose*"):
        page.click("#propose")
    expect(proposal_elements).to_have_count(3)
    expect(proposal_elements.filter(has_text="hello")).to_have_count(1)

    with page.expect_download(timeout=60_000) as download:
        page.click("#download")
    model = load_model(download.value.path())
    assert model.classes_[model.model_.training_set.background_index] == "(no action)"


def test_editor_in_narrow_viewport_navigates_long_recording_and_switches_person(
    open_editor, studio_directory
):
    clip = load_clip(studio_directory / "2.csv")
    first_person_clip = clip.replace(positions=np.tile(clip.positions, (6, 1, 1)), fps=30)
    second_person_clip = first_person_clip.replace(positions=1.2 * first_person_clip.positions + [1, 0, 0])
    header, *first_person_rows = format_clip_table(first_person_clip).splitlines()
    _, *second_person_rows = format_clip_table(second_person_clip).splitlines()
    table_lines = [
        f"person,{header}",
        *(f"1,{row}" for row in first_person_rows),
        *(f"2,{row}" for row in second_person_rows),
    ]
    (studio_directory / "2.csv").write_text("\n".join(table_lines))
    page = open_editor("path,label,start,end,person", "2.csv,wave,70,72,1")
    expect(page.locator("#person")).to_have_value("1")

    page.set_viewport_size({"width": 400, "height": 800})
    button_bounds = page.get_by_role("button", name="Remove").bounding_box()
    assert button_bounds["x"] + button_bounds["width"] <= 400
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    expect(page.locator("#view-range")).to_contain_text("0 to 60 of")
    page.locator("#overview i").click(force=True)
    expect(page.locator(".timeline-segment")).to_have_count(1)

    page.select_option("#person", "2")
    wait_until_saved(page)
    assert load_dataset(studio_directory).clips[0].person == "2"


def test_player_loads_color_frame_as_jpeg(open_editor, studio_directory, public_data_directory):
    shutil.copy(public_data_directory / "videos/weizmann/eli_jack.mp4", studio_directory)
    page = open_editor()
    with page.expect_response("**/api/frame*", timeout=60_000) as frame_response:
        page.get_by_role("button", name="eli_jack.mp4").click()
    assert frame_response.value.body().startswith(b"\xff\xd8")


class ManifestRow(NamedTuple):
    path: str
    label: str
    start: float
    end: float


class ReferenceEditor:
    """A model of the studio's editing state, which predicts the manifest after a sequence of user actions.

    `rows` is keyed by (path, start). Each entry of `undo_stack` and `redo_stack` is a snapshot of
    `current_path` and `rows`.
    """

    def __init__(self):
        self.rows = {}
        self.current_path = "2.csv"
        self.reload_page()

    def reload_page(self):
        """Clear `current_label` and the undo history, which the studio loses when its page is reloaded."""
        self.current_label = ""
        self.undo_stack = []
        self.redo_stack = []

    def get_row(self, start):
        return self.rows.get((self.current_path, start))

    def set_row(self, label, start, end):
        row = ManifestRow(self.current_path, label, start, end)
        if self.get_row(start) != row:
            self._push_undo_step()
            self.rows[self.current_path, start] = row

    def remove_row(self, start):
        self._push_undo_step()
        del self.rows[self.current_path, start]

    def undo_edit(self):
        self._restore_snapshot(self.undo_stack, self.redo_stack)

    def redo_edit(self):
        self._restore_snapshot(self.redo_stack, self.undo_stack)

    def _push_undo_step(self):
        self.undo_stack.append((self.current_path, dict(self.rows)))
        self.redo_stack = []

    def _restore_snapshot(self, source_stack, target_stack):
        if source_stack:
            path, rows = source_stack.pop()
            target_stack.append((path, self.rows))
            self.current_path = path
            self.rows = rows


def locate_row_by_start(page, start):
    """Return the row of the segment list whose start is nearest to `start` in seconds."""
    start_fields = page.get_by_label("start", exact=True)
    start_times = np.array(start_fields.evaluate_all("inputs => inputs.map(input => +input.value)"))
    return page.locator(".segment-row").nth(int(np.abs(start_times - start).argmin()))


def apply_random_edit(page, reference_editor, rng, start, label, recording_duration):
    """Apply one random edit to the segment or empty interval at `start`, both on `page` and in `reference_editor`."""
    existing_row = reference_editor.get_row(start)
    if existing_row is None and start in PROPOSAL_START_SECONDS:
        is_accepted = rng.random() < 0.5
        button_name = "Accept" if is_accepted else "Reject"
        locate_row_by_start(page, start).get_by_role("button", name=button_name).click()
        reference_editor.set_row("bow" if is_accepted else "(no action)", start, start + 0.8)
    elif existing_row is None:
        page.locator("#timeline").scroll_into_view_if_needed()
        drag_on_timeline(page, start / recording_duration, (start + 0.6) / recording_duration)
        if not reference_editor.current_label or rng.random() < 0.6:
            page.keyboard.type(label)
            reference_editor.current_label = label
        page.keyboard.type("\n")
        reference_editor.set_row(reference_editor.current_label, start, start + 0.6)
    elif (random_value := rng.random()) < 0.35:
        locate_row_by_start(page, start).get_by_role("button", name="Remove").click()
        reference_editor.remove_row(start)
    elif random_value < 0.5:
        locate_row_by_start(page, start).get_by_label("label").fill("discarded draft")
        page.keyboard.press("Escape")
    else:
        end = start + rng.choice([0.5, 0.7])
        locate_row_by_start(page, start).get_by_label("label").fill(label)
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.type(f"{end}\n")
        # The label and the end are committed separately, so they are two undo steps.
        reference_editor.set_row(label, start, existing_row.end)
        reference_editor.set_row(label, start, end)


def test_manifest_matches_reference_editor_after_random_actions(open_editor, studio_directory):
    """Apply 300 random actions to both the page and a `ReferenceEditor`, and compare the resulting rows.

    Segments start at integer times from 1 to 10 s and are shorter than 1 s, so they never overlap.
    """
    page = open_editor()
    reference_editor = ReferenceEditor()
    rng = random.Random(0)
    duration_by_path = {name: load_clip(studio_directory / name).times[-1] for name in RECORDING_NAMES}
    proposals = [
        {"path": name, "label": "bow", "start": start, "end": start + 0.8, "probability": 0.9}
        for name in RECORDING_NAMES
        for start in PROPOSAL_START_SECONDS
    ]
    page.evaluate("proposals => sessionStorage.setItem('work', JSON.stringify(proposals))", proposals)
    page.reload()

    for _ in range(300):
        expect(page.locator("#timeline")).to_be_visible()
        start = rng.randrange(1, 11)
        label = rng.choice(["wave", "sit down", "in out", "-x"])
        [action] = rng.choices(["edit", "undo", "redo", "switch", "reload"], weights=[14, 3, 1, 2, 0.4])
        match action:
            case "edit":
                apply_random_edit(
                    page, reference_editor, rng, start, label, duration_by_path[reference_editor.current_path]
                )
            case "undo":
                page.keyboard.press("Control+z")
                reference_editor.undo_edit()
            case "redo":
                page.keyboard.press("Control+y")
                reference_editor.redo_edit()
            case "switch":
                [reference_editor.current_path] = set(RECORDING_NAMES) - {reference_editor.current_path}
                page.get_by_role("button", name=reference_editor.current_path).first.click()
            case "reload":
                wait_until_saved(page)
                page.reload()
                reference_editor.reload_page()
    wait_until_saved(page)

    # The manifest escapes the label "-x" with an apostrophe, because a spreadsheet would parse it as a formula.
    saved_rows = [
        ManifestRow(path, label.lstrip("'"), round(float(start), 1), round(float(end), 1))
        for path, label, start, end in read_manifest_rows(studio_directory, "path", "label", "start", "end")
    ]
    assert len(saved_rows) > 8
    assert sorted(saved_rows) == sorted(reference_editor.rows.values())
