"""Migration of format 1, written by actionlet 0.1.0, to the current records.

Format 1 stores the estimator's fitted attributes but not its feature settings. The numeric literals in this module are
those settings as they were in 0.1.0, so they must not be replaced by the current defaults.

A variable named `legacy` or `legacy_*` refers to a decoded format 1 object. Its attribute names are keys in the file.
"""

import json
from types import SimpleNamespace
from typing import Any

import numpy as np
from msgspec.structs import replace

from actionlet.attributes.detectors import AttributeDetector, GeometricAttributes
from actionlet.attributes.table import AttributeTable
from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array, Skeleton
from actionlet.features.depth_segmentation import DepthSegmentationSettings
from actionlet.features.filtering import TrackSettings
from actionlet.features.joint_signals import SIGNALS, SignalSettings, get_channel_mirror_map
from actionlet.features.random_features import Codebook, make_gaussian_windows
from actionlet.methods.daal.encoder import ActivationEncoder
from actionlet.methods.daal.inputs import MotionMapExtractor
from actionlet.methods.daal.presets import Preset, Stream, resolve_preset
from actionlet.methods.ensemble.encoder import PyramidEncoder
from actionlet.methods.ensemble.kernels import KernelClassifier
from actionlet.methods.ensemble.occupancy import OccupancyExtractor
from actionlet.methods.recognizer.depth_encoder import DepthEncoder
from actionlet.methods.recognizer.depth_histograms import EdgeHistogramExtractor
from actionlet.methods.recognizer.joint_encoder import JointEncoder
from actionlet.pipeline.clip_summary import ClipSummary
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.linear_classifier import FeatureEncoder, LinearClassifier
from actionlet.pipeline.model import Actionlet, Model
from actionlet.pipeline.novelty import NoveltyModel
from actionlet.pipeline.preprocessing import PreprocessingSettings, Samples
from actionlet.pipeline.training_set import BackgroundRecording, TrainingSet
from actionlet.serialization.schema import SavedModel

# The indices in `SIGNALS` of the six signals that format 1 has, in its order.
_LEGACY_SIGNAL_INDICES = [
    SIGNALS.index(name)
    for name in (
        "bone_direction",
        "velocity",
        "acceleration",
        "head_offset",
        "displacement",
        "timed_velocity",
    )
]
# The length to which 0.1.0 resampled joint tracks, for all methods except DAAL.
_TRACK_FRAME_COUNT = 32
# 0.1.0 split the training clips of a `Recognizer` into equal chunks of at most 800, and stored only the first chunk. A
# file with at least this many clips may therefore lack some.
_MIN_SUBSET_CLIP_COUNT = 400
# The settings that reproduce the depth segmentation of 0.1.0.
_SEGMENTATION_SETTINGS = DepthSegmentationSettings(
    focal_length_pixels=143,
    max_frames=48,
    max_distance_meters=0.55,
    max_speckle_fraction=2,
    min_neighbors=0,
    min_motion_fraction=0,
    skeleton_margin_meters=None,
)
# Maps the `evidence` parameter of a format 1 DAAL estimator to `ZeroShotHead.attribute_weight`, the weight from 0 to 1
# of the detected attributes in the class scores.
_ATTRIBUTE_WEIGHTS = {"activations": 0.0, "attributes": 1.0, "both": 0.2}
# The classes whose fields have not changed since format 1, by stored class name. An object of any other class is
# decoded as a `SimpleNamespace`.
_UNCHANGED_CLASSES: dict[str, Any] = {
    "Actionlet": Actionlet,
    "AttributeTable": AttributeTable,
    "Preset": Preset,
    "Skeleton": Skeleton,
    "Stream": Stream,
}


def migrate_format1(model_json: str, arrays: dict[str, Array]) -> SavedModel:
    """Convert the content of a format 1 file to a current model that makes the same predictions.

    Parameters
    ----------
    model_json
        The JSON from the file's header.
    arrays
        The arrays that `model_json` refers to, by name.

    Returns
    -------
    SavedModel
        The converted model. It has no frame classifier, which format 1 does not store.
    """
    model_document = json.loads(model_json)
    method = model_document["method"]
    parameters = _decode_value(model_document["parameters"], arrays)
    legacy = SimpleNamespace(**parameters, **_decode_value(model_document["fitted"], arrays))
    # `labels` lists the trained classes first, and then the classes from `add_class`.
    labels = legacy.classes_.tolist()
    trained_class_count = len(legacy.novelty_scale_.usual)
    raw_fusion_weights = [1.0]
    if method == "auto":
        edge_extractor = EdgeHistogramExtractor(
            _SEGMENTATION_SETTINGS, view_size_pixels=48, step_count=20, motion_fraction=0.8, min_change=0.02
        )
        training_set = _migrate_training_set(legacy, _TRACK_FRAME_COUNT, edge_extractor)
        if len(training_set.samples) >= _MIN_SUBSET_CLIP_COUNT:
            training_set = replace(
                training_set, clip_summary=ClipSummary(None, legacy.inputs_.skeleton, None)
            )
        classifiers, actionlets, detector = _migrate_recognizer(legacy, labels)
        raw_fusion_weights = list(legacy.trust_.values())
        inverse_temperature = sum(legacy.trust_.values())
    elif method == "daal":
        preset = resolve_preset(legacy.preset)
        motion_extractor = MotionMapExtractor(preset, _SEGMENTATION_SETTINGS, motion_fraction=0.8)
        training_set = _migrate_training_set(legacy, preset.frames, motion_extractor)
        encoder = ActivationEncoder(preset, legacy.networks_, activation_norm=3.0)
        classifiers = [_migrate_linear_classifier(encoder, legacy.expert_, np.eye(1))]
        actionlets = []
        if legacy.table_:
            detector = AttributeDetector(
                feature_means=legacy.centre_[None],
                coefficients=legacy.attribute_weights_[None] / 2,
                intercepts=legacy.attribute_means_,
            )
        inverse_temperature = 12.0
    else:
        occupancy_extractor = OccupancyExtractor(tuple(legacy.lop_bins), legacy.lop_size, sigmoid_slope=10.0)
        training_set = _migrate_training_set(legacy, _TRACK_FRAME_COUNT, occupancy_extractor)
        classifiers = [_migrate_kernel_classifier(legacy, training_set)]
        actionlets = getattr(legacy, "actionlets_", [])
        inverse_temperature = getattr(legacy, "sharpness_", None)
    model = Model(
        classes=labels[:trained_class_count],
        classifiers=classifiers,
        fusion_weights=[raw_weight / sum(raw_fusion_weights) for raw_weight in raw_fusion_weights],
        calibration=None
        if inverse_temperature is None
        else inverse_temperature * np.eye(trained_class_count),
        novelty=_migrate_novelty_model(legacy, trained_class_count),
        actionlets=actionlets,
        held_out_accuracy=legacy.held_out_accuracy_,
        training_set=training_set,
    )
    zero_shot_head = None
    if getattr(legacy, "table_", None) is not None:
        zero_shot_head = _migrate_zero_shot_head(legacy, detector, labels[trained_class_count:])
    return SavedModel(method, parameters, model, zero_shot_head)


def _decode_value(value: Any, arrays: dict[str, Array]) -> Any:
    """Recursively decode a format 1 JSON value, in which each object has a "type" tag."""
    if isinstance(value, list):
        return [_decode_value(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "array":
            return arrays[value["name"]]
        case "texts":
            return np.array(value["items"], dtype=str)
        case "tuple":
            return tuple(_decode_value(value["items"], arrays))
        case type_name:
            decoded_fields = {key: _decode_value(item, arrays) for key, item in value["items"].items()}
            return (
                decoded_fields
                if type_name == "dict"
                else _UNCHANGED_CLASSES.get(type_name, SimpleNamespace)(**decoded_fields)
            )


def _migrate_novelty_model(legacy: Any, class_count: int) -> NoveltyModel:
    """Convert `legacy.novelty_scale_`, the format 1 parameters for rejecting unknown actions, to a `NoveltyModel`.

    Novelty is the product of two statistics, each divided by a per-class limit and raised to an exponent. Format 1 also
    stores a `threshold` for that product, and `NoveltyModel` does not. The limits are therefore multiplied by threshold
    ** (1 / sum of the exponents), which divides the product by the threshold.
    """
    novelty_exponents = np.array([1 - class_count**-0.5, 1.5])
    return NoveltyModel(
        class_targets=getattr(legacy, "aims_", np.ones(class_count)),
        limits=legacy.novelty_scale_.usual * legacy.novelty_scale_.threshold ** (1 / novelty_exponents.sum()),
        exponents=novelty_exponents,
        min_amplitudes=np.zeros(class_count),
    )


def _migrate_zero_shot_head(
    legacy: Any, detector: AttributeDetector, added_labels: list[Any]
) -> ZeroShotHead:
    """Convert the attribute tables and the added classes of an estimator that was fitted with a table."""
    return ZeroShotHead(
        table=legacy.whole_table_,
        trained_table=legacy.table_,
        detector=detector,
        added_labels=added_labels,
        added_attribute_matrix=legacy.descriptions_,
        attribute_weight=_ATTRIBUTE_WEIGHTS[getattr(legacy, "evidence", "activations")],
        novelty_weight=4.0,
        similarity_weight=8.0,
        similarity_offset=0.45,
        min_similarity=0.1,
    )


def _migrate_training_set(
    legacy: Any,
    frame_count: int,
    depth_extractor: EdgeHistogramExtractor | MotionMapExtractor | OccupancyExtractor,
) -> TrainingSet:
    """Convert the stored training clips, and attach the preprocessing settings of 0.1.0."""
    legacy_training_set = legacy.training_
    legacy_samples = legacy_training_set.samples
    clip_count = len(legacy_training_set.classes)
    input_spec = InputSpec(
        skeleton=legacy.inputs_.skeleton,
        axis_count=legacy.inputs_.axes,
        has_depth=legacy.inputs_.depth,
        preserves_normalized_coordinates=True,
    )
    track_settings = TrackSettings(
        frame_count=frame_count,
        motion_fraction=0.6,
        idle_fraction=0.06,
        smoothing_seconds=1 / 30,
        min_denoised_fps=10,
        max_frames=4000,
        orientation_frame_count=3,
        tilt_correction_fraction=0.6,
    )
    # For an unused modality, format 1 stores None, whereas `Samples` has rows of size 0.
    samples = Samples(
        preprocessing=PreprocessingSettings(input_spec, track_settings, depth_extractor),
        names=legacy_samples.names,
        time_ranges=legacy_samples.extents,
        tracks=np.empty((clip_count, 0, 0, 0)) if legacy_samples.tracks is None else legacy_samples.tracks,
        timestamps=np.empty((clip_count, 0)) if legacy_samples.moments is None else legacy_samples.moments,
        depth_features=np.empty((clip_count, 0)) if legacy_samples.depth is None else legacy_samples.depth,
    )
    return TrainingSet(
        samples=samples,
        class_indices=legacy_training_set.classes,
        subjects=None
        if legacy_training_set.groups is None
        else legacy_training_set.groups.astype(str).tolist(),
        background_recordings=[
            BackgroundRecording(recording.positions, recording.times, recording.spans, recording.classes)
            for recording in legacy_training_set.contexts
        ],
        has_frequent_occlusion=False,
        features=legacy.activations_[:, None] if hasattr(legacy, "activations_") else None,
    )


def _migrate_recognizer(legacy: Any, labels: list[Any]) -> tuple[list[Any], list[Actionlet], Any]:
    """Return the classifiers, the actionlets and the attribute detector (or None) of a format 1 `Recognizer`."""
    classifiers = []
    actionlets = []
    detector = None
    for modality, legacy_encoder in legacy.coders_.items():
        legacy_classifier = legacy.experts_[modality]
        encoder: FeatureEncoder
        if modality == "depth":
            encoder = _migrate_depth_encoder(legacy_encoder)
            mixing_matrix = np.eye(1)
        else:
            encoder = _migrate_joint_encoder(legacy_encoder.codebook, legacy.inputs_)
            # With f for a clip's features and m for those of its mirror image, format 1 used f + mirror_gain * m and m
            # + mirror_gain * f. The current encoder outputs the sum and the difference of f and m, which
            # `mixing_matrix` maps to those two format 1 features.
            mirror_gain = 2 - np.sqrt(3) if legacy_encoder.sides_matter else 1.0
            mixing_matrix = (
                np.array([[1 + mirror_gain, 1 - mirror_gain], [1 + mirror_gain, mirror_gain - 1]]) / 2
            )
            mined_classes_by_set = dict(zip(encoder.joint_sets, legacy_encoder.mined_for, strict=True))
            for joint_set, mined_class_indices in mined_classes_by_set.items():
                joint_names = tuple(legacy.inputs_.skeleton.joints[joint_index] for joint_index in joint_set)
                is_block_of_set = [block_joint_set == joint_set for block_joint_set in encoder.joint_sets]
                actionlet_weight = float(legacy_classifier.weights @ is_block_of_set)
                mined_labels = tuple(labels[class_index] for class_index in mined_class_indices)
                actionlets.append(Actionlet(joint_names, actionlet_weight, mined_labels))
        classifiers.append(_migrate_linear_classifier(encoder, legacy_classifier, mixing_matrix))
        if modality in legacy.detectors_:
            detector = _migrate_attribute_detector(legacy, modality, mixing_matrix)
    return classifiers, sorted(actionlets, key=lambda actionlet: -actionlet.weight), detector


def _migrate_attribute_detector(legacy: Any, modality: str, mixing_matrix: Array) -> AttributeDetector:
    """Convert a `Recognizer`'s attribute detector. `mixing_matrix` is as in `_migrate_linear_classifier`."""
    coefficients, intercepts = legacy.detectors_[modality]
    geometric_attributes = None
    if modality == "skeleton":
        geometric_attributes = GeometricAttributes(
            absent_means=legacy.gauges_.absent,
            present_means=legacy.gauges_.present,
            blend_weights=legacy.gauges_.shares,
        )
    return AttributeDetector(
        feature_means=_transform_blocks(np.linalg.pinv(mixing_matrix), legacy.experts_[modality].centre.mT)[
            ..., 0
        ],
        coefficients=_transform_blocks(mixing_matrix.T, coefficients),
        intercepts=intercepts,
        geometric_calibration=geometric_attributes,
    )


def _migrate_depth_encoder(legacy_encoder: Any) -> DepthEncoder:
    """Convert a `Recognizer`'s depth encoder."""
    legacy_codebook = legacy_encoder.codebook
    codebook = Codebook(
        channel_indices=legacy_codebook.rows,
        scales=legacy_codebook.scales,
        projections=legacy_codebook.axes,
        windows=make_gaussian_windows(20, 3),
        mirror_map=None,
        channel_means=legacy_codebook.centre,
    )
    return DepthEncoder(codebook, legacy_encoder.sides_matter, view_window_count=6, contrast_exponent=0.4)


def _migrate_joint_encoder(legacy_codebook: Any, legacy_inputs: Any) -> JointEncoder:
    """Convert a `Recognizer`'s joint encoder, remapping its channel indices to the current order of `SIGNALS`."""
    first_derivative = np.asarray(np.gradient(np.eye(_TRACK_FRAME_COUNT, dtype=np.float32), axis=1))
    signal_settings = SignalSettings(
        first_derivative=first_derivative,
        second_derivative=first_derivative @ first_derivative,
        log_compression_scales=(0.5, 0.5, 0.03, 0.3),
        mean_square_epsilon=1e-7,
    )
    channel_count = len(SIGNALS) * len(legacy_inputs.skeleton) * legacy_inputs.axes
    # `channel_map[index]` is the current index of the format 1 channel `index`.
    channel_map = np.arange(channel_count).reshape(len(SIGNALS), -1)[_LEGACY_SIGNAL_INDICES].ravel()
    channel_means = np.zeros(channel_count, np.float32)
    channel_means[channel_map] = legacy_codebook.centre
    codebook = Codebook(
        channel_indices=[channel_map[legacy_indices] for legacy_indices in legacy_codebook.rows],
        scales=legacy_codebook.scales,
        projections=legacy_codebook.axes,
        windows=make_gaussian_windows(_TRACK_FRAME_COUNT, 3),
        mirror_map=get_channel_mirror_map(legacy_inputs.skeleton.mirror, legacy_inputs.axes),
        channel_means=channel_means,
    )
    return JointEncoder(signal_settings, codebook, [block.members for block in legacy_codebook.blocks])


def _transform_blocks(transform_matrix: Array, block_values: Array) -> Array:
    """Split each block into k equal sub-blocks, and combine them with `transform_matrix` into k new blocks.

    `transform_matrix` has shape (k, k). `block_values` has shape (n_blocks, n_features, n_outputs), and the
    result has shape (n_blocks * k, n_features / k, n_outputs).
    """
    sub_blocks = block_values.reshape(len(block_values), len(transform_matrix), -1, block_values.shape[2])
    return (
        np.einsum("pq,bqfo->bpfo", transform_matrix, sub_blocks)
        .reshape(-1, *sub_blocks.shape[2:])
        .astype(np.float32)
    )


def _migrate_linear_classifier(
    encoder: FeatureEncoder, legacy_classifier: Any, mixing_matrix: Array
) -> LinearClassifier:
    """Convert the format 1 ridge classifier `legacy_classifier` to a `LinearClassifier` on the features of `encoder`.

    Features are grouped into blocks, such as one block per set of joints. One format 1 block consists of k equal parts,
    and corresponds to k blocks of `encoder`. `mixing_matrix`, shape (k, k), gives each part as a linear combination of
    those k blocks. Its columns are orthogonal.
    """
    # The first half of axis 2 of `legacy_classifier.coefficients` holds the coefficients of the class scores. The
    # second half holds each class's mean features minus `feature_means`, multiplied by `block_weights`.
    score_coefficients, weighted_means = np.split(legacy_classifier.coefficients, 2, axis=2)
    block_weights = legacy_classifier.gains
    feature_means = legacy_classifier.centre
    legacy_means = feature_means.mT + weighted_means / np.maximum(block_weights, 1e-30)[:, None, None]
    class_means = _transform_blocks(np.linalg.pinv(mixing_matrix), legacy_means)
    coefficients = _transform_blocks(mixing_matrix.T, score_coefficients)
    mean_scores = (feature_means @ score_coefficients).sum(axis=(0, 1))
    return LinearClassifier(
        encoder=encoder,
        weights=np.kron(block_weights, np.square(mixing_matrix).sum(axis=0)).astype(np.float32),
        class_means=np.ascontiguousarray(class_means.transpose(2, 0, 1)),
        coefficients=np.ascontiguousarray(coefficients.transpose(2, 0, 1)),
        # `reshape` rejects intercepts of another length, which the subtraction might broadcast.
        intercepts=legacy_classifier.intercepts.reshape(mean_scores.shape) - mean_scores,
    )


def _migrate_kernel_classifier(legacy: Any, training_set: TrainingSet) -> KernelClassifier:
    """Convert a format 1 `ActionletEnsemble` or `FourierSVM` to a `KernelClassifier`.

    An ensemble combines several actionlets (subsets of joints). A `FourierSVM` is converted as an ensemble whose only
    actionlet contains all joints.
    """
    return KernelClassifier(
        encoder=PyramidEncoder(legacy.levels, legacy.keep, uses_joints=len(legacy.scales_) > 1),
        support=training_set.samples,
        support_classes=training_set.class_indices,
        scales=legacy.scales_,
        gamma=legacy.gamma,
        membership_matrix=getattr(legacy, "members_", np.ones((1, legacy.scales_.shape[1]), bool)),
        weights=getattr(legacy, "gains_", np.ones(1)),
        coefficients=legacy.coefficients_,
        intercepts=legacy.intercepts_,
        sigmoids=(legacy.slopes_, legacy.offsets_) if hasattr(legacy, "slopes_") else None,
    )
