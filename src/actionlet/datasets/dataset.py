"""The `Dataset` class: clips with their labels and metadata columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError, format_list
from actionlet.core.modalities import MODALITIES
from actionlet.io.files import make_natural_sort_key
from actionlet.io.registry import load_clip


@dataclass(frozen=True, eq=False)
class Dataset:
    """A collection of clips with one label each.

    Attributes
    ----------
    name
        The name used in messages and reports.
    clips
        The clips. A path is read with `load_clip`.
    labels
        The class of each clip, shape (n_clips,). Strings or numbers.
    columns
        Metadata by column name, such as "subject". Each column is converted to a string array of shape (n_clips,).
    notes
        Messages about what was skipped or assumed during loading.
    protocol
        The evaluation protocol to use if none is specified.

    Examples
    --------
    >>> Dataset("example", data.clips[:3], ["wave", "wave", "kick"], {"subject": [1, 2, 1]})
    <Dataset example: 3 clips, 2 classes>
    """

    name: str
    clips: list[Clip]
    labels: Array
    columns: dict[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    protocol: str = "k-fold"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str | Path):
            raise InputError(
                f"the first argument of Dataset must be its name, got {type(self.name).__name__}. "
                'Call Dataset("name", clips, labels, {"subject": subjects}).'
            )
        object.__setattr__(self, "name", str(self.name))
        object.__setattr__(self, "clips", _validate_clips(self.clips, self.name))
        object.__setattr__(self, "labels", self._validate_column(self.labels, "labels"))
        if not hasattr(self.columns, "items"):
            raise InputError(
                f'{self.name}: columns must be a dict such as {{"subject": subjects}}, '
                f"got {type(self.columns).__name__}."
            )
        columns = {
            name: self._validate_column(values, f"columns[{name!r}]").astype(str)
            for name, values in self.columns.items()
        }
        object.__setattr__(self, "columns", columns)

    def _validate_column(self, values: Any, argument_name: str) -> Array:
        """Return `values` as an array, or raise `InputError` unless it has one value for each clip."""
        try:
            array = np.asarray(values)
        except ValueError:
            raise InputError(
                f"{self.name}: {argument_name} must have one value for each clip, got sequences."
            ) from None
        if array.shape != (len(self),):
            raise InputError(
                f"{self.name}: {argument_name} must have one value for each of the {len(self)} clips, "
                f"got shape {array.shape}."
            )
        return array

    def __len__(self) -> int:
        return len(self.clips)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self)} clips, {len(set(self.labels))} classes>"

    @property
    def subjects(self) -> Array | None:
        """The subject of each clip, shape (n_clips,), or None if there is no "subject" column."""
        return self.columns.get("subject")

    def take(self, rows: Sequence[int] | Array) -> Dataset:
        """Select a subset of the clips.

        Parameters
        ----------
        rows
            Clip indices, or a boolean mask of shape (n_clips,).

        Returns
        -------
        Dataset
            The selected clips with their labels and columns.
        """
        clip_indices = np.arange(len(self))[rows]
        clips = [self.clips[clip_index] for clip_index in clip_indices]
        columns = {name: values[clip_indices] for name, values in self.columns.items()}
        return replace(self, clips=clips, labels=self.labels[clip_indices], columns=columns)

    def of_subjects(self, subjects: Iterable[object]) -> Array:
        """Compute the mask of the clips that belong to `subjects`.

        Parameters
        ----------
        subjects
            Subject identifiers, compared as strings. If an identifier has no exact match, case and leading zeros are
            ignored, so 1 matches "01".

        Returns
        -------
        ndarray
            Boolean, shape (n_clips,).

        Raises
        ------
        InputError
            If the data set has no subjects, or an identifier does not match exactly one subject.
        """
        if self.subjects is None:
            raise InputError(f"{self.name}: has no subjects. Add a subject column to its manifest.")
        return match_column_values(self, "subject", subjects)

    def using(self, sources: Sequence[str] = ()) -> Dataset:
        """Select the clips that have all the required modalities.

        Parameters
        ----------
        sources
            The required modalities: "skeleton", "depth" or both. If empty, all clips are selected, and a note is
            added for each modality that only some clips have.

        Returns
        -------
        Dataset
            The selected clips, with a note if any clip was excluded.

        Raises
        ------
        InputError
            If no clip has all the required modalities.
        """
        if not sources:
            return replace(self, notes=(*self.notes, *self._describe_partial_modalities()))
        subset = self.take(np.array([set(sources) <= set(clip.sources) for clip in self.clips]))
        modality_names = " and ".join(sources)
        if not len(subset):
            raise InputError(f"{self.name}: no clip has {modality_names}, which the model requires.")
        if len(subset) < len(self):
            note = f"Only {len(subset)} of {len(self)} clips have {modality_names}. The others are excluded."
            subset = replace(subset, notes=(*self.notes, note))
        return subset

    def _describe_partial_modalities(self) -> list[str]:
        """Return a note for each modality that some clips have and others lack."""
        notes = []
        for modality in MODALITIES:
            clip_count = sum(modality in clip.sources for clip in self.clips)
            if 0 < clip_count < len(self):
                notes.append(
                    f"Only {clip_count} of {len(self)} clips have {modality}, so it is not used. "
                    'Pass `use="skeleton,depth"` to use only the clips that have both modalities.'
                )
        return notes


def _validate_clips(clips: Any, dataset_name: str) -> list[Clip]:
    """Return `clips` as a list, with each path replaced by its clip. Raise `InputError` for any other value."""
    if isinstance(clips, str) or not isinstance(clips, Iterable):
        raise InputError(f"{dataset_name}: clips must be a list of Clip, got {type(clips).__name__}.")
    clip_list = [load_clip(clip) if isinstance(clip, str | Path) else clip for clip in clips]
    for clip_index, clip in enumerate(clip_list):
        if not isinstance(clip, Clip):
            raise InputError(
                f"{dataset_name}: clips[{clip_index}] must be a Clip or a path, got {type(clip).__name__}. "
                "Use Clip(positions, skeleton, fps) for an array of joint positions."
            )
    return clip_list


def match_column_values(dataset: Dataset, column: str, values: Iterable[object]) -> Array:
    """Compute the mask of the clips that have one of `values` in a column.

    Parameters
    ----------
    dataset
        The clips.
    column
        A key of `dataset.columns`.
    values
        Compared as strings. If a value has no exact match, case and leading zeros are ignored.

    Returns
    -------
    ndarray
        Boolean, shape (n_clips,).
    """
    available_values = sort_unique_values(dataset.columns[column])
    selected_values = []
    for value in map(str, values):
        if value in available_values:
            selected_values.append(value)
            continue
        sort_key = make_natural_sort_key(value)
        matching_values = [name for name in available_values if make_natural_sort_key(name) == sort_key]
        if len(matching_values) != 1:
            raise InputError(
                f"{dataset.name}: has no {column} {value!r}. Its {column}s are {format_list(available_values, 20)}."
            )
        selected_values.append(matching_values[0])
    return np.isin(dataset.columns[column], selected_values)


def sort_unique_values(values: Iterable[object]) -> list[str]:
    """Return the distinct values as strings, in natural sort order.

    Parameters
    ----------
    values
        Labels, subjects or other values. Each is converted with `str`.

    Returns
    -------
    list of str
        The distinct strings, with "2" before "10".
    """
    return sorted({str(value) for value in values}, key=lambda value: (make_natural_sort_key(value), value))
