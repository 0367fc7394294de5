"""Conversion of raw tracks to clips: metres, right-handed axes with y up, named joints and NaN for missing values."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from actionlet.core import DEFAULT_FPS, Array, Clip, Skeleton, resolve_skeleton
from actionlet.core.aspect_ratio import parse_aspect_ratio, scale_by_aspect_ratio
from actionlet.core.assumptions import Assumption
from actionlet.core.errors import InputError
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.conventions import axes, layout_inference, scale
from actionlet.io.conventions.coordinate_system import resolve_coordinate_system
from actionlet.io.conventions.producers import Producer
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.conventions.resolver import ConventionResolver, Inference
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.options import ReadOptions

# The confidence below which a joint is treated as missing. The threshold is low because a low-confidence detection is
# still more accurate than an interpolated position.
MIN_CONFIDENCE = 0.1


class CoordinateTransform(NamedTuple):
    """The transform from a file's or a live stream's coordinates to those of `Clip`: right-handed, y up, in metres.

    Attributes
    ----------
    up
        The file's up axis, such as "y" or "-z".
    handedness
        The handedness of the file's axes: "right" or "left".
    units
        The file's unit: a key of `METERS_PER_UNIT`, or "image" for no scaling.
    image_size
        The image size as "width:height", which corrects the aspect ratio of normalised coordinates.
    """

    up: str = "y"
    handedness: str = "right"
    units: str = "image"
    image_size: str = "1:1"

    @classmethod
    def from_assumptions(cls, assumptions: Iterable[Assumption]) -> CoordinateTransform:
        """Create the transform from a file's resolved conventions, such as its up axis and unit.

        Parameters
        ----------
        assumptions
            One `Assumption` per convention. Those whose `kind` is not a field of this class are ignored.

        Returns
        -------
        CoordinateTransform
            The transform. A field without an assumption has its default.
        """
        return cls(
            **{
                assumption.kind: assumption.value
                for assumption in assumptions
                if assumption.kind in cls._fields
            }
        )

    def __call__(self, positions: Array) -> Array:
        """Transform positions to the canonical coordinates.

        Parameters
        ----------
        positions
            Positions in the file's coordinates, shape (..., n_axes).

        Returns
        -------
        ndarray
            Same shape as `positions`. In metres, unless `units` is "image".
        """
        isotropic_positions = scale_by_aspect_ratio(positions, parse_aspect_ratio(self.image_size))
        return axes.convert_to_canonical_axes(
            isotropic_positions,
            self.up,
            is_left_handed=self.handedness == "left",
            meters_per_unit=scale.METERS_PER_UNIT.get(self.units, 1.0),
        )


def apply_conventions(raw_tracks: Sequence[RawTrack], options: ReadOptions) -> list[Clip]:
    """Resolve the conventions of one file, and convert its tracks to clips.

    The conventions are inferred from the track with the most valid coordinates, and applied to all tracks.

    Parameters
    ----------
    raw_tracks
        One track per person.
    options
        The user's options and the inherited conventions.

    Returns
    -------
    list of Clip
        The clips, in the order of `raw_tracks`. Tracks with only zeros and NaN are dropped, but at least one
        clip is returned.

    Raises
    ------
    AmbiguousConventionError
        If a convention is neither specified nor inferable.
    """
    if not all(raw_track.positions.size for raw_track in raw_tracks):
        raise InputError(f"{raw_tracks[0].path}: contains no frames.")
    if len(raw_tracks) == 1:
        # `valid_coordinate_counts` has each track's number of coordinates that are neither 0 nor NaN, and is used only
        # to rank the tracks and drop empty ones. A single track is always kept, so 1 replaces its count.
        valid_coordinate_counts = [1]
    else:
        valid_coordinate_counts = [
            int(np.count_nonzero(np.abs(raw_track.positions) > 0)) for raw_track in raw_tracks
        ]
    ranked_track_indices = sorted(
        range(len(raw_tracks)), key=lambda track_index: -valid_coordinate_counts[track_index]
    )
    reference_index = ranked_track_indices[0]
    reference_track = raw_tracks[reference_index]
    resolver = ConventionResolver(reference_track.path, compute_file_kind(reference_track), options)
    clips_by_index = {
        track_index: _convert_raw_track(raw_tracks[track_index], resolver)
        for track_index in ranked_track_indices
    }
    return [
        clips_by_index[track_index]
        for track_index in range(len(raw_tracks))
        if valid_coordinate_counts[track_index] or track_index == reference_index
    ]


def compute_file_kind(raw_track: RawTrack) -> str:
    """Compute the key that groups files with the same producer, array shape and joint names.

    Files with the same key are assumed to have the same conventions, such as the up axis and the unit. Saved models
    store this key, so the key's text must not change.

    Parameters
    ----------
    raw_track
        A track of the file.

    Returns
    -------
    str
        The producer's name, the joint and channel counts, and a checksum of any joint names.
    """
    joint_names = (
        raw_track.skeleton.joints if isinstance(raw_track.skeleton, Skeleton) else raw_track.skeleton
    )
    file_kind = "{}: {} joints of {} numbers".format(raw_track.producer.name, *raw_track.positions.shape[1:])
    if not joint_names:
        return file_kind
    checksum = zlib.crc32(" ".join(sorted(joint_names)).encode(errors="replace"))
    return f"{file_kind} spelled {checksum:08x}"


def make_default_fps_inference(fps: float, source_description: str = "the file") -> Inference:
    """Create the inference for a recording that has neither timestamps nor a frame rate.

    Parameters
    ----------
    fps
        The frame rate to assume.
    source_description
        The recording, as the evidence text refers to it.

    Returns
    -------
    Inference
        An inference of `fps` whose source is "default".
    """
    return Inference(
        f"{fps:g}", f"{source_description} has no timestamps, so {fps:g} fps is assumed", source="default"
    )


def _convert_raw_track(raw_track: RawTrack, resolver: ConventionResolver) -> Clip:
    """Convert one track to a clip, and resolve each convention that `resolver` has not resolved yet."""
    options = resolver.options
    times, fps = _resolve_timing(raw_track, resolver)
    skeleton_spec = options.skeleton or _apply_joint_aliases(raw_track)
    skeleton = _resolve_track_skeleton(skeleton_spec, raw_track) if skeleton_spec else None
    if isinstance(options.skeleton, str | list | tuple) and not raw_track.skeleton:
        flag_value = options.skeleton if isinstance(options.skeleton, str) else ",".join(options.skeleton)
        resolver.assumptions["skeleton"] = Assumption(
            kind="skeleton", value=flag_value, source="flag", is_binding=True
        )
    positions, confidence = _extract_positions_and_confidence(raw_track, skeleton, resolver)
    positions = mask_undetected_joints(positions, confidence, raw_track.producer)
    if skeleton is None:
        layout_name = resolver.resolve_convention(
            "skeleton", lambda: layout_inference.infer_layout(positions, raw_track.producer.layouts)
        )
        skeleton = _resolve_track_skeleton(layout_name, raw_track) if layout_name else None
    clip = Clip(
        positions,
        skeleton,
        fps=fps,
        times=times,
        name=str(raw_track.path),
        person=raw_track.person,
        clock_start=raw_track.clock_start,
    )
    assert clip.positions is not None
    assert clip.skeleton is not None
    if clip.missing == 1:
        return clip
    if "up" not in resolver.assumptions:
        pose_statistics = PoseStatistics(clip.positions, clip.skeleton)
        resolve_coordinate_system(pose_statistics, raw_track, resolver, has_confidence=confidence is not None)
    transform = CoordinateTransform.from_assumptions(resolver.assumptions.values())
    clip.positions = np.ascontiguousarray(transform(clip.positions))
    clip.units = "image" if transform.units == "image" else "metres"
    clip.assumptions = tuple(resolver.assumptions.values())
    clip.file_kind = resolver.file_kind
    notes = list(raw_track.notes)
    if options.fps and raw_track.times is not None:
        notes.append("the file has timestamps, so `fps` is ignored")
    notes.extend(assumption.description for assumption in clip.assumptions if assumption.evidence)
    clip.notes = tuple(notes)
    return clip


def _resolve_timing(raw_track: RawTrack, resolver: ConventionResolver) -> tuple[Array | None, float | None]:
    """Return the frame times in seconds and the frame rate. If one is None, `Clip` derives it from the other."""
    if raw_track.times is not None:
        return raw_track.times, resolver.options.fps or raw_track.fps
    default_inference = make_default_fps_inference(raw_track.producer.fps or DEFAULT_FPS)
    fps = float(
        resolver.resolve_convention(
            "fps", lambda: default_inference, flag_value=resolver.options.fps, file_value=raw_track.fps
        )
    )
    times = None if raw_track.frame_numbers is None else raw_track.frame_numbers / fps
    return times, fps


def _apply_joint_aliases(raw_track: RawTrack) -> Skeleton | str | Sequence[str] | None:
    """Return `raw_track.skeleton`, with its joint names replaced according to `raw_track.producer.joint_aliases`.

    The names are replaced only if `raw_track.skeleton` is a list that contains every key of that mapping.
    """
    joint_names = raw_track.skeleton
    joint_aliases = raw_track.producer.joint_aliases
    if isinstance(joint_names, list) and joint_aliases and joint_aliases.keys() <= set(joint_names):
        return [joint_aliases.get(joint_name, joint_name) for joint_name in joint_names]
    return joint_names


def _resolve_track_skeleton(skeleton_spec: Skeleton | str | Sequence[str], raw_track: RawTrack) -> Skeleton:
    """Resolve a layout name or joint names to a skeleton, and check its joint count against `raw_track`."""
    try:
        skeleton = resolve_skeleton(skeleton_spec)
    except InputError as error:
        raise InputError(f"{raw_track.path}: {error}") from None
    if len(skeleton) != raw_track.positions.shape[1]:
        raise InputError(
            f"{raw_track.path}: the {skeleton.name} skeleton has {len(skeleton)} joints, "
            f"but the file has {raw_track.positions.shape[1]}."
        )
    return skeleton


def _extract_positions_and_confidence(
    raw_track: RawTrack, skeleton: Skeleton | None, resolver: ConventionResolver
) -> tuple[Array, Array | None]:
    """Return the positions and confidence of `raw_track`, and resolve its channel order if that is unknown.

    Positions whose z is always 0 are reduced to 2D, unless the producer has a fixed up axis.
    """
    positions = raw_track.positions
    confidence = raw_track.confidence
    if not raw_track.is_channel_order_known:
        channels = resolver.resolve_convention(
            "channels",
            lambda: layout_inference.infer_channels(raw_track.positions, skeleton),
            flag_value=resolver.options.channels,
            producer_value=raw_track.producer.channels,
        )
        positions, score_channel = layout_inference.split_channels(positions, channels, raw_track.path)
        if score_channel is not None:
            confidence = score_channel
    if positions.shape[2] == 3 and not raw_track.producer.up:
        # A 3D recording usually has a nonzero z in its first five frames, so testing those frames first avoids scanning
        # the entire array.
        has_nonzero_z = (np.abs(positions[:5, :, 2]) > 0).any() or (np.abs(positions[..., 2]) > 0).any()
        if not has_nonzero_z:
            positions = positions[..., :2]
    return positions, confidence


def mask_undetected_joints(positions: Array, confidence: Array | None, producer: Producer) -> Array:
    """Return a float32 copy of `positions` with NaN for sentinel values and for joints under `MIN_CONFIDENCE`."""
    positions = (
        mask_sentinel_positions(positions) if producer.is_zero_missing else np.array(positions, np.float32)
    )
    if confidence is not None:
        # A confidence of 0 in every frame means that the tracker does not score the joint, as for MediaPipe's hands.
        is_scored_joint = (confidence > 0).any(axis=0)
        positions[(confidence < MIN_CONFIDENCE) & is_scored_joint] = np.nan
    return positions
