import json

import pytest
from PIL import Image
from sample_depth import SAMPLE_DEPTH_MM, assert_equals_sample_depth

from actionlet import Camera, InputError, load_clip


@pytest.fixture
def png_directory(tmp_path):
    """Write the sample video as depth0.PNG to depth11.PNG, with an Open3D intrinsics file."""
    for frame_index, frame in enumerate(SAMPLE_DEPTH_MM):
        Image.fromarray(frame).save(tmp_path / f"depth{frame_index}.PNG")
    intrinsics = {"intrinsic_matrix": [300, 0, 0, 0, 301, 0, 160, 140, 1]}
    (tmp_path / "intrinsics.json").write_text(json.dumps(intrinsics))
    return tmp_path


def test_read_png_directory_sorts_frames_in_natural_order(png_directory):
    assert_equals_sample_depth(load_clip(png_directory).depth)


def test_read_png_directory_reads_intrinsics_file(png_directory):
    assert load_clip(png_directory).depth.lens == Camera(300, 301, 160, 140, mirrored=False)


def test_read_png_directory_rejects_rgb_image(png_directory):
    Image.new("RGB", (320, 288)).save(png_directory / "depth0.PNG")
    with pytest.raises(InputError, match=r"depth0\.PNG: expected a 16-bit greyscale depth image"):
        load_clip(png_directory)


def test_read_png_directory_uses_filename_timestamps_and_ignores_infrared_sequence(tmp_path):
    for frame_index, frame in enumerate(SAMPLE_DEPTH_MM):
        Image.fromarray(frame).save(tmp_path / f"depth_{round(frame_index / 15, 3)}.png")
        Image.fromarray(frame // 2).save(tmp_path / f"ir_{frame_index}.png")
    clip = load_clip(tmp_path)
    assert_equals_sample_depth(clip.depth)
    assert clip.fps == pytest.approx(15, abs=0.2)
