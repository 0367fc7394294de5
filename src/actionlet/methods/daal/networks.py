"""The architecture that DAAL's 1D, 2D and 3D convolutional networks have in common (section 3)."""

import math
from typing import Any

import torch
from torch import nn

from actionlet.methods.daal.presets import Stream

# The convolution, normalisation, pooling and dropout classes, by the number of axes that are convolved.
_LAYER_CLASSES: dict[int, tuple[Any, Any, Any, Any]] = {
    1: (nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d, nn.Dropout1d),
    2: (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, nn.Dropout2d),
    3: (nn.Conv3d, nn.BatchNorm3d, nn.MaxPool3d, nn.Dropout3d),
}
# The memory format of a network's input, by the number of axes that are convolved.
MEMORY_FORMATS = {1: torch.contiguous_format, 2: torch.channels_last, 3: torch.channels_last_3d}
# The dropout rate after a convolution. It is lower than `DENSE_DROPOUT_RATE` because dropping an entire channel, as
# these layers do, removes more information than dropping a single value.
CONVOLUTION_DROPOUT_RATE = 0.05
# The dropout rate after the first dense layer.
DENSE_DROPOUT_RATE = 0.3


class StreamNetwork(nn.Module):
    """A convolutional classifier for one input stream.

    The keys of the weights in model files consist of the attribute names `body` and `head` and the layer indices, so
    renaming or reordering layers breaks saved models.

    Parameters
    ----------
    stream
        The sizes of the layers.
    input_shape
        The shape of one clip's input: the number of channels, followed by one to three convolved axes.
    class_count
        The number of classes.

    Attributes
    ----------
    body
        The convolution stages and the first two dense layers. Its outputs are the activations.
    head
        The dense layer from activations to class logits.
    """

    def __init__(self, stream: Stream, input_shape: tuple[int, ...], class_count: int) -> None:
        """Build the layers with randomly initialised weights."""
        super().__init__()
        in_channel_count = input_shape[0]
        axis_lengths = list(input_shape[1:])
        axis_count = len(axis_lengths)
        self.memory_format = MEMORY_FORMATS[axis_count]
        convolution_class, norm_class, pool_class, dropout_class = _LAYER_CLASSES[axis_count]
        layers: list[nn.Module] = []
        for stage_index, out_channel_count in enumerate(stream.channels):
            strides = [stream.first_stride if stage_index == 0 else 1] * axis_count
            pool_sizes = [2] * axis_count
            if axis_count == 3 and stage_index == 0:
                # A volume has few frames, so the first stage does not downsample its time axis.
                strides[0] = 1
                pool_sizes[0] = 1
            layers += [
                convolution_class(
                    in_channel_count, out_channel_count, kernel_size=3, stride=strides, padding=1, bias=False
                ),
                pool_class(pool_sizes, ceil_mode=True),
                norm_class(out_channel_count),
                nn.ReLU(inplace=True),
                dropout_class(CONVOLUTION_DROPOUT_RATE),
            ]
            in_channel_count = out_channel_count
            axis_lengths = [
                math.ceil(length / (stride * pool_size))
                for length, stride, pool_size in zip(axis_lengths, strides, pool_sizes, strict=True)
            ]
        layers += [
            nn.Flatten(),
            nn.Linear(in_channel_count * math.prod(axis_lengths), stream.hidden),
            nn.ReLU(),
            nn.Dropout(DENSE_DROPOUT_RATE),
            nn.Linear(stream.hidden, stream.activations),
            nn.ReLU(),
        ]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(stream.activations, class_count)

    def compute_activations(self, inputs: torch.Tensor) -> torch.Tensor:
        """Run the network up to its second dense layer.

        Parameters
        ----------
        inputs
            Shape (n_clips, *input_shape).

        Returns
        -------
        Tensor
            The activations, shape (n_clips, n_activations).
        """
        return self.body(inputs.contiguous(memory_format=self.memory_format))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the class logits of `inputs`, shape (n_clips, n_classes)."""
        return self.head(self.compute_activations(inputs))
