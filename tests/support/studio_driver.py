"""Helpers that run the server of the studio (the labelling web app), call its API, and operate its page."""

import csv
import json
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import expect

# The first name contains markup, to check that the page never parses a file name as HTML.
RECORDING_NAMES = ("1 <img src=x onerror=alert(1)>.csv", "2.csv")


@contextmanager
def run_studio(directory):
    """Start `actionlet studio` on a free port and yield its URL.

    The process is killed when the context exits, so a test fails if the server saves edits only at shutdown.
    """
    command = [sys.executable, "-m", "actionlet", "studio", directory, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            startup_line = process.stdout.readline()
            yield next(word for word in startup_line.split() if word.startswith("http://"))
        finally:
            process.kill()


def send_request(studio_url, route, body=None, **headers):
    """Send a GET request, or a POST request if there is a `body`. Return the JSON, or the status if it is not 200."""
    connection = HTTPConnection(urlsplit(studio_url).netloc)
    connection.request(
        method="GET" if body is None else "POST",
        url=route,
        body=None if body is None else json.dumps(body),
        headers={"Content-Type": "application/json", **headers},
    )
    response = connection.getresponse()
    return json.load(response) if response.status == 200 else response.status


def drag_on_timeline(page, start_fraction, end_fraction, height_fraction=0.6):
    """Drag the mouse horizontally. The positions are fractions of the timeline's width and height."""
    timeline_bounds = page.locator("#timeline").bounding_box()
    y = timeline_bounds["y"] + height_fraction * timeline_bounds["height"]
    page.mouse.move(timeline_bounds["x"] + start_fraction * timeline_bounds["width"], y)
    page.mouse.down()
    page.mouse.move(timeline_bounds["x"] + end_fraction * timeline_bounds["width"], y, steps=4)
    page.mouse.up()


def wait_until_saved(page):
    """Wait until a recording is open and the server has responded to every edit."""
    expect(page.locator("#timeline")).to_be_visible()
    expect(page.locator("#save-status")).not_to_contain_text("saving")


def read_manifest_rows(directory, *column_names):
    """Return a tuple of the cells in `column_names` for each row of labels.csv. A missing column gives ""."""
    rows = csv.DictReader((directory / "labels.csv").read_text("utf-8-sig").splitlines())
    return [tuple(row.get(column_name, "") for column_name in column_names) for row in rows]
