"""The sizes of DAAL's inputs and networks, and their training schedules (appendix A.1 and Table 5)."""

from dataclasses import dataclass, replace

from actionlet.core.errors import InputError


@dataclass(frozen=True)
class Stream:
    """The settings of one network: convolution stages followed by a three-layer perceptron.

    Attributes
    ----------
    channels
        The number of output channels of each stage. A stage has a convolution, pooling and dropout.
    hidden
        The width of the first dense layer.
    activations
        The width of the second dense layer, whose outputs are the features.
    epochs
        The number of training epochs. `train_network` runs a multiple of this number if an epoch has fewer than
        `training.MIN_BATCH_COUNT` batches.
    learning_rate
        The peak learning rate.
    first_stride
        The stride of the first convolution.
    """

    channels: tuple[int, ...]
    hidden: int
    activations: int
    epochs: int
    learning_rate: float
    first_stride: int = 1


@dataclass(frozen=True)
class Preset:
    """The sizes of DAAL's inputs, and the settings of the network for each of them.

    Attributes
    ----------
    as_paper
        If True, the inputs are the paper's: 2D joints and the front view. If False, joints are 3D with their
        motion scaled to unit RMS, depth is rendered from the front, side and top, and the depth volume (the resampled
        depth video) holds the differences between frames.
    frames
        The number of frames to which joint tracks are resampled.
    map_size
        The width and height of a depth motion map, in pixels.
    levels
        The number of time segments at each level of the pyramid of motion maps. Each level has a separate network.
    volume_frames
        The number of frames in the depth volume.
    volume_size
        The width and height of the depth volume, in pixels. It must equal `map_size` if `as_paper` is True.
    joints
        The 1D network on joint offsets, or None to omit it.
    maps
        The 2D network on motion maps.
    volume
        The 3D network on the depth volume, or None to omit it.
    """

    as_paper: bool
    frames: int
    map_size: int
    levels: tuple[int, ...]
    volume_frames: int
    volume_size: int
    joints: Stream | None
    maps: Stream
    volume: Stream | None

    @property
    def view_count(self) -> int:
        """The number of depth views: the front view alone, or the front, side and top views."""
        return 1 if self.as_paper else 3


# The input and network sizes of the DAAL paper. The paper trains for up to 100,000 steps at a learning rate of
# 1e-4. With the `epochs` below, a data set of a few hundred clips gives at most a few thousand steps, too few to
# converge at 1e-4, so each `learning_rate` is 1e-3.
_PAPER_PRESET = Preset(
    as_paper=True,
    frames=39,
    map_size=128,
    levels=(1,),
    volume_frames=39,
    volume_size=128,
    joints=Stream(channels=(128, 128, 128), hidden=512, activations=200, epochs=200, learning_rate=1e-3),
    maps=Stream(channels=(16, 32, 64, 64), hidden=1024, activations=1024, epochs=40, learning_rate=1e-3),
    volume=Stream(
        channels=(8, 16, 32, 32), hidden=1024, activations=1024, epochs=25, learning_rate=1e-3, first_stride=2
    ),
)
# The presets by the name that the `preset` parameter accepts.
PRESETS = {
    "compact": Preset(
        as_paper=False,
        frames=32,
        map_size=48,
        levels=(3,),
        volume_frames=12,
        volume_size=32,
        joints=Stream(channels=(96, 128, 128), hidden=256, activations=200, epochs=80, learning_rate=4e-3),
        maps=Stream(
            channels=(48, 64, 96, 96),
            hidden=256,
            activations=256,
            epochs=50,
            learning_rate=4e-3,
            first_stride=2,
        ),
        volume=Stream(
            channels=(24, 32, 64), hidden=256, activations=256, epochs=36, learning_rate=4e-3, first_stride=2
        ),
    ),
    "paper": _PAPER_PRESET,
    "paper-utkinect": replace(_PAPER_PRESET, frames=20, volume_frames=20, levels=(1, 2), joints=None),
    "paper-pairs": replace(_PAPER_PRESET, frames=20, volume_frames=20, levels=(1, 2, 3, 4)),
}
# The preset that the command line substitutes for "paper", by the name of the benchmark data set. The "paper"
# preset itself has the paper's settings for the MSR-Action3D data set.
PAPER_PRESETS = {"UTKinect": "paper-utkinect", "MSR Action Pairs": "paper-pairs"}


def resolve_preset(preset: str | Preset) -> Preset:
    """Look up a preset by name.

    Parameters
    ----------
    preset
        A key of `PRESETS`, or a `Preset`, which is returned unchanged.

    Returns
    -------
    Preset
        The preset.

    Raises
    ------
    InputError
        If `preset` is an unknown name.
    """
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise InputError(f"`preset` must be one of {', '.join(PRESETS)}, got {preset!r}.")
    return PRESETS[preset]
