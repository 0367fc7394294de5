import os
import shutil

import av
from playwright.sync_api import expect, sync_playwright
from studio_driver import read_manifest_rows, run_studio


def convert_to_y4m(source_path, target_path):
    """Convert a video to the uncompressed format that Chromium accepts as a fake camera."""
    with av.open(source_path) as input_container, av.open(target_path, "w") as output_container:
        stream = output_container.add_stream("wrapped_avframe", 25, width=360, height=288)
        for frame in input_container.decode(video=0):
            output_container.mux(stream.encode(frame.reformat(360, 288, "yuv420p")))


def test_webcam_recording_is_annotated_and_gesture_is_detected_live(public_data_directory, tmp_path):
    """Chromium's fake camera loops a video of a person waving."""
    camera_path = tmp_path / "camera.y4m"
    convert_to_y4m(public_data_directory / "videos/weizmann/denis_wave2.mp4", camera_path)
    chromium_flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera_path}",
    ]
    workspace_directory = tmp_path / "work"
    workspace_directory.mkdir()
    with run_studio(workspace_directory) as studio_url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=chromium_flags, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page()
        page.goto(studio_url)
        page.click("#toggle-webcam")
        page.fill("#gesture", "wave")
        page.click("#record")
        expect(page.locator("#webcam-status")).to_contain_text("Annotated", timeout=120_000)
        page.click("#live-preview")
        expect(page.locator("#event-counts")).to_contain_text("wave", timeout=120_000)
    manifest_rows = read_manifest_rows(workspace_directory, "path", "label")
    assert len(manifest_rows) >= 4
    assert set(manifest_rows) == {("take-1.webm", "wave")}
