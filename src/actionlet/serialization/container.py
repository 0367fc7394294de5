"""Saving and loading of model files, with checks of the format name, the format version and the checksum."""

import zlib
from pathlib import Path
from typing import TYPE_CHECKING, cast

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from actionlet import __version__
from actionlet.core import Array
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError
from actionlet.io.files import wrap_read_errors
from actionlet.methods.registry import get_method_class

if TYPE_CHECKING:
    from actionlet.estimator.base import ClipClassifier
    from actionlet.pipeline.model import Model

# The value of the header key "format", which distinguishes a model from other safetensors files.
FORMAT_NAME = "actionlet-model"
# Increment the version when a class stored in model files (see `schema.py`) changes its fields or their meaning after a
# release, because earlier releases ignore fields that they do not know. Format 3 adds optional fields to format 2,
# whose defaults reproduce format 2, so only format 1 needs a migration.
FORMAT_VERSION = 3


# The public functions quote "ClipClassifier", because it is not imported at run time and `inspect.signature` evaluates
# unquoted annotations.
def save_model(model: "ClipClassifier", path: str | Path) -> None:  # noqa: UP037
    """Write a fitted model to a file atomically, so that a failure leaves an existing file unchanged.

    Parameters
    ----------
    model
        A fitted estimator. Call its `fit_spotter` first, so that the loaded model can find actions in long recordings
        without further training.
    path
        The output file. It contains the preprocessed training clips, so it is as sensitive as the training data.

    Examples
    --------
    >>> save_model(model.fit_spotter(), "moves.actionlet")
    """
    write_atomically(path, serialize_model(model))


def serialize_model(model: ClipClassifier) -> bytes:
    """Encode a fitted model in the current file format.

    Parameters
    ----------
    model
        A fitted estimator.

    Returns
    -------
    bytes
        The content of the model file.
    """
    from actionlet.serialization.schema import SavedModel, StoredModel, encode_saved_model

    if not hasattr(model, "method"):
        raise InputError(
            f"model must be an actionlet estimator, got {type(model).__name__}. "
            "For a hyperparameter search, save its best_estimator_."
        )
    saved_model = SavedModel(
        method=model.method,
        model=cast(StoredModel, model.get_fitted_model()),
        parameters=model.fitted_parameters_,
        zero_shot_head=model.descriptions_,
        frame_classifier=model.frame_classifier_,
    )
    model_json, arrays = encode_saved_model(saved_model)
    header = {
        "format": FORMAT_NAME,
        "format_version": str(FORMAT_VERSION),
        "written_by": f"actionlet {__version__}",
        "model": model_json,
        "crc32": _compute_checksum(model_json, arrays),
    }
    return save(arrays, header)


def load_model(path: str | Path) -> "ClipClassifier":  # noqa: UP037
    """Read a model file. The file contains only data, so loading it executes no code.

    Parameters
    ----------
    path
        A file from `save_model` or `actionlet train`, of this release or an earlier one.

    Returns
    -------
    ClipClassifier
        The fitted estimator, of the class that was saved.

    Raises
    ------
    InputError
        If the file is missing, is corrupt, is not a model, or has a newer format version.

    Examples
    --------
    >>> load_model("moves.actionlet").classes_.tolist()
    ['bow', 'kick', 'push', 'sit down', 'wave']
    """
    from actionlet.estimator.parameters import snapshot_parameters
    from actionlet.serialization import migrations, schema, validation

    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a directory, but a model is one file, such as moves.actionlet.")
    if not path.is_file():
        raise InputError(f"{path}: no such model file.")
    with wrap_read_errors(path, "an actionlet model"):
        try:
            with safe_open(path, "numpy") as file:
                header = file.metadata() or {}
                _check_header(header, path)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(f"{path}: is not an actionlet model, or is corrupt or truncated.") from error
        if header.get("crc32") != _compute_checksum(header.get("model", ""), arrays):
            raise InputError(f"{path}: is corrupt: its content does not match its checksum.")
        decode = migrations.migrate_format1 if header["format_version"] == "1" else schema.decode_saved_model
        try:
            saved_model = decode(header["model"], arrays)
            validation.validate_arrays(saved_model)
            estimator = get_method_class(saved_model.method)(**saved_model.parameters)
            # A file may have None as its seed. The seed 0 then makes refits and the spotter reproducible.
            parameters = estimator.get_params(deep=False) | {"random_state": estimator.random_state or 0}
            estimator._set_fitted_state(
                cast("Model", saved_model.model),
                saved_model.zero_shot_head,
                saved_model.frame_classifier,
                parameters=snapshot_parameters(parameters),
            )
            validation.validate_prediction(estimator)
        except ValueError as error:
            raise InputError(
                f"{path}: is corrupt: {str(error).rstrip('.')}. Restore a copy of the file, or train the model again."
            ) from error
        return estimator


def is_model_file(path: Path) -> bool:
    """Test whether a file begins like a model file, without validating the rest of it.

    Parameters
    ----------
    path
        The path to test, which need not exist.

    Returns
    -------
    bool
        True if the file has an 8-byte header length followed by a safetensors header with metadata.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(64)[8:].startswith(b'{"__metadata__":')


def _check_header(header: dict[str, str], path: Path) -> None:
    """Raise `InputError` unless `header` identifies a model file of a supported format version."""
    if header.get("format") != FORMAT_NAME:
        raise InputError(f"{path}: is a safetensors file, but not an actionlet model.")
    if int(header["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path}: has the newer format {header['format_version']}, written by {header.get('written_by')}. "
            f"This is actionlet {__version__}, which reads up to format {FORMAT_VERSION}. Upgrade actionlet."
        )


def _compute_checksum(model_json: str, arrays: dict[str, Array]) -> str:
    """Return the hexadecimal CRC-32 of `model_json` and of the name, dtype, shape and data of each array."""
    checksum = zlib.crc32(model_json.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return f"{checksum:08x}"
