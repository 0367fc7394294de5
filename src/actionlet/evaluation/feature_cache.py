"""A cache of preprocessed clips and their features, shared by all the splits of an evaluation."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple

from actionlet.core import Array, Clip
from actionlet.estimator.base import ClipClassifier
from actionlet.pipeline.preprocessing import Encoder, Samples

# The maximum number of clips for which `prepare_cached_samples` creates a feature cache. The features of a larger data
# set would take over a gigabyte, so they are recomputed for each train/test split.
MAX_CACHED_CLIP_COUNT = 10_000
# The maximum number of encoders whose features are cached. A model has one encoder per modality (skeleton, depth).
MAX_CACHED_ENCODER_COUNT = 2


class CachedSamples(Samples, frozen=True):
    """A subset of a data set's samples that shares a feature cache with every other subset.

    Attributes
    ----------
    all_samples
        The samples of the entire data set.
    row_indices
        The rows of `all_samples` that this subset contains, shape (n_clips,).
    features_by_encoder
        The features of `all_samples`, keyed by the encoder's digest. All subsets refer to the same dictionary.
    """

    all_samples: Samples
    row_indices: Array
    features_by_encoder: dict[bytes, Array]

    has_feature_cache: ClassVar[bool] = True

    def select_rows(self, rows: Array | slice) -> CachedSamples:
        """Return the subset at `rows`, which shares this feature cache."""
        return CachedSamples(
            **asdict(self.copy_rows(rows)),
            all_samples=self.all_samples,
            row_indices=self.row_indices[rows],
            features_by_encoder=self.features_by_encoder,
        )

    def encode_with(self, encoder: Encoder) -> Array:
        """Return this subset's features, encoding `all_samples` on the first call with an equal `encoder`.

        The cache is bypassed if `encoder.depends_on_labels`, because such an encoder is fitted to one split's training
        labels and no other split can reuse its features. An `encoder` that is not yet cached also bypasses the cache if
        `features_by_encoder` already has `MAX_CACHED_ENCODER_COUNT` entries.
        """
        if encoder.depends_on_labels:
            return encoder.encode(self)
        encoder_digest = _hash_encoder(encoder)
        if encoder_digest not in self.features_by_encoder:
            if len(self.features_by_encoder) >= MAX_CACHED_ENCODER_COUNT:
                return encoder.encode(self)
            self.features_by_encoder[encoder_digest] = encoder.encode(self.all_samples)
        return self.features_by_encoder[encoder_digest][self.row_indices]

    def __reduce__(self) -> tuple[type[Samples], tuple[Any, ...]]:
        """Pickle this subset as plain `Samples`, without `all_samples` and the feature cache.

        Pickling sends the subset to a cluster worker, which can recompute the features in less time than their transfer
        over the network would take.
        """
        return Samples, astuple(self.copy_rows(slice(None)))


def prepare_cached_samples(model: ClipClassifier, clips: Sequence[Clip]) -> Samples:
    """Preprocess clips once for all splits, and attach an empty feature cache.

    Parameters
    ----------
    model
        The estimator whose preprocessing is applied. It need not be fitted.
    clips
        All the clips of the data set.

    Returns
    -------
    Samples
        `CachedSamples`, or `Samples` without a cache if there are more than `MAX_CACHED_CLIP_COUNT` clips.
    """
    samples = model.prepare(clips)
    if len(samples) > MAX_CACHED_CLIP_COUNT:
        return samples
    return CachedSamples(
        **asdict(samples), all_samples=samples, row_indices=np.arange(len(samples)), features_by_encoder={}
    )


def _hash_encoder(encoder: Encoder) -> bytes:
    """Return a digest of the stored fields of `encoder`, which determine its features."""

    def serialize_array(value: Array | np.generic) -> tuple[str, tuple[int, ...], bytes]:
        """Convert a NumPy value to types that MessagePack supports."""
        return value.dtype.str, value.shape, value.tobytes()

    return hashlib.sha256(msgspec.msgpack.encode(encoder, enc_hook=serialize_array)).digest()
