"""End-to-end tests of the studio's main workflows in a browser."""

import numpy as np
from playwright.sync_api import expect
from studio_driver import RECORDING_NAMES, drag_on_timeline, run_studio, wait_until_saved

from actionlet import load_dataset, load_model
from actionlet.datasets.synthetic import make_dataset
from actionlet.io.arrays.numpy_files import write_depth


def test_studio_trains_on_annotations_and_saves_accepted_proposals(studio_directory, open_page):
    labels = ["=wave<b>", "kick"] * 2
    span_fractions = np.load(studio_directory.parent / "1.npy")
    with run_studio(studio_directory) as studio_url:
        page = open_page(studio_url)
        segment_rows = page.locator(".segment-row")
        proposal_elements = page.locator(".timeline-segment.proposal")
        expect(page.locator("#recording-name")).to_have_text(RECORDING_NAMES[0])
        for expected_count, (label, span) in enumerate(zip(labels, span_fractions, strict=True), 1):
            drag_on_timeline(page, *span)
            page.keyboard.type(label + "\n")
            expect(segment_rows).to_have_count(expected_count)

        page.click("#train")
        expect(page.locator("#recording-name")).to_have_text(RECORDING_NAMES[1], timeout=60_000)
        expect(proposal_elements).to_have_count(4, timeout=60_000)

        page.keyboard.press("n")
        page.keyboard.press("Enter")
        expect(proposal_elements).to_have_count(3)
        page.click("#accept-all")
        expect(proposal_elements).to_have_count(0)

        with page.expect_download() as download:
            page.click("#download")
        assert sorted(load_model(download.value.path()).classes_) == labels[:2]

        page.reload()
        expect(segment_rows).to_have_count(4)
        page.close()
    assert load_dataset(studio_directory).labels.tolist() == labels * 2
    assert ",'=wave<b>," in (studio_directory / "labels.csv").read_text()


def test_undo_reverts_resize_and_deletion_of_keyboard_created_segment(studio_directory, open_page):
    with run_studio(studio_directory) as studio_url:
        page = open_page(studio_url)
        start_field = page.get_by_label("start", exact=True)
        end_field = page.get_by_label("end", exact=True)
        wait_until_saved(page)
        page.fill("#label", "wave")
        for key in ["Enter", *["Shift+ArrowRight"] * 3, "i", *["Shift+ArrowRight"] * 6, "o"]:
            page.keyboard.press(key)
        expect(end_field).to_have_value("3")

        handle_bounds = page.locator("[data-edge=end]").bounding_box()
        page.mouse.move(handle_bounds["x"] + 3, handle_bounds["y"] + 20)
        page.mouse.down()
        page.mouse.move(handle_bounds["x"] + 200, handle_bounds["y"] + 20, steps=3)
        page.mouse.up()
        expect(end_field).not_to_have_value("3")

        page.keyboard.press("Delete")
        expect(start_field).to_have_count(0)

        page.keyboard.press("Control+z")
        page.keyboard.press("Control+z")
        expect(end_field).to_have_value("3")
        expect(start_field).to_have_value("1")
        wait_until_saved(page)
        page.close()


def test_studio_preserves_edits_from_two_tabs_and_external_editor(studio_directory, open_page):
    manifest_path = studio_directory / "labels.csv"
    manifest_text = "My study\nFile;Label;Start;End;Thérapeute\n2.csv;wave;1,5;3;Zoë\n"
    manifest_path.write_bytes(manifest_text.encode("cp1252"))
    with run_studio(studio_directory) as studio_url:
        first_tab = open_page(f"{studio_url}#2.csv")
        second_tab = open_page(f"{studio_url}#2.csv")
        for tab, label, span in ((first_tab, "one", (0.4, 0.5)), (second_tab, "two", (0.6, 0.7))):
            expect(tab.locator("#timeline")).to_be_visible()
            tab.fill("#label", label)
            drag_on_timeline(tab, *span)
            expect(tab.locator(".timeline-segment", has_text=label)).to_have_count(1)
            wait_until_saved(tab)
        with manifest_path.open("a") as manifest_file:
            manifest_file.write("2.csv;external;12;13;Bo\n")

        first_tab.get_by_role("button", name="Remove").first.click()
        expect(first_tab.locator(".timeline-segment", has_text="wave")).to_have_count(0)
        first_tab.click("#undo")
        expect(first_tab.locator(".segment-row")).to_have_count(4)
        expect(second_tab.locator(".timeline-segment", has_text="external")).to_have_count(1)
        first_tab.close()
        second_tab.close()
    dataset = load_dataset(studio_directory)
    therapist_by_label = dict(zip(dataset.labels, dataset.columns["thérapeute"], strict=True))
    assert therapist_by_label == {"wave": "Zoë", "one": "Zoë", "two": "Zoë", "external": "Bo"}
    assert manifest_path.read_text("utf-8-sig").startswith("My study\nFile;Label")


def test_subject_field_leaves_rows_of_other_subjects_unchanged(studio_directory, open_page):
    manifest_text = "path,label,start,end,subject\n2.csv,a,1,2,ana\n2.csv,b,3,4,ben\n"
    (studio_directory / "labels.csv").write_text(manifest_text)
    with run_studio(studio_directory) as studio_url:
        page = open_page(f"{studio_url}#2.csv")
        expect(page.locator("#subject")).to_have_value("ana")
        page.fill("#subject", "anna")
        with page.expect_response("**/changes*"):
            page.keyboard.press("Enter")
        page.close()
    assert load_dataset(studio_directory).subjects.tolist() == ["anna", "ben"]


def test_player_loads_depth_frame_as_png_after_seek(tmp_path, open_page):
    write_depth(make_dataset(["wave"], 1, 1, depth=True).clips[0].depth, tmp_path / "a.npz")
    with run_studio(tmp_path) as studio_url:
        page = open_page(studio_url)
        expect(page.locator("#recording-name")).to_have_text("a.npz")
        with page.expect_response(lambda response: "time=1" in response.url) as frame_response:
            page.fill("#player input", "30")
        assert frame_response.value.body().startswith(b"\x89PNG")
        page.close()
