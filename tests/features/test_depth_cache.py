"""Tests of the keys and the size limit of the on-disk cache of depth features."""

import shutil

import numpy as np
import pytest

from actionlet import Recognizer, load_dataset
from actionlet.core.cache import get_cache_directory
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.methods.recognizer.depth_histograms import EdgeHistogramExtractor


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """Write a data set of two depth videos, with an empty cache inside its directory."""
    monkeypatch.setenv("ACTIONLET_CACHE", str(tmp_path / "cache"))
    write_dataset(make_dataset(["wave", "kick"], subjects=1, takes=1, depth=True, fps=5), tmp_path)
    return tmp_path


@pytest.fixture
def cache_misses(monkeypatch):
    """Record each video whose descriptor is computed."""
    computed_videos = []
    compute_descriptor = EdgeHistogramExtractor.compute_descriptor

    def record_and_compute(extractor, video):
        computed_videos.append(video)
        return compute_descriptor(extractor, video)

    monkeypatch.setattr(EdgeHistogramExtractor, "compute_descriptor", record_and_compute)
    return computed_videos


def extract_depth_features(directory, **reader_options):
    return Recognizer("depth").prepare(load_dataset(directory, **reader_options).clips).depth_features


def test_depth_cache_reuses_features_of_unchanged_files(data_directory, cache_misses):
    original_features = extract_depth_features(data_directory)
    assert np.array_equal(extract_depth_features(data_directory), original_features)
    assert len(cache_misses) == 2


def test_depth_cache_is_keyed_on_file_content(data_directory, cache_misses):
    original_features = extract_depth_features(data_directory)
    shutil.copy(data_directory / "clips/kick_s1_t1.npz", data_directory / "clips/wave_s1_t1.npz")
    assert np.array_equal(extract_depth_features(data_directory), original_features[[1, 1]])
    assert len(cache_misses) == 2


def test_depth_cache_is_keyed_on_depth_unit(data_directory):
    original_features = extract_depth_features(data_directory)
    rescaled_features = extract_depth_features(data_directory, depth_unit=0.002)
    assert not np.array_equal(rescaled_features[1], original_features[1])


def test_depth_cache_evicts_entries_beyond_size_limit(data_directory, monkeypatch):
    monkeypatch.setenv("ACTIONLET_CACHE_MB", "1")
    for iteration in range(40):
        extract_depth_features(data_directory, depth_unit=0.001 + iteration / 1e6)
    cache_size_bytes = sum(path.stat().st_size for path in get_cache_directory("depth").iterdir())
    assert 5e5 < cache_size_bytes <= 2**20
