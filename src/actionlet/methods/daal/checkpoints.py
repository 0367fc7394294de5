"""Checkpoints from which an interrupted training run resumes.

A checkpoint is a safetensors file. Its keys are "network/NAME" for the network's state, "INDEX/NAME" for the
optimiser's state of the parameter at INDEX, and "run/epochs" for the number of completed epochs.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from actionlet.core.atomic import write_atomically
from actionlet.core.errors import emit_warning


def save_checkpoint(
    path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer, completed_epoch_count: int
) -> None:
    """Write the state of a training run atomically.

    Parameters
    ----------
    path
        The checkpoint file to create or replace.
    network
        The network that is being trained.
    optimizer
        The optimiser of `network`.
    completed_epoch_count
        The number of epochs that have finished.
    """
    tensors_by_key = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for parameter_index, parameter_state in optimizer.state_dict()["state"].items():
        tensors_by_key |= {f"{parameter_index}/{name}": tensor for name, tensor in parameter_state.items()}
    tensors_by_key["run/epochs"] = torch.tensor(completed_epoch_count)
    write_atomically(path, save({key: tensor.cpu().contiguous() for key, tensor in tensors_by_key.items()}))


def restore_checkpoint(path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Load a checkpoint into `network` and `optimizer`, and warn that the run is resumed.

    Parameters
    ----------
    path
        The checkpoint file.
    network
        The network whose state is overwritten.
    optimizer
        The optimiser whose state is overwritten.

    Returns
    -------
    int
        The number of completed epochs. If the file is missing or corrupt, it is 0 and nothing is overwritten.
    """
    tensors_by_prefix: dict[str, dict[str, torch.Tensor]] = {}
    try:
        # The file is read into memory, because Windows cannot replace a memory-mapped file.
        for key, tensor in load(path.read_bytes()).items():
            prefix, name = key.split("/")
            tensors_by_prefix.setdefault(prefix, {})[name] = tensor
    except FileNotFoundError, SafetensorError:
        return 0
    network.load_state_dict(tensors_by_prefix.pop("network"))
    completed_epoch_count = int(tensors_by_prefix.pop("run")["epochs"])
    optimizer_state = {int(prefix): parameter_state for prefix, parameter_state in tensors_by_prefix.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
    emit_warning(f"Resuming an interrupted training run after {completed_epoch_count} epochs.")
    return completed_epoch_count
