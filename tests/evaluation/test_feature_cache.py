from typing import ClassVar

import numpy as np
import pytest

from actionlet import Recognizer
from actionlet.core import Array, Record
from actionlet.evaluation.feature_cache import prepare_cached_samples

TRAIN_ROWS = np.array([0, 1, 2, 3])
TEST_ROWS = np.array([5, 4])


class ProjectionEncoder(Record, frozen=True, eq=False):
    """A test encoder that, like actionlet's encoders, has an array field and compares by identity under `==`."""

    projection: Array

    depends_on_labels: ClassVar[bool] = False

    def encode(self, samples):
        return samples.tracks.reshape(len(samples), -1)[:, : len(self.projection)] * self.projection


class SupervisedEncoder(ProjectionEncoder, frozen=True, eq=False):
    depends_on_labels: ClassVar[bool] = True


def make_encoder(seed, encoder_class=ProjectionEncoder):
    return encoder_class(np.random.default_rng(seed).normal(size=8))


@pytest.fixture
def samples(synthetic_dataset):
    """Return six samples with an empty feature cache."""
    return prepare_cached_samples(Recognizer(), synthetic_dataset.clips[:6])


@pytest.fixture
def encoded_batch_sizes(monkeypatch):
    """Record the number of clips in each call of `ProjectionEncoder.encode`."""
    batch_sizes = []
    original_encode = ProjectionEncoder.encode

    def record_encode_call(encoder, samples):
        batch_sizes.append(len(samples))
        return original_encode(encoder, samples)

    monkeypatch.setattr(ProjectionEncoder, "encode", record_encode_call)
    return batch_sizes


def test_encode_with_encodes_dataset_once_for_equal_encoders(samples, encoded_batch_sizes):
    train_encoder = make_encoder(seed=0)
    test_encoder = make_encoder(seed=0)
    samples.select_rows(TRAIN_ROWS).encode_with(train_encoder)
    features = samples.select_rows(TEST_ROWS).encode_with(test_encoder)
    assert encoded_batch_sizes == [6]
    np.testing.assert_array_equal(features, test_encoder.encode(samples.copy_rows(TEST_ROWS)))


def test_encode_with_encodes_again_for_encoder_with_different_seed(samples, encoded_batch_sizes):
    train_encoder = make_encoder(seed=0)
    test_encoder = make_encoder(seed=1)
    samples.select_rows(TRAIN_ROWS).encode_with(train_encoder)
    features = samples.select_rows(TEST_ROWS).encode_with(test_encoder)
    assert encoded_batch_sizes == [6, 6]
    np.testing.assert_array_equal(features, test_encoder.encode(samples.copy_rows(TEST_ROWS)))


def test_encode_with_never_caches_label_dependent_encoder(samples, encoded_batch_sizes):
    encoder = make_encoder(seed=0, encoder_class=SupervisedEncoder)
    train_samples = samples.select_rows(TRAIN_ROWS)
    train_samples.encode_with(encoder)
    train_samples.encode_with(encoder)
    assert encoded_batch_sizes == [4, 4]
    assert samples.features_by_encoder == {}


@pytest.mark.parametrize(("seeds", "expected_entry_count"), [((0, 0), 1), ((0, 1), 2)])
def test_recognizer_fit_reuses_cache_entry_only_for_equal_seeds(
    synthetic_dataset, seeds, expected_entry_count
):
    samples = prepare_cached_samples(Recognizer(), synthetic_dataset.clips)
    for seed in seeds:
        Recognizer(random_state=seed).fit_prepared(synthetic_dataset.clips, samples, synthetic_dataset.labels)
    assert len(samples.features_by_encoder) == expected_entry_count
