"""Tests of the readers for UTKinect files."""

from msr_files import POSITIONS, write_file

from actionlet import load_dataset


def test_load_dataset_slices_depth_and_skeleton_to_labeled_frames(tmp_path):
    (tmp_path / "joints").mkdir()
    (tmp_path / "depth/s01_e01").mkdir(parents=True)
    frame_numbers = range(6, 18, 2)
    joint_lines = (
        f"{frame_number} {' '.join(map(str, pose.ravel()))}\n"
        for frame_number, pose in zip(frame_numbers, POSITIONS, strict=True)
    )
    write_file(tmp_path / "joints/joints_s01_e01.txt", "".join(joint_lines))
    for frame_number in frame_numbers:
        matrix_xml = f"<width>2</width><height>1</height><data>{8000 + frame_number} 0</data>"
        frame_path = tmp_path / f"depth/s01_e01/depthImg{frame_number}.xml"
        write_file(frame_path, f"<opencv_storage>{matrix_xml}</opencv_storage>")
    write_file(tmp_path / "actionLabel.txt", "s01_e01\nwalk: 8 12\ncarry: NaN NaN\n")
    dataset = load_dataset(tmp_path)
    assert dataset.clips[0].n_frames == 3
    assert "carry" in dataset.notes[0]
    assert dataset.clips[0].depth.read()[:, 0, 0].tolist() == [8008, 8010, 8012]
