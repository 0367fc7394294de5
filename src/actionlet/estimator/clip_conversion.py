"""Conversion of an estimator's argument `X`, which contains clips, paths or arrays, to a list of `Clip`."""

from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import ArrayLike

from actionlet.core import Clip
from actionlet.core.assumptions import Conventions
from actionlet.core.clip import DEFAULT_FPS
from actionlet.core.errors import InputError, emit_warning
from actionlet.estimator.arrays import (
    ArrayLayout,
    SkeletonLike,
    make_array_clips,
    parse_array_layout,
    warn_about_unnamed_joints,
)
from actionlet.io.clip_argument import resolve_clip
from actionlet.io.options import ReadOptions
from actionlet.pipeline.model import Model
from actionlet.pipeline.training_set import TrainingSet

type ClipCollection = Sequence[Clip | str | PathLike[str] | ArrayLike] | ArrayLike


class ClipConsumer(Protocol):
    """The members of `ClipEstimator` that determine how its `X` is converted."""

    skeleton: SkeletonLike | None
    fps: float | None
    fitted_parameters_: dict[str, Any]

    @property
    def conventions_(self) -> Conventions:
        """The conventions of the training files."""

    def get_fitted_model(self) -> Model:
        """Return the fitted model."""


def list_clip_items(X: Any) -> list[Any]:
    """Split `X` into one item for each clip, without converting the items.

    Parameters
    ----------
    X
        An iterable of clips, paths or arrays, or one array of shape (n_clips, n_frames, n_joints, n_axes).

    Returns
    -------
    list
        At least one item.
    """
    if not isinstance(X, list):
        if isinstance(X, Clip | str | PathLike):
            item_name = "Clip" if isinstance(X, Clip) else "path"
            raise InputError(f"expected a list of clips, got a single {item_name}. Put it in a list.")
        if isinstance(X, Mapping | Set) or not isinstance(X, Iterable):
            raise InputError(f"expected a list of clips, such as Dataset.clips, got {type(X).__name__}.")
        # An array of one dimension is a container of clips, of paths or of arrays with different lengths.
        if hasattr(X, "shape") and len(X.shape) not in (1, 4):
            raise InputError(
                f"X must have the shape (n_clips, n_frames, n_joints, 2 or 3), got {tuple(X.shape)}. "
                "Put a single clip in a list, and reshape flattened joints."
            )
        X = list(X)
    if not X:
        raise InputError("expected at least one clip, got an empty list.")
    return X


def convert_training_clips(X: ClipCollection, estimator: ClipConsumer) -> list[Clip]:
    """Convert the `X` of `fit`.

    Parameters
    ----------
    X
        Clips, paths or arrays. Files vote on their conventions, as in `load_dataset`.
    estimator
        The estimator, whose `skeleton` and `fps` describe the arrays, including those in .npy files.

    Returns
    -------
    list of Clip
        The clips, in the order of `X`.
    """
    layout = parse_array_layout(estimator.skeleton, estimator.fps)
    items = list_clip_items(X)
    paths, arrays = _find_unconverted_items(items)
    array_clips = make_array_clips(_name_arrays(arrays), layout)
    if array_clips:
        from actionlet.estimator.array_conventions import convert_training_arrays

        if not layout.skeleton:
            warn_about_unnamed_joints(len(array_clips[0].skeleton or ()))
        array_clips = convert_training_arrays(array_clips, has_joint_names=bool(layout.skeleton))
    converted_clips = dict(zip(arrays, array_clips, strict=True))
    array_paths = {index: path for index, path in paths.items() if ".npy" in path.suffixes[-2:]}
    other_paths = {index: path for index, path in paths.items() if index not in array_paths}
    joint_names = layout.skeleton.joints if layout.skeleton else None
    converted_clips |= _read_training_files(array_paths, ReadOptions(skeleton=joint_names, fps=layout.fps))
    converted_clips |= _read_training_files(other_paths, ReadOptions())
    return [converted_clips.get(index, item) for index, item in enumerate(items)]


def convert_clips(X: ClipCollection, estimator: ClipConsumer) -> list[Clip]:
    """Convert the `X` of a fitted estimator's methods.

    Parameters
    ----------
    X
        Clips, paths or arrays. A file is read by `load_clip(path, model=estimator)`.
    estimator
        A fitted estimator. Arrays have the `skeleton` and `fps` with which it was fitted, or else those of its
        training clips.

    Returns
    -------
    list of Clip
        The clips, in the order of `X`. It is `X` itself if that is a list of `Clip`.
    """
    items = list_clip_items(X)
    for item in items:
        if not isinstance(item, Clip):
            break
    else:
        return items
    training_set = estimator.get_fitted_model().training_set
    paths, arrays = _find_unconverted_items(items)
    converted_clips = {index: resolve_clip(path, estimator) for index, path in paths.items()}
    if arrays:
        array_clips = make_array_clips(_name_arrays(arrays), _get_fitted_layout(estimator, training_set))
        if training_set.samples.preprocessing.inputs.skeleton:
            from actionlet.estimator.array_conventions import convert_prediction_arrays

            array_clips = convert_prediction_arrays(array_clips, training_set)
        converted_clips |= zip(arrays, array_clips, strict=True)
    return [converted_clips.get(index, item) for index, item in enumerate(items)]


def _find_unconverted_items(items: list[Any]) -> tuple[dict[int, Path], dict[int, Any]]:
    """Return the paths among `items`, and the remaining items that are not clips, each by index."""
    paths = {index: Path(item) for index, item in enumerate(items) if isinstance(item, str | PathLike)}
    arrays = {index: item for index, item in enumerate(items) if not isinstance(item, Clip | str | PathLike)}
    return paths, arrays


def _name_arrays(arrays: dict[int, Any]) -> dict[str, Any]:
    """Replace each index with the name that identifies the array in messages."""
    return {f"X[{index}]": array for index, array in arrays.items()}


def _read_training_files(paths: dict[int, Path], options: ReadOptions) -> dict[int, Clip]:
    """Read `paths` as the files of one data set, and return the clips under the same keys."""
    if not paths:
        return {}
    from actionlet.datasets.entries import DatasetEntry, DatasetIndex, UnreadableClipsError, read_entries
    from actionlet.io.paired_files import find_paired_file

    entries = [DatasetEntry(path, label="", depth_path=find_paired_file(path)) for path in paths.values()]
    try:
        dataset = read_entries(DatasetIndex("X", entries), options, skip_bad=False)
    except UnreadableClipsError as error:
        raise InputError(error.summary) from None
    for note in dataset.notes:
        emit_warning(note)
    return dict(zip(paths, dataset.clips, strict=True))


def _get_fitted_layout(estimator: ClipConsumer, training_set: TrainingSet) -> ArrayLayout:
    """Return the joints and the frame rate of the arrays that a fitted estimator is given."""
    parameters = estimator.fitted_parameters_
    layout = parse_array_layout(parameters.get("skeleton"), parameters.get("fps"))
    if (estimator.skeleton, estimator.fps) != (None, None) and not _has_layout(estimator, layout):
        emit_warning(
            "`skeleton` or `fps` was changed after fit, which has no effect until the next fit. "
            "For an array with other joints or another frame rate, pass Clip(array, skeleton, fps)."
        )
    model_skeleton = training_set.samples.preprocessing.inputs.skeleton
    summary = training_set.clip_summary
    skeleton = layout.skeleton or (summary.skeleton if summary else model_skeleton)
    if not model_skeleton:
        return layout
    if not skeleton:
        raise InputError(
            "X contains arrays, whose joints are unknown because the training clips had different skeletons. "
            "Pass Clip(array, skeleton, fps), or fit with `skeleton`."
        )
    fps = layout.fps or (summary.fps if summary else None)
    if not fps:
        emit_warning(
            f"Arrays are assumed to have {DEFAULT_FPS:g} fps, because the model has no single frame rate. "
            "Pass Clip(array, skeleton, fps), or fit with `fps`."
        )
    return ArrayLayout(skeleton, fps)


def _has_layout(estimator: ClipConsumer, layout: ArrayLayout) -> bool:
    """Return whether the current parameters of `estimator` are valid and describe `layout`."""
    try:
        return parse_array_layout(estimator.skeleton, estimator.fps) == layout
    except InputError:
        return False
