import json

import av
import pytest
from sample_depth import SAMPLE_DEPTH_MM, assert_equals_sample_depth

from actionlet import Camera, load_clip

AZURE_DEPTH_CAMERA = {
    "Location": "CALIBRATION_CameraLocationD0",
    "Intrinsics": {"ModelParameters": [0.5, 0.5, 0.49, 0.49]},
}


def write_matroska(path, frames_by_title, calibration=None):
    """Write one 16-bit FFV1 stream per title at 15 fps, and attach `calibration` as calibration.json."""
    with av.open(path, "w") as container:
        stream_by_title = {}
        for title in frames_by_title:
            stream_by_title[title] = container.add_stream(
                "ffv1", 15, width=320, height=288, pix_fmt="gray16le"
            )
            stream_by_title[title].metadata["title"] = title
        if calibration:
            content = json.dumps(calibration).encode()
            container.add_attachment("calibration.json", "application/octet-stream", content)
        for frame_index in range(len(SAMPLE_DEPTH_MM)):
            for title, stream in stream_by_title.items():
                frame = av.VideoFrame.from_ndarray(frames_by_title[title][frame_index], "gray16le")
                container.mux(stream.encode(frame))
        # Encoding None flushes the encoder.
        for stream in stream_by_title.values():
            container.mux(stream.encode(None))


def test_read_matroska_reads_ffv1_depth_without_intrinsics(tmp_path):
    write_matroska(tmp_path / "a.mkv", {"DEPTH": SAMPLE_DEPTH_MM})
    depth_video = load_clip(tmp_path / "a.mkv").depth
    assert_equals_sample_depth(depth_video)
    assert depth_video.fps == pytest.approx(15, abs=0.2)
    assert depth_video.camera is None


def test_read_matroska_reads_azure_calibration_and_ignores_infrared_stream(tmp_path):
    calibration = {"CalibrationInformation": {"Cameras": [AZURE_DEPTH_CAMERA]}}
    write_matroska(tmp_path / "a.mkv", {"IR": SAMPLE_DEPTH_MM // 2, "DEPTH": SAMPLE_DEPTH_MM}, calibration)
    depth_video = load_clip(tmp_path / "a.mkv").depth
    assert_equals_sample_depth(depth_video)
    assert depth_video.fps == pytest.approx(15, abs=0.2)
    assert depth_video.camera == Camera(250.88, 250.88, 159.5, 165.5, mirrored=False)
