"""The content of a model file, encoded as JSON and named arrays. docs/model-file.schema.json lists every field."""

from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
from msgspec import field

from actionlet.attributes.table import AttributeTable
from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array, Record, Skeleton
from actionlet.methods.daal.encoder import ActivationEncoder
from actionlet.methods.daal.inputs import MotionMapExtractor
from actionlet.methods.daal.presets import Preset
from actionlet.methods.ensemble.kernels import KernelClassifier
from actionlet.methods.ensemble.occupancy import OccupancyExtractor
from actionlet.methods.recognizer.depth_encoder import DepthEncoder
from actionlet.methods.recognizer.depth_histograms import EdgeHistogramExtractor
from actionlet.methods.recognizer.joint_encoder import JointEncoder
from actionlet.pipeline.linear_classifier import LinearClassifier
from actionlet.pipeline.model import Label, Model
from actionlet.spotting.network import FrameClassifier

# The depth extractor, encoder and classifier classes that a model file may contain. When a file is decoded, a type tag
# in each JSON object selects the member of the union. A new recognition method must add its classes to these unions.
StoredDepthExtractor = EdgeHistogramExtractor | OccupancyExtractor | MotionMapExtractor
StoredEncoder = JointEncoder | DepthEncoder | ActivationEncoder
StoredClassifier = LinearClassifier[StoredEncoder] | KernelClassifier[StoredDepthExtractor]
StoredModel = Model[StoredClassifier, StoredDepthExtractor]

# The types of the estimator parameters that may be dataclasses, which are stored as JSON objects.
_STRUCTURED_PARAMETER_TYPES = {"attributes": AttributeTable, "preset": Preset, "skeleton": Skeleton}


class SavedModel(Record, frozen=True):
    """The root record of a model file.

    Attributes
    ----------
    method
        The method name, which selects the estimator class.
    parameters
        The constructor arguments of the fit. They are used for refitting, and to interpret arrays.
    model
        The fitted model.
    zero_shot_head
        The attribute detector and the zero-shot classes, or None if no attribute table was given.
    frame_classifier
        The per-frame classifier that finds actions in long recordings, or None if it was not fitted.
    """

    method: str
    parameters: dict[str, Label | tuple[Label, ...] | dict[str, Any] | None]
    model: StoredModel
    zero_shot_head: ZeroShotHead | None = field(name="descriptions")
    frame_classifier: FrameClassifier | None = None


def encode_saved_model(saved_model: SavedModel) -> tuple[str, dict[str, Array]]:
    """Split a model into JSON and arrays.

    Parameters
    ----------
    saved_model
        The record to encode.

    Returns
    -------
    model_json : str
        The record as JSON, with each array replaced by a generated name.
    arrays : dict
        The C-contiguous arrays, by name.
    """
    arrays: dict[str, Array] = {}

    def encode_value(value: Any) -> Any:
        """Convert an array, a path or a NumPy scalar to a JSON value."""
        if isinstance(value, np.ndarray):
            array_name = f"array {len(arrays)}"
            # safetensors writes the raw buffer and ignores strides, so the array must be C-contiguous.
            arrays[array_name] = np.require(value, requirements="C")
            return array_name
        return str(value) if isinstance(value, PurePath) else value.item()

    return msgspec.json.encode(saved_model, enc_hook=encode_value).decode(), arrays


def decode_saved_model(model_json: str, arrays: dict[str, Array]) -> SavedModel:
    """Rebuild a model from the output of `encode_saved_model`.

    Every field is validated against its annotation, so a file cannot instantiate any other type.

    Parameters
    ----------
    model_json
        The record as JSON.
    arrays
        The arrays that `model_json` refers to, by name.

    Returns
    -------
    SavedModel
        The decoded record.
    """

    def get_array(expected_type: type, array_name: str) -> Array:
        """Resolve an array name. This is msgspec's decoding hook, and arrays are the only custom type."""
        return arrays[array_name]

    saved_model = msgspec.json.decode(model_json, type=SavedModel, dec_hook=get_array)
    for name, value in saved_model.parameters.items():
        if isinstance(value, dict):
            saved_model.parameters[name] = msgspec.convert(
                value, _STRUCTURED_PARAMETER_TYPES[name], dec_hook=get_array
            )
    return saved_model
