"""Occlusion maps: the regions of a depth motion map on which each attribute depends (section 5.4, Figure 6)."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.io.clip_argument import resolve_clip
from actionlet.methods.daal.estimator import DAAL

# The side lengths of the square occlusion patches, as fractions of the motion map's side length.
PATCH_SIZE_FRACTIONS = (1 / 6, 1 / 3)


class AttributeMaps(NamedTuple):
    """The occlusion maps of one clip. All arrays have shape (n_rows, n_columns), with row 0 at the bottom.

    Attributes
    ----------
    picture
        The sum of the front view's depth motion maps.
    maps
        For each attribute name, the mean drop in the detector's confidence when a patch covers the pixel. A drop is a
        change of the score in the direction of the opposite decision (present or absent).
    """

    picture: Array
    maps: dict[str, Array]


def attribute_maps(model: DAAL, clip: Clip | str | Path, regularizer: str | None = None) -> AttributeMaps:
    """Occlude patches of the front view's motion maps, and measure the change in each attribute's score.

    A patch is filled with zeros. The paper fills it with noise, which would add motion to empty regions.

    Parameters
    ----------
    model
        A model that was trained on depth, with an attribute table.
    clip
        A clip of one action, with depth, or its path.
    regularizer
        If given, the detectors are refitted with this regulariser on the same activations. See `AttributeLearner`.

    Returns
    -------
    AttributeMaps
        The front view's motion map, and one occlusion map for each attribute.

    Raises
    ------
    InputError
        If `model` is not a `DAAL` that was trained on depth with `attributes`, or if `clip` has no depth.

    Examples
    --------
    >>> from actionlet.datasets.synthetic import make_dataset
    >>> data = make_dataset(["wave", "kick"], subjects=1, takes=1, depth=True, fps=5)
    >>> model = DAAL("depth", attributes="attributes.csv").fit(data.clips, data.labels)
    >>> attribute_maps(model, data.clips[0]).maps["arm motion"].shape
    (48, 48)
    """
    clip = resolve_clip(clip, model)
    if not isinstance(model, DAAL):
        raise InputError(f"{clip.name}: occlusion maps require a DAAL model, got {type(model).__name__}.")
    if model.table_ is None or model.descriptions_ is None:
        raise InputError(f"{clip.name}: occlusion maps require a model that was trained with `attributes`.")
    if not model.inputs_.has_depth:
        raise InputError(f"{clip.name}: occlusion maps require a model that was trained on depth.")
    if not clip.depth:
        raise InputError(f"{clip.name}: occlusion maps require depth, and the clip has none.")
    encoder = model.get_encoder()
    preset = encoder.preset
    samples = model.sample([clip])
    patch_masks = _make_patch_masks(preset.map_size)
    # Each pyramid level has `level` motion maps (one for each time segment) for each view, and the front view's
    # maps come first.
    is_front_view = np.concatenate([np.arange(preset.view_count * level) < level for level in preset.levels])
    map_value_count = len(is_front_view) * preset.map_size**2
    motion_maps = samples.depth_features[0, :map_value_count].reshape(-1, preset.map_size, preset.map_size)
    occluded_maps = np.where(patch_masks[:, None] & is_front_view[:, None, None], 0, motion_maps)
    occluded_samples = samples.select_rows(np.zeros(len(patch_masks), int))
    occluded_samples.depth_features[:, :map_value_count] = occluded_maps.reshape(len(patch_masks), -1)

    detector = model.descriptions_.detector
    if regularizer:
        detector = model._copy_as_fitted().detector_under(regularizer, model.model_, model.table_)
    attribute_names = model.table_.attributes
    attribute_scores = detector.detect_attributes(
        occluded_samples.encode_with(encoder), occluded_samples, attribute_names
    )
    # `patch_masks[0]` occludes nothing, so row 0 holds the scores of the unmodified clip. An attribute is detected if
    # its score is above 0.5. `confidence_drops` is therefore positive where occlusion lowers the score of a detected
    # attribute, or raises the score of an undetected attribute.
    baseline_scores = attribute_scores[0]
    confidence_drops = (baseline_scores - attribute_scores) * np.sign(baseline_scores - 0.5)
    heatmaps = np.tensordot(confidence_drops.T, patch_masks, 1) / np.maximum(patch_masks.sum(axis=0), 1)
    return AttributeMaps(
        picture=motion_maps[is_front_view].sum(axis=0, dtype=np.float32),
        maps=dict(zip(attribute_names, heatmaps, strict=True)),
    )


def _make_patch_masks(map_size: int) -> Array:
    """Return an empty mask, then one mask per half-overlapping square patch, shape (n_masks, map_size, map_size)."""
    patch_masks = [np.zeros((map_size, map_size), bool)]
    for size_fraction in PATCH_SIZE_FRACTIONS:
        patch_size = round(size_fraction * map_size)
        start_indices = range(0, map_size - patch_size + 1, patch_size // 2)
        for row, column in product(start_indices, repeat=2):
            mask = np.zeros((map_size, map_size), bool)
            mask[row : row + patch_size, column : column + patch_size] = True
            patch_masks.append(mask)
    return np.array(patch_masks)
