from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from actionlet import DAAL, AttributeTable, Recognizer, explain, save_model, write_explanation, write_report
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.evaluation.label_errors import find_label_errors
from actionlet.explanation.class_profiles import compute_class_profiles
from actionlet.io.tables.clip_table import write_table
from actionlet.methods.daal.presets import resolve_preset
from actionlet.spotting.concatenation import concatenate_clips

CAPTURE_CANVAS_SCRIPT = "() => document.querySelector('#player canvas').toDataURL()"


@pytest.fixture(scope="module")
def report_url(mislabeled_evaluation, tmp_path_factory):
    report_path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(mislabeled_evaluation, report_path)
    return report_path.as_uri()


def compute_class_descriptions(model, dataset):
    """Fit `model` to `dataset`, and return the caption of each class's diagram in the report, by label."""
    class_profiles = compute_class_profiles(model.fit(dataset.clips, dataset.labels))
    return {profile.label: profile.description for profile in class_profiles}


def test_find_label_errors_returns_only_mislabeled_clip(mislabeled_evaluation):
    label_errors = find_label_errors(mislabeled_evaluation)
    assert [(candidate.clip_index, candidate.predicted_label) for candidate in label_errors] == [(14, "kick")]


def test_report_shows_accuracy_class_diagrams_and_attributes(report_url, open_page):
    page = open_page(report_url)
    expect(page.locator("#accuracy")).to_have_text("94.4%")
    assert page.locator("#class-diagrams figure").count() == 3
    assert page.locator("#attributes thead th", has_text="both legs").count() == 1


def test_report_escapes_markup_in_labels_and_clip_names(report_url, markup_label, open_page):
    page = open_page(report_url)
    expect(page.locator("#player-title")).to_have_text(f"{markup_label}, predicted as kick")
    assert page.locator("img").count() == 0
    assert page.get_by_role("cell", name="<b>really a kick.csv").count() == 1


def test_report_plays_clips_of_cell_selected_by_keyboard(report_url, open_page):
    page = open_page(report_url)
    page.focus('[data-cell="0-1"]')
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.ariaLabel") == "6 of bow correct"
    expect(page.locator("#clip-buttons button")).to_have_count(6)

    distinct_images = set()
    for mode in ("both", "skeleton", "depth"):
        page.select_option("#player select", mode)
        for frame_index in ("0", "7"):
            page.fill("#player input", frame_index)
            distinct_images.add(page.evaluate(CAPTURE_CANVAS_SCRIPT))
    assert len(distinct_images) == 6

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_spotting_report_shows_event_scores_first_and_includes_notes(
    run_cli, synthetic_dataset, open_page, tmp_path
):
    sites = np.where(synthetic_dataset.of_subjects([1, 2]), "north", "south")
    write_dataset(synthetic_dataset, tmp_path)
    header, *rows = (tmp_path / "labels.csv").read_text().splitlines()
    manifest_lines = [
        f"{header},site",
        *(f"{row},{site}" for row, site in zip(rows, sites, strict=True)),
        "missing.csv,kick",
    ]
    (tmp_path / "labels.csv").write_text("\n".join(manifest_lines))
    report_path = tmp_path / "report.html"
    cli_arguments = ("--hold-out", "site", "--spot", "--skip-bad", "--json", "--report", report_path)
    [evaluation_json] = run_cli("evaluate", tmp_path, *cli_arguments).json
    assert list(evaluation_json["held_out"]) == ["north", "south"]

    page = open_page(report_path.as_uri())
    expect(page.locator(".metrics b").first).to_have_text(
        f"{evaluation_json['spotting']['recorded']['f1']:.2f}"
    )
    assert page.locator(".event-track.true button").count() == len(synthetic_dataset)
    assert "missing.csv" in page.inner_text(".notes")
    assert str(tmp_path) not in page.content()
    assert "By site" in page.content()

    page.locator(".event-track.detected button").nth(2).click()
    expect(page.locator("#event-title")).to_contain_text("detected")


def test_report_of_msr_action3d_is_under_10_mb(run_cli, public_data_directory, tmp_path):
    report_path = tmp_path / "report.html"
    assert (
        run_cli(
            "evaluate", public_data_directory / "msr-action3d", "--use", "skeleton", "--report", report_path
        ).status
        == 0
    )
    assert 1e6 < report_path.stat().st_size < 10e6


def test_class_descriptions_name_depth_or_moving_body_parts():
    dataset = make_dataset(["lift ball", "lift tray", "kick"], subjects=4, depth=True, fps=10)
    description_by_label = compute_class_descriptions(Recognizer(), dataset)
    assert "depth" in description_by_label["lift ball"]
    assert "leg" not in description_by_label["lift ball"]
    assert description_by_label["kick"] == "the right leg"


def test_class_descriptions_on_msr_action3d_name_moving_body_parts(load_public_data):
    description_by_label = compute_class_descriptions(
        Recognizer("skeleton"), load_public_data("msr-action3d")
    )
    assert "leg" in description_by_label["jogging"]
    assert description_by_label["two hand wave"] == "both arms"


def test_explanation_page_plays_selected_time_window(
    mislabeled_evaluation, markup_label, open_page, tmp_path
):
    model = mislabeled_evaluation.model
    clip = mislabeled_evaluation.data.clips[2]
    page_path = tmp_path / "explanation.html"
    write_explanation(explain(model, clip), model, clip, page_path)

    page = open_page(page_path.as_uri())
    expect(page.locator("h1")).to_contain_text(markup_label)
    page.locator("[data-start]").nth(4).click()
    assert page.evaluate("player.time") > 0.4 * clip.duration


def test_explanation_page_of_segment_shows_summary_and_plays_nearest_clip(
    run_cli, train_test_datasets, open_page, tmp_path
):
    training_split, test_split = train_test_datasets
    model_path = tmp_path / "model.actionlet"
    recording_path = tmp_path / "long.csv"
    page_path = tmp_path / "explanation.html"
    model = Recognizer().fit(training_split.clips, training_split.labels, training_split.subjects)
    save_model(model, model_path)
    recording, spans = concatenate_clips(
        test_split.clips, [1] * len(test_split), 0.003, np.random.default_rng(0)
    )
    write_table(recording, recording_path)

    [unsegmented_explanation] = run_cli("explain", model_path, recording_path, "--json").json
    assert not unsegmented_explanation["known"]
    assert "--start" in unsegmented_explanation["sentence"]

    start, end = spans[test_split.labels == "kick"][0]
    run_cli("explain", model_path, recording_path, "--start", start, "--end", end, "-o", page_path)
    page = open_page(page_path.as_uri())
    expect(page.locator("h1")).to_contain_text("Kick, mainly because of the right leg between")

    # The timestamps of the explained segment begin near `start`, which is positive, whereas those of a training clip
    # begin at 0. `player.times[0] == 0` therefore shows that the click loaded a training clip.
    assert start > 0
    page.locator("[data-nearest-index]").first.click()
    assert page.evaluate("player.times[0]") == 0


def test_explanation_page_of_daal_shows_occlusion_map_per_attribute(
    mislabeled_evaluation, markup_label, open_page, tmp_path
):
    pytest.importorskip("torch")
    dataset = mislabeled_evaluation.data
    attribute_table = AttributeTable((markup_label, "kick", "bow"), ("手", "leg", "back"), np.eye(3) > 0)
    compact_preset = resolve_preset("compact")
    fast_preset = replace(compact_preset, maps=replace(compact_preset.maps, epochs=4), volume=None)
    model = DAAL(attributes=attribute_table, preset=fast_preset).fit(dataset.clips, dataset.labels)
    explanation = explain(model, dataset.clips[1])
    page_path = tmp_path / "explanation.html"
    write_explanation(explanation, model, dataset.clips[1], page_path)

    page = open_page(page_path.as_uri())
    assert explanation.attributes
    assert page.locator("#occlusion-maps figcaption").all_inner_texts() == list(explanation.attributes)
    assert page.locator("#occlusion-maps img").first.evaluate("image => image.naturalWidth") > 8
