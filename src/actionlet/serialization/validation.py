"""Validation of a loaded model's arrays. msgspec validates all other fields, and the checksum only the file's bytes.

There are three checks. Every array must be finite. The model must classify one stored clip, which tests the shapes of
the arrays that are multiplied with its features. `ARRAY_SHAPES` declares the dimensions that this does not test: those
of arrays that are indexed, broadcast, or used only for refitting.
"""

import copy
import dataclasses
from collections.abc import Iterator
from importlib.util import find_spec
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from actionlet.attributes.detectors import AttributeDetector, GeometricAttributes
from actionlet.attributes.table import AttributeTable
from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array
from actionlet.estimator.base import ClipClassifier
from actionlet.features.random_features import Codebook
from actionlet.methods.daal.inputs import MotionMapExtractor
from actionlet.methods.ensemble.kernels import KernelClassifier
from actionlet.methods.ensemble.occupancy import OccupancyExtractor
from actionlet.pipeline.linear_classifier import LinearClassifier
from actionlet.pipeline.model import Model
from actionlet.pipeline.novelty import NoveltyModel
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.sides import SideModel
from actionlet.pipeline.training_set import BackgroundRecording, TrainingSet
from actionlet.serialization.schema import SavedModel
from actionlet.spotting.frame_features import FrameEncoder
from actionlet.spotting.network import MLP, FrameClassifier

# For each record, the dimensions of its attributes. An integer is a fixed length, and "..." stands for any further
# dimensions. A name takes the length of its first use, for that record and the records inside it. A list or an integer
# attribute counts as one dimension, and an attribute that is None is skipped.
ARRAY_SHAPES: dict[type, dict[str, str]] = {
    Model: {"classes": "classes", "calibration": "classes classes"},
    NoveltyModel: {
        "class_targets": "classes",
        "limits": "classes statistics",
        "exponents": "statistics",
        "min_amplitudes": "classes",
        "score_precision": "classes classes",
    },
    SideModel: {
        "is_one_sided": "classes",
        "squared_mean_norms": "classes",
        "motion_asymmetries": "classes person_joints",
    },
    Codebook: dict.fromkeys(("channel_indices", "scales", "projections"), "codebook_blocks"),
    LinearClassifier: {
        "weights": "blocks",
        "class_means": "classes blocks features",
        "coefficients": "classes blocks features",
        "intercepts": "classes",
        "unpruned_coefficients": "classes blocks features",
        "unpruned_intercepts": "classes",
    },
    KernelClassifier: {
        "support.tracks": "clips frames joints axes",
        "support_classes": "clips",
        "membership_matrix": "actionlets joints",
        "weights": "actionlets",
        "coefficients": "clips outputs",
        "intercepts": "outputs",
    },
    Samples: {
        "names": "clips",
        "preprocessing.inputs.skeleton": "joints",
        "preprocessing.inputs.axis_count": "axes",
        "time_ranges": "clips 2",
        "tracks": "clips frames joints axes",
        "timestamps": "clips frames",
        "depth_features": "clips ...",
    },
    TrainingSet: {
        "samples.tracks": "clips frames joints axes",
        "class_indices": "clips",
        "subjects": "clips",
        "features": "clips ...",
        "sample_weights": "clips",
    },
    BackgroundRecording: {
        "positions": "recording_frames joints axes",
        "times": "recording_frames",
        "spans": "segments 2",
        "class_indices": "segments",
    },
    AttributeTable: {"classes": "rows", "attributes": "columns", "marks": "rows columns"},
    ZeroShotHead: {
        "table.attributes": "attributes",
        "added_labels": "added_classes",
        "added_attribute_matrix": "added_classes attributes",
    },
    AttributeDetector: {
        "feature_means": "blocks features",
        "coefficients": "blocks features attributes",
        "intercepts": "attributes",
    },
    GeometricAttributes: dict.fromkeys(("absent_means", "present_means", "blend_weights"), "attributes"),
    FrameClassifier: {"chain_classes": "chains", "phase_counts": "chains"},
    FrameEncoder: {"squared_block_scales": "channels blocks", "thresholds": "blocks codes"},
    MLP: {
        "hidden_weights": "inputs units",
        "hidden_biases": "units",
        "output_weights": "units outputs",
        "output_biases": "outputs",
    },
}
# The arrays in which NaN marks a missing joint, as (record, attribute).
_ARRAYS_WITH_MISSING_VALUES = {(BackgroundRecording, "positions")}


def validate_arrays(saved_model: SavedModel) -> None:
    """Check that every array of a model is finite, and has the dimensions in `ARRAY_SHAPES`.

    Parameters
    ----------
    saved_model
        The decoded content of a model file.

    Raises
    ------
    ValueError
        With the path of the first invalid array.
    """
    _validate_value(saved_model, path="", dimension_lengths={})


def validate_prediction(estimator: ClipClassifier) -> None:
    """Check that an estimator can classify its first stored clip, and that its spotter can classify one frame.

    Parameters
    ----------
    estimator
        A fitted estimator that has passed `validate_arrays`.

    Raises
    ------
    ValueError
        If a computation fails, or its result is not finite.
    """
    # The copy runs on the CPU, so that loading does not initialise a GPU.
    estimator = copy.copy(estimator)
    if hasattr(estimator, "device"):
        estimator.device = "cpu"
    model = estimator.model_
    model = estimator.model_ = replace(model, classifiers=list(map(_reduce_support, model.classifiers)))
    samples = model.training_set.samples.select_rows(slice(1))
    depth_extractor = samples.preprocessing.depth_extractor
    if isinstance(depth_extractor, MotionMapExtractor):
        if not find_spec("torch"):
            # Without torch the networks cannot run, and a prediction raises an error that says so.
            return
        if samples.preprocessing.inputs.has_depth:
            # DAAL stores its activations instead of the inputs of its depth networks.
            samples = replace(
                samples, depth_features=np.zeros((1, depth_extractor.descriptor_size), np.float16)
            )
    try:
        outputs = list(estimator.decide(samples))
        if model.training_set.features is not None:
            outputs.append(model.compute_training_distances(samples))
        if estimator.descriptions_:
            outputs.append(estimator.predict_attributes(samples))
        if estimator.frame_classifier_:
            outputs.append(_classify_static_pose(estimator.frame_classifier_, samples.tracks[0, 0]))
    except (ValueError, IndexError, RuntimeError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise ValueError(f"its arrays do not match each other ({reason})") from error
    if not all(np.isfinite(output).all() for output in outputs):
        raise ValueError("its prediction for a stored clip is not finite")


def _reduce_support(classifier: Any) -> Any:
    """Return a kernel classifier with one support clip per class, because encoding all of them is slow."""
    if not isinstance(classifier, KernelClassifier):
        return classifier
    support_classes, rows = np.unique(classifier.support_classes, return_index=True)
    return replace(
        classifier,
        support=classifier.support.select_rows(rows),
        support_classes=support_classes,
        coefficients=classifier.coefficients[rows],
    )


def _classify_static_pose(frame_classifier: FrameClassifier, pose: Array) -> Array:
    """Return the state probabilities, shape (1, n_heads, n_states), of a recording in which `pose` does not change."""
    encoder = frame_classifier.encoder
    # No other array has the windows' number of frames, but a window that lacks a frame does not sum to 1.
    if not np.allclose(encoder.windows.sum(axis=1), 1):
        raise ValueError("the spotter's pooling windows do not sum to 1")
    poses = np.repeat(pose[None], encoder.history_frames + 1, axis=0)
    features = encoder.pool_features(encoder.encode(encoder.compute_signals(poses)))
    probabilities = frame_classifier.network.predict_proba(features)
    if probabilities.shape[2:] != frame_classifier.priors.shape:
        raise ValueError(
            f"the spotter has {probabilities.shape[2]} states, but priors of shape {frame_classifier.priors.shape}"
        )
    return probabilities


def _validate_value(value: Any, path: str, dimension_lengths: dict[str, int]) -> None:
    """Validate the arrays in `value`, recursively. `dimension_lengths` has the names that enclosing records bind."""
    if isinstance(value, np.ndarray | float):
        if not np.isfinite(value).all():
            raise ValueError(f"{path.lstrip('.')} contains NaN or infinity")
        return
    dimension_lengths = dimension_lengths.copy()
    for attribute_name, dimensions in _get_array_shapes(value).items():
        if (attribute := attrgetter(attribute_name)(value)) is not None:
            shape = getattr(attribute, "shape", ()) or (
                attribute if isinstance(attribute, int) else len(attribute),
            )
            _match_shape(shape, dimensions.split(), dimension_lengths, f"{path}.{attribute_name}".lstrip("."))
    if isinstance(value, Codebook):
        _validate_codebook(value, path.lstrip("."))
    for name, child in _iterate_children(value):
        if (type(value), name) in _ARRAYS_WITH_MISSING_VALUES:
            child = child[~np.isnan(child)]
        if not isinstance(child, str | int | None):
            _validate_value(child, f"{path}.{name}", dimension_lengths)


def _validate_codebook(codebook: Codebook, path: str) -> None:
    """Check the shapes of each block and of the mirror map, which `CodeEvaluator` indexes without checking."""
    code_dimension: dict[str, int] = {}
    for block_index, channel_indices in enumerate(codebook.channel_indices):
        channel_count = channel_indices.size
        for name, dimensions in (
            ("channel_indices", f"{channel_count}"),
            ("scales", f"{channel_count}"),
            ("projections", f"{channel_count + 1} codes"),
        ):
            shape = getattr(codebook, name)[block_index].shape
            _match_shape(shape, dimensions.split(), code_dimension, f"{path}.{name}.{block_index}")
    channel_dimension: dict[str, int] = {}
    for index, array in enumerate(codebook.mirror_map or ()):
        _match_shape(array.shape, ["channels"], channel_dimension, f"{path}.mirror_map.{index}")


def _get_array_shapes(record: Any) -> dict[str, str]:
    """Return the entry of `ARRAY_SHAPES` for `record`, with the dimensions that depend on the record's settings."""
    array_shapes = ARRAY_SHAPES.get(type(record), {})
    match record:
        case KernelClassifier(encoder=encoder, support=support):
            # The feature types are the joint pairs' directions, their derivatives, and the occupancy patterns.
            feature_type_count = 2 * encoder.uses_joints + support.preprocessing.inputs.has_depth
            return array_shapes | {"scales": f"{feature_type_count} joints"}
        case Samples(preprocessing=settings) if settings.inputs.has_depth:
            if isinstance(settings.depth_extractor, OccupancyExtractor):
                bin_count = np.prod(settings.depth_extractor.bins)
                return array_shapes | {"depth_features": f"clips frames joints {bin_count}"}
    return array_shapes


def _match_shape(
    shape: tuple[int, ...], dimensions: list[str], dimension_lengths: dict[str, int], path: str
) -> None:
    """Raise `ValueError` unless `shape` matches `dimensions`. New names are added to `dimension_lengths`."""
    compared_shape = shape
    if dimensions[-1] == "...":
        dimensions = dimensions[:-1]
        compared_shape = shape[: len(dimensions)]
    if len(compared_shape) != len(dimensions):
        raise ValueError(f"{path} has shape {shape}, expected ({', '.join(dimensions)})")
    for axis, (dimension, length) in enumerate(zip(dimensions, compared_shape, strict=True)):
        is_fixed = dimension.isdecimal()
        expected_length = int(dimension) if is_fixed else dimension_lengths.setdefault(dimension, length)
        if length != expected_length:
            expectation = dimension if is_fixed else f"{expected_length} {dimension.replace('_', ' ')}"
            raise ValueError(f"{path} has shape {shape}, expected {expectation} on axis {axis}")


def _iterate_children(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the name or index and the value of each field of a record, or of each item of a container."""
    if isinstance(value, Struct):
        yield from ((name, getattr(value, name)) for name in value.__struct_fields__)
    elif dataclasses.is_dataclass(value):
        yield from ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from enumerate(value)
