"""Training and inference for one of DAAL's networks. Weights are passed in and out as NumPy arrays."""

import hashlib
import math
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.core.progress import track_progress
from actionlet.methods.daal.checkpoints import restore_checkpoint, save_checkpoint
from actionlet.methods.daal.networks import StreamNetwork
from actionlet.methods.daal.presets import Stream

# The number of clips in a batch. It is small so that a few hundred clips give about ten steps in an epoch.
BATCH_SIZE = 32
# The minimum time between checkpoints, which bounds the training time that an interruption loses.
CHECKPOINT_INTERVAL_SECONDS = 20.0
# If an epoch has fewer than `MIN_BATCH_COUNT` batches, the epoch count is multiplied so that training has enough
# optimiser steps.
MIN_BATCH_COUNT = 4
# The regularisation strengths, which are conventional values for a small network on a small data set.
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.1
# The fraction of the run during which the learning rate rises, as in the one-cycle policy (Smith and Topin 2019).
WARMUP_FRACTION = 0.2
# The largest perturbation of each entry of the augmentation's 2 x 3 affine matrix (scale, shear and translation).
# These limits and `_CHANNEL_GAIN_STD` approximate the variation between subjects who perform the same action.
_MAX_AFFINE_PERTURBATION = [[0.15, 0.08, 0.12], [0.08, 0.15, 0.12]]
# The standard deviation of the random gain that augmentation applies to each channel.
_CHANNEL_GAIN_STD = 0.2


def select_device(device_name: str) -> torch.device:
    """Resolve a device name, and check that torch can allocate a tensor on that device.

    Parameters
    ----------
    device_name
        The name of a torch device, or "auto" for the first available one of "cuda", "mps" and "cpu".

    Returns
    -------
    torch.device
        The device.

    Raises
    ------
    InputError
        If the device is unknown or unavailable.
    """
    if device_name == "auto":
        if torch.cuda.is_available():
            device_name = "cuda"
        elif torch.backends.mps.is_available():
            device_name = "mps"
        else:
            device_name = "cpu"
    try:
        return torch.empty(0, device=device_name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"`device` {device_name!r} is not available: {str(error).splitlines()[0]}"
        ) from error


def get_checkpoint_path(
    directory: Path, stream: Stream, inputs: Array, class_indices: Array, seed: int
) -> Path:
    """Return a path that is named by a hash of the run's arguments, so that only an identical run resumes from it.

    Parameters
    ----------
    directory
        The directory of checkpoints.
    stream, inputs, class_indices, seed
        The arguments of `train_network` that determine its result.

    Returns
    -------
    Path
        The checkpoint's path. The file need not exist.
    """
    digest = hashlib.sha256(repr((stream, inputs.shape, seed, class_indices.tolist())).encode())
    digest.update(np.ascontiguousarray(inputs).data)
    return directory / f"{digest.hexdigest()[:32]}.safetensors"


def train_network(
    stream: Stream,
    inputs: Array,
    class_indices: Array,
    *,
    seed: int,
    device: torch.device,
    checkpoint_path: Path,
    progress_label: str,
) -> dict[str, Array]:
    """Train a network on the action labels, with AdamW and a one-cycle learning rate schedule.

    Each epoch is seeded separately, so a resumed run gives the same weights as an uninterrupted one.

    Parameters
    ----------
    stream
        The network's sizes and training schedule.
    inputs
        The network's input for each clip, shape (n_clips, n_channels, ...).
    class_indices
        The class of each clip, shape (n_clips,).
    seed
        The seed of weight initialisation, shuffling, dropout and augmentation.
    device
        The device to train on.
    checkpoint_path
        The file to resume from, if it exists, and to save checkpoints to. The caller deletes it.
    progress_label
        The task name in progress reports.

    Returns
    -------
    dict
        The trained network's state dictionary.
    """
    batch_count = math.ceil(len(inputs) / BATCH_SIZE)
    epoch_count = stream.epochs * math.ceil(MIN_BATCH_COUNT / batch_count)
    input_tensor = torch.from_numpy(inputs)
    label_tensor = torch.from_numpy(class_indices).long()
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
    ):
        torch.manual_seed(seed)
        network = StreamNetwork(stream, inputs.shape[1:], int(class_indices.max()) + 1).to(device)
        optimizer = torch.optim.AdamW(
            network.parameters(), weight_decay=WEIGHT_DECAY, fused=device.type != "mps"
        )
        start_epoch = restore_checkpoint(checkpoint_path, network, optimizer)
        last_save_time = time.monotonic()
        has_saved_checkpoint = False
        for epoch in track_progress(
            range(start_epoch, epoch_count), progress_label, epoch_count - start_epoch
        ):
            torch.manual_seed((seed * 100_003 + epoch + 1) % 2**64)
            for batch_index, batch_rows in enumerate(torch.randperm(len(inputs)).tensor_split(batch_count)):
                training_progress = (epoch + (batch_index + 0.5) / batch_count) / epoch_count
                optimizer.param_groups[0]["lr"] = stream.learning_rate * _compute_one_cycle_factor(
                    training_progress
                )
                logits = network(_augment_inputs(input_tensor[batch_rows].to(device).float()))
                optimizer.zero_grad()
                batch_labels = label_tensor[batch_rows].to(device)
                functional.cross_entropy(logits, batch_labels, label_smoothing=LABEL_SMOOTHING).backward()
                optimizer.step()
            is_checkpoint_due = time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS
            # If this run has already saved a checkpoint, the last epoch is saved too, even if no checkpoint is due.
            # `train_networks` keeps the file while it trains the remaining networks, so a run that is interrupted then
            # restores this network without repeating an epoch.
            if is_checkpoint_due or (has_saved_checkpoint and epoch + 1 == epoch_count):
                save_checkpoint(checkpoint_path, network, optimizer, epoch + 1)
                last_save_time = time.monotonic()
                has_saved_checkpoint = True
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def run_network(
    stream: Stream, network_weights: dict[str, Array], inputs: Array, device: torch.device
) -> Array:
    """Compute the activations of a trained network.

    Parameters
    ----------
    stream
        The network's sizes.
    network_weights
        The state dictionary that `train_network` returned.
    inputs
        The network's input for each clip, shape (n_clips, n_channels, ...).
    device
        The device to run on.

    Returns
    -------
    ndarray
        The activations, shape (n_clips, n_activations).
    """
    # Tensors on torch's "meta" device have no storage, which avoids allocating and initialising the weights that
    # `load_state_dict` replaces.
    with torch.device("meta"):
        network = StreamNetwork(stream, inputs.shape[1:], class_count=len(network_weights["head.bias"]))
    network.load_state_dict(
        {name: torch.tensor(array, device=device) for name, array in network_weights.items()}, assign=True
    )
    network.eval()
    with torch.inference_mode():
        batch_activations = [
            network.compute_activations(batch.to(device).float()).cpu()
            for batch in torch.from_numpy(inputs).split(BATCH_SIZE)
        ]
    return torch.cat(batch_activations).numpy()


def _compute_one_cycle_factor(training_progress: float) -> float:
    """Return the fraction of the peak learning rate at `training_progress`, which goes from 0 to 1 over the run."""
    decay_progress = (training_progress - WARMUP_FRACTION) / (1 - WARMUP_FRACTION)
    return min(training_progress / WARMUP_FRACTION, math.cos(math.pi / 2 * decay_progress) ** 2)


def _augment_inputs(inputs: torch.Tensor) -> torch.Tensor:
    """Apply a random affine transform to each clip, and a random gain to each of its channels.

    Joint offsets are transformed along time. Motion maps and volumes are transformed in the image plane.
    """
    is_time_series = inputs.ndim == 3
    # A time series is treated as an image with one row, and the frames of a volume as further channels.
    images = inputs[:, :, None] if is_time_series else inputs.flatten(1, -3)
    noise = 2 * torch.rand(len(inputs), 2, 3) - 1
    affine_matrices = torch.eye(2, 3) + noise * torch.tensor(_MAX_AFFINE_PERTURBATION)
    if is_time_series:
        # Only the time axis is scaled and translated, so the matrix entries that involve the vertical axis are set to
        # 0.
        affine_matrices[:, 1] = 0
        affine_matrices[:, 0, 1] = 0
    sampling_grid = functional.affine_grid(
        affine_matrices.to(inputs.device), list(images.shape), align_corners=False
    )
    warped_images = functional.grid_sample(images, sampling_grid.clamp(-1, 1), align_corners=True)
    gains_shape = (*inputs.shape[:2], *[1] * (inputs.ndim - 2))
    channel_gains = 1 + _CHANNEL_GAIN_STD * torch.randn(gains_shape)
    return warped_images.reshape(inputs.shape) * channel_gains.to(inputs.device)
