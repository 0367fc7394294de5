"""DAAL's features: hidden-layer activations of networks that are trained on the action labels (section 3)."""

from typing import ClassVar

import numpy as np
from msgspec import field

from actionlet.core import Array, StatefulRecord
from actionlet.core.cache import get_cache_directory
from actionlet.core.errors import import_optional_dependency
from actionlet.core.geometry import normalize_vectors
from actionlet.methods.daal.inputs import compute_joint_offsets
from actionlet.methods.daal.presets import Preset, Stream
from actionlet.pipeline.preprocessing import Samples

# The candidates for the anchor joint, from which the other joints' offsets are measured (equation 9 of the DAAL
# paper), in order of preference. Joint 0 is used if the skeleton has none of these names.
_ANCHOR_JOINT_NAMES = ("chest", "spine", "neck", "wrist")


class ActivationEncoder(StatefulRecord, tag="activations"):
    """An encoder that concatenates the activations of one trained network for each input stream.

    Attributes
    ----------
    preset
        The sizes of the inputs and of the networks.
    network_weights
        The state dictionary of each network, by stream name.
    activation_norm
        The L2 norm to which each stream's activations are scaled, so that all streams have equal weight.
    device
        The torch device on which `encode` runs, or "auto".
    """

    preset: Preset
    network_weights: dict[str, dict[str, Array]] = field(name="networks")
    activation_norm: float = field(default=3.0, name="length")

    depends_on_labels: ClassVar[bool] = True
    # `device` has no annotation, so that msgspec does not store it as a field.
    device = "auto"

    def encode(self, samples: Samples) -> Array:
        """Return the activations as one feature block, shape (n_clips, 1, n_activations)."""
        require_torch()
        from actionlet.methods.daal.training import run_network, select_device

        device = select_device(self.device)
        stream_features = []
        for stream_name, (stream, inputs) in _build_stream_inputs(self.preset, samples).items():
            activations = run_network(stream, self.network_weights[stream_name], inputs, device)
            stream_features.append(normalize_vectors(activations) * self.activation_norm)
        return np.hstack(stream_features)[:, None]

    def compute_part_scores(
        self, samples: Samples, features: Array, coefficients: Array
    ) -> tuple[list, Array]:
        """Return an empty decomposition of the class scores by body part.

        A network's activations depend on its entire input, so they cannot be attributed to body parts.
        """
        return [], np.zeros((len(samples), 0, len(coefficients)))


def train_networks(
    preset: Preset, samples: Samples, class_indices: Array, seed: int, device: str
) -> ActivationEncoder:
    """Train one network for each input stream that `samples` has.

    The checkpoints are deleted only after the last network is trained, so that a run that is interrupted can also
    restore the networks that it had finished.

    Parameters
    ----------
    preset
        The sizes of the inputs and of the networks.
    samples
        The preprocessed training clips.
    class_indices
        The class of each clip, shape (n_clips,).
    seed
        The seed of weight initialisation, shuffling, dropout and augmentation.
    device
        The name of a torch device, or "auto".

    Returns
    -------
    ActivationEncoder
        The encoder with the trained weights, set to run on `device`.
    """
    require_torch()
    from actionlet.methods.daal.training import get_checkpoint_path, select_device, train_network

    network_weights = {}
    checkpoint_paths = []
    for stream_name, (stream, inputs) in _build_stream_inputs(preset, samples).items():
        checkpoint_directory = get_cache_directory("training")
        checkpoint_path = get_checkpoint_path(checkpoint_directory, stream, inputs, class_indices, seed)
        checkpoint_paths.append(checkpoint_path)
        network_weights[stream_name] = train_network(
            stream,
            inputs,
            class_indices,
            seed=seed,
            device=select_device(device),
            checkpoint_path=checkpoint_path,
            progress_label=f"Training on {stream_name}",
        )
    for checkpoint_path in checkpoint_paths:
        checkpoint_path.unlink(missing_ok=True)
    encoder = ActivationEncoder(preset, network_weights)
    encoder.device = device
    return encoder


def require_torch() -> None:
    """Raise an `InputError` with the installation command if torch is not installed."""
    import_optional_dependency("torch", "torch", "The method daal")


def _build_stream_inputs(preset: Preset, samples: Samples) -> dict[str, tuple[Stream, Array]]:
    """Return each available stream's settings and its input, shape (n_clips, n_channels, ...), by stream name."""
    stream_inputs = {}
    clip_count = len(samples)
    if preset.joints and samples.tracks.size:
        stream_inputs["joints"] = (preset.joints, _build_joint_inputs(preset, samples))
    if samples.depth_features.size:
        level_ends = np.cumsum([preset.view_count * level * preset.map_size**2 for level in preset.levels])
        *maps_by_level, volumes = np.split(samples.depth_features, level_ends, axis=1)
        maps_shape = (clip_count, -1, preset.map_size, preset.map_size)
        for level, motion_maps in zip(preset.levels, maps_by_level, strict=True):
            stream_inputs[f"maps {level}"] = (preset.maps, motion_maps.reshape(maps_shape))
        if preset.volume:
            volumes_shape = (clip_count, preset.view_count, -1, preset.volume_size, preset.volume_size)
            stream_inputs["volume"] = (preset.volume, volumes.reshape(volumes_shape))
    return stream_inputs


def _build_joint_inputs(preset: Preset, samples: Samples) -> Array:
    """Return the result of `compute_joint_offsets` as the 1D network's input, shape (n_clips, n_channels, n_frames)."""
    axis_count = 2 if preset.as_paper else 3
    tracks = samples.normalize_tracks()[..., :axis_count]
    anchor_candidates = samples.skeleton.find(_ANCHOR_JOINT_NAMES)
    joint_offsets = compute_joint_offsets(tracks, anchor_candidates[0] if anchor_candidates else 0)
    if not preset.as_paper:
        # Each clip's `previous_frame_offsets` and `first_frame_offsets` are scaled to a root mean square of 1, so
        # that the input does not depend on the amplitude of the motion.
        previous_frame_offsets, first_frame_offsets, _ = np.split(joint_offsets, 3, axis=1)
        for motion_offsets in (previous_frame_offsets, first_frame_offsets):
            motion_offsets /= np.sqrt(np.square(motion_offsets).mean(axis=(1, 2), keepdims=True)) + 1e-4
    return np.ascontiguousarray(joint_offsets, dtype=np.float32)
