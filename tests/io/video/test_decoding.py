import av
import numpy as np
import pytest
from sample_videos import decode_all_images, make_noise_images, write_video

from actionlet import InputError, load_clip
from actionlet.io.video.decoding import decode_frames


def test_decode_frames_preserves_variable_frame_rate_timestamps(tmp_path):
    expected_times = [0, 0.1, 0.2, 0.7, 0.8, 1.5]
    path = write_video(tmp_path / "a.mp4", make_noise_images(6), times_seconds=expected_times)
    _, frames = decode_frames(path, sampling_fps=15)
    assert [time_seconds for time_seconds, _ in frames] == pytest.approx(expected_times, abs=2e-3)


@pytest.mark.parametrize(
    ("filename", "write_options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.webm", {"codec": "libvpx"}),
    ],
)
def test_decode_frames_rejects_truncated_video(tmp_path, filename, write_options):
    path = write_video(tmp_path / filename, make_noise_images(120), **write_options)
    assert len(decode_all_images(path)) == 120
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"(is|or|be) truncated"):
        decode_all_images(path)


def test_load_clip_rejects_audio_only_mp4(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    with pytest.raises(InputError, match="has audio, but no video stream"):
        load_clip(tmp_path / "a.mp4")
