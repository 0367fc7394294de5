import numpy as np

from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips


def test_measurement_page_plots_and_plays_repetitions_of_selected_set(
    run_cli, synthetic_dataset, open_page, tmp_path
):
    bow_clips = synthetic_dataset.take(synthetic_dataset.labels == "bow").clips[:2]
    recording, spans = concatenate_clips(bow_clips * 2, [1] * 4, 0.003, np.random.default_rng(0))
    write_table(recording, tmp_path / "<b>bows.csv")
    write_table(recording.during(0, 0.9), tmp_path / "still.csv")
    run_cli("measure", tmp_path / "<b>bows.csv", tmp_path / "still.csv", "-o", tmp_path / "page.html")

    page = open_page((tmp_path / "page.html").as_uri())
    assert page.inner_text("h1") == "4 repetitions in 2 sets"
    assert "<b>bows.csv" in page.inner_text("#repetition-set")
    assert page.locator("#overlays svg").first.locator("path").count() == 4

    page.get_by_label("Play repetition 3").click()
    assert spans[2, 0] - 0.2 < page.evaluate("player.time") < spans[2, 1] + 0.2

    page.select_option("#repetition-set", index=1)
    assert page.inner_text("#repetition-set option:checked").endswith("(0)")
    assert page.locator("#repetition-table tr").count() == 0
