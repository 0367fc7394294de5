"""Resolution of a file's coordinate system: its up axis, units, handedness and image size."""

from collections.abc import Sequence

from actionlet.core.assumptions import AssumptionKind
from actionlet.core.errors import InputError
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.conventions import axes, scale
from actionlet.io.conventions.producers import MEDIAPIPE_IMAGE, MEDIAPIPE_WORLD, UNKNOWN_PRODUCER, Producer
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.conventions.resolver import ConventionResolver, Inference


def resolve_coordinate_system(
    pose_statistics: PoseStatistics, raw_track: RawTrack, resolver: ConventionResolver, has_confidence: bool
) -> None:
    """Resolve the up axis and units and, where they apply, the handedness and image size.

    Parameters
    ----------
    pose_statistics
        The poses of `raw_track`, in the file's coordinates.
    raw_track
        The track, which has the conventions that the file and its producer specify.
    resolver
        The file's resolver. The results are stored in `resolver.assumptions`.
    has_confidence
        True if the file has a confidence score for each joint.
    """
    producer = raw_track.producer
    file_units = raw_track.units
    is_3d = pose_statistics.positions.shape[2] == 3

    inferred_producer = (
        scale.detect_mediapipe_producer(pose_statistics) if producer is UNKNOWN_PRODUCER else None
    )
    # `MEDIAPIPE_IMAGE` means MediaPipe landmarks as fractions of the image size, with y pointing down. If they are not
    # in the range 0 to 1, a script has probably scaled them to pixels, and may also have flipped y. `inferred_producer`
    # is then discarded so that the up axis is inferred from the poses, and `file_units` defaults to "image" (no
    # physical scale).
    if inferred_producer is MEDIAPIPE_IMAGE and not scale.has_normalized_coordinates(
        pose_statistics, is_y_down=True
    ):
        inferred_producer = None
        file_units = file_units or "image"
    # `MEDIAPIPE_WORLD` means MediaPipe landmarks in metres, with y pointing down, and is detected by an origin between
    # the hips. The command `actionlet convert` can write the same origin with y pointing up. Its files have joint names
    # and no confidence scores, so `inferred_producer` is discarded for such a file.
    if inferred_producer is MEDIAPIPE_WORLD and raw_track.skeleton and not has_confidence:
        inferred_producer = None

    if not is_3d or (inferred_producer or producer).units == "image" or file_units == "image":
        image_statistics = PoseStatistics(pose_statistics.positions[..., :2], pose_statistics.skeleton)
        up_inference = axes.infer_up_axis_2d(image_statistics)
    else:
        image_statistics = pose_statistics
        up_inference = axes.infer_up_axis_3d(pose_statistics, producer.default_up)
    if inferred_producer:
        up_inference = _infer_up_axis_from_producer(inferred_producer, up_inference)
    has_image_coordinates = producer.has_image_coordinates and not is_3d
    up_axis = _resolve_choice(
        resolver,
        "up",
        choices=list(axes.AXIS_PERMUTATIONS) if is_3d else ["y", "-y"],
        inference=up_inference,
        file_value=raw_track.up,
        producer_value="-y" if has_image_coordinates else producer.up,
    )

    if inferred_producer:
        units_inference = Inference(inferred_producer.units, "", source="producer")
    else:
        units_inference = scale.infer_units(pose_statistics)
    units = _resolve_choice(
        resolver,
        "units",
        choices=scale.UNIT_NAMES,
        inference=units_inference,
        file_value=file_units,
        producer_value="image" if has_image_coordinates else producer.units,
    )

    if is_3d:
        if inferred_producer and up_axis == inferred_producer.up:
            handedness_inference = Inference("right", "", source="producer")
        else:
            handedness_inference = axes.infer_handedness(pose_statistics)
        _resolve_choice(
            resolver,
            "handedness",
            choices=["right", "left"],
            inference=handedness_inference,
            file_value=None,
            producer_value=producer.handedness,
        )

    if units == "image" and scale.has_normalized_coordinates(pose_statistics, is_y_down=up_axis == "-y"):
        image_size = resolver.options.image_size
        resolver.resolve_convention(
            "image_size",
            lambda: scale.infer_image_size(image_statistics),
            flag_value="{:g}:{:g}".format(*image_size) if image_size else None,
            file_value=raw_track.image_size,
            producer_value=producer.image_size,
        )


def _resolve_choice(
    resolver: ConventionResolver,
    assumption_kind: AssumptionKind,
    *,
    choices: Sequence[str],
    inference: Inference,
    file_value: str | None,
    producer_value: str | None,
) -> str:
    """Check that the user's option for a convention, if any, is one of `choices`, then resolve the convention."""
    flag_value = getattr(resolver.options, assumption_kind)
    if flag_value:
        flag_value = str(flag_value).lower().lstrip("+")
    if flag_value is not None and flag_value not in choices:
        raise InputError(
            f"{resolver.path}: `{assumption_kind}` must be one of {', '.join(choices)}, got {flag_value!r}."
        )
    return resolver.resolve_convention(
        assumption_kind, lambda: inference, flag_value, file_value, producer_value
    )


def _infer_up_axis_from_producer(inferred_producer: Producer, posture_inference: Inference) -> Inference:
    """Return the up axis of `inferred_producer`, a program that was detected from the coordinates alone.

    The y axis of `inferred_producer` points down, so its up axis is "-y". The returned value is None (ambiguous) if
    `posture_inference`, the up axis that the poses indicate, has the value "y" and lists "-y" in `excluded_values`.
    """
    evidence = f"the coordinates match {inferred_producer.name}'s, whose y axis points down"
    if posture_inference.value == "y" and "-y" in posture_inference.excluded_values:
        return Inference(
            None,
            f"{evidence}, but the person would then be upside down. "
            'Pass `up="y"` if the person is upright, or `up="-y"` if the person is upside down.',
        )
    return Inference(inferred_producer.up, evidence, source="producer")
