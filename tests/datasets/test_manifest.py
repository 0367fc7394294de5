"""Tests of the parsing of a manifest's column names, paths and times."""

import pytest

from actionlet import InputError, load_dataset


def test_load_dataset_reads_windows_paths_and_decimal_commas(dataset_directory):
    manifest_path = dataset_directory / "Labels.CSV"
    manifest_path.write_text(
        "File Name;Class;Participant;Start (s);End\n"
        "C:\\Users\\kim\\set\\WAVE\\Wave S1 T1.csv;wave;p1;0,5;0:01.5\n"
        ".\\kick\\kick s1 t1.csv;kick;p2;;\n"
        "bow/bow s1 t1.csv;;;;\n"
    )
    dataset = load_dataset(manifest_path)
    assert dataset.subjects.tolist() == ["p1", "p2"]
    assert dataset.clips[0].n_frames == 31
    assert "bow s1 t1" in dataset.notes[-1]


def test_load_dataset_slices_clips_only_by_time_columns(dataset_directory):
    manifest_path = dataset_directory / "labels.csv"
    manifest_path.write_text(
        "path,label,subject,offset_x,start_date,end_min\n"
        "wave/wave s1 t1.csv,wave,Ana,0.3,2026-01-01,0.02\n"
        "kick/kick s1 t1.csv,kick,ana,0.3,2026-01-02,"
    )
    dataset = load_dataset(manifest_path)
    assert dataset.clips[0].n_frames == 37
    assert dataset.clips[1].origin is None


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("t_start,t_end", "0.5,1.2"),
        ("From,To", "0.5,1.2"),
        ("start (m:ss),end (m:ss)", "0:00.5,0:01.2"),
        ("Begin Time - ss.msec,End Time - ss.msec", "0.5,1.2"),
        ("Begin Time - msec,End Time - msec", "500,1200"),
        ("start,duration", "0.5,0.7"),
        ("offset,duration", "0.5,0.7"),
        ("start_timestamp,end_timestamp", "0.5,1.2"),
        ("in,out", "0.5,1.2"),
        ("start_frame,end_frame,start_s,end_s", "15,36,0.5,1.2"),
        ("start,end,depth,person", "500 ms,1.2 sec,NA,NA"),
    ],
)
def test_load_dataset_accepts_time_column_synonyms(dataset_directory, header, cells):
    (dataset_directory / "labels.csv").write_text(f"path,label,{header}\nwave/wave s1 t1.csv,wave,{cells}\n")
    assert load_dataset(dataset_directory).clips[0].origin[1:] == pytest.approx((0.5, 1.2))


def test_load_dataset_rejects_segments_in_unrecognized_columns(dataset_directory):
    (dataset_directory / "labels.csv").write_text(
        "path,label,Anfang,Ende\nwave/wave s1 t1.csv,up,0,0.5\nwave/wave s1 t1.csv,up,0.6,1\n"
    )
    with pytest.raises(InputError, match="anfang, ende are segment times"):
        load_dataset(dataset_directory)


def test_load_dataset_keeps_non_time_columns_as_metadata(dataset_directory):
    manifest_path = dataset_directory / "labels.csv"
    manifest_path.write_text(
        "path,label,from,to,trial,age\n"
        "wave/wave s1 t1.csv,up,sit,stand,1,31\n"
        "wave/wave s1 t1.csv,up,sit,stand,2,32"
    )
    assert load_dataset(manifest_path).columns["to"].tolist() == ["stand", "stand"]


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        ("NaN,1.2", "start is 'NaN'"),
        ("n/a,1.2", "start is 'n/a'"),
        ("0.5,NA", "end is 'NA'"),
        ("NaN,NaN", "start"),
    ],
)
def test_load_dataset_rejects_segment_with_missing_time(dataset_directory, cells, expected_message):
    manifest_path = dataset_directory / "labels.csv"
    manifest_path.write_text(
        f"path,label,start,end\nwave/wave s1 t1.csv,wave,0.1,0.4\nwave/wave s1 t1.csv,kick,{cells}\n"
    )
    with pytest.raises(InputError, match=f"labels.csv.*3: {expected_message}"):
        load_dataset(manifest_path)


def test_load_dataset_reads_untrimmed_clip_whose_only_row_has_missing_times(dataset_directory):
    manifest_path = dataset_directory / "labels.csv"
    manifest_path.write_text(
        "path,label,start,end\nwave/wave s1 t1.csv,wave,,1.2\nkick/kick s1 t1.csv,kick,NA,NA\n"
    )
    segment, untrimmed_clip = load_dataset(manifest_path).clips
    assert segment.origin[1:] == (0, 1.2)
    assert untrimmed_clip.origin is None
