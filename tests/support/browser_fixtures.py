"""Fixtures for the Chromium tests: the browser, its tabs, and recordings for the studio (the labelling web app)."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from studio_driver import RECORDING_NAMES

from actionlet.datasets.synthetic import make_dataset
from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips

LOCAL_URL_PREFIXES = ("data:", "file:", "http://127.0.0.1:")


@pytest.fixture(scope="module")
def browser():
    """Launch a headless Chromium, or skip the test if none is installed."""
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("the browser tests need Debian's chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def open_page(browser):
    """Yield a function that opens a URL in a new tab. A console error, dialog or non-local request fails the test."""
    context = browser.new_context(viewport={"width": 1300, "height": 950})
    page_errors = []

    def record_console_error(message):
        if message.type == "error":
            page_errors.append(message.text)

    def record_external_request(request):
        if not request.url.startswith(LOCAL_URL_PREFIXES):
            page_errors.append(request.url)

    def open_page(url):
        page = context.new_page()
        page.on("console", record_console_error)
        page.on("pageerror", lambda error: page_errors.append(str(error)))
        page.on("dialog", lambda dialog: page_errors.append(dialog.message))
        page.on("request", record_external_request)
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not page_errors


@pytest.fixture
def studio_directory(tmp_path):
    """Create a directory "work" with one unlabelled recording (wave, kick, wave, kick) per `RECORDING_NAMES` entry.

    For each recording, `tmp_path` holds 1.npy or 2.npy, with the start and end of each action as fractions of the
    recording's duration.
    """
    directory = tmp_path / "work"
    dataset = make_dataset(["wave", "kick"], subjects=2, takes=2)
    for subject, recording_name in enumerate(RECORDING_NAMES, 1):
        subject_clips = dataset.take(dataset.of_subjects([subject])).clips
        alternating_clips = [subject_clips[index] for index in (0, 2, 1, 3)]
        recording, action_spans_seconds = concatenate_clips(
            alternating_clips, [1.5] * 4, 0.004, np.random.default_rng(0)
        )
        write_table(recording, directory / recording_name)
        np.save(tmp_path / f"{subject}.npy", action_spans_seconds / recording.times[-1])
    return directory
