"""Evaluation protocols, which split a data set into training and test clips."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, emit_warning, format_list, format_suggestion
from actionlet.datasets.benchmarks.ntu import NTU_PROTOCOLS
from actionlet.datasets.dataset import Dataset, match_column_values, sort_unique_values
from actionlet.datasets.folds import make_stratified_folds
from actionlet.datasets.summary import find_duplicate_clips
from actionlet.io.tables.sheet import normalize_column_name

PROTOCOLS = (
    "odd-even",
    "first-half",
    "all-halves",
    "leave-one-subject-out",
    "k-fold",
    "train-test",
    *NTU_PROTOCOLS,
)
# The limit on the number of splits of the all-halves protocol, which makes one split for each way to choose half of the
# subjects for training. The limit allows all 3,432 splits of 14 subjects, but not all 6,435 splits of 15 subjects.
MAX_SPLIT_COUNT = 5000
# The number of folds of the k-fold protocol, as in scikit-learn.
DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class Splits:
    """The train/test splits of one evaluation protocol.

    Attributes
    ----------
    protocol
        The name of the protocol.
    description
        A phrase that describes the splits to the user.
    masks
        One boolean mask per split, shape (n_clips,). True marks a training clip. `test_masks` has the test clips.
    optimistic
        Whether a subject may be in both the training and the test set, which inflates the scores.
    column
        The name of the data set's column, such as "subject", whose values assign clips to the training or the test set.
    excluded_rows
        By split index, the indices of the clips that are in neither set, because they are duplicates of a test clip.
    """

    protocol: str
    description: str
    masks: list[Array]
    optimistic: bool = False
    column: str = "subject"
    excluded_rows: dict[int, list[int]] = field(default_factory=dict)

    @property
    def test_masks(self) -> list[Array]:
        """One boolean mask per split, shape (n_clips,). True marks a test clip."""
        test_masks = [~train_mask for train_mask in self.masks]
        for split_index, test_mask in enumerate(test_masks):
            test_mask[self.excluded_rows.get(split_index, [])] = False
        return test_masks

    def get_mask_pairs(self, data: Dataset) -> list[tuple[Array, Array]]:
        """Return the training mask and the test mask of each split.

        Parameters
        ----------
        data
            The data set to which the masks are applied.

        Returns
        -------
        list of tuple of ndarray
            Boolean masks, each of shape (n_clips,).

        Raises
        ------
        InputError
            If the splits were made for another number of clips.
        """
        if any(len(train_mask) != len(data) for train_mask in self.masks):
            raise InputError(
                f"{data.name}: has {len(data)} clips, but the splits were made for {len(self.masks[0])}. "
                "Pass the same data set to make_splits."
            )
        return list(zip(self.masks, self.test_masks, strict=True))


def make_splits(
    data: Dataset,
    protocol: str | None = None,
    train_subjects: Sequence[object] = (),
    *,
    hold_out: str | None = None,
    folds: int | None = None,
    splits: int | None = None,
    seed: int = 0,
) -> Splits:
    """Split a data set into training and test clips, for `evaluate`.

    Parameters
    ----------
    data
        The data set, such as from `load_dataset`.
    protocol
        One of `PROTOCOLS`. The default is `data.protocol`: a benchmark's standard protocol, or otherwise k-fold
        cross-validation grouped by subject.
    train_subjects
        The subjects of the training set. All others form the test set. Cannot be combined with `protocol`.
    hold_out
        A column, such as "site", by which to group clips instead of by subject. The default protocol then makes one
        split per value of the column, with the clips that have that value as the test set.
    folds
        The number of folds of the k-fold protocol, 5 by default. Other protocols ignore it.
    splits
        The number of splits to sample at random in the all-halves protocol, which has one split for each way to choose
        half of the subjects for training. By default all of those splits are used. Other protocols ignore it.
    seed
        The seed for assigning folds and sampling splits.

    Returns
    -------
    Splits
        The training and the test mask of each split. A training clip that is a duplicate of a test clip is in neither.

    Examples
    --------
    >>> splits = make_splits(data, train_subjects=[1, 3])
    >>> splits.description
    'training subjects 1, 3'
    >>> len(make_splits(data, "leave-one-subject-out").masks)
    4
    """
    # `train_subjects` may also be a single value or an array.
    subject_list = (
        [] if train_subjects is None else np.atleast_1d(np.asarray(train_subjects, object)).tolist()
    )
    if not isinstance(data, Dataset):
        raise InputError(f"data must be a Dataset, as returned by load_dataset, got {type(data).__name__}.")
    column = "subject" if hold_out is None else normalize_column_name(hold_out)
    if hold_out is not None and column not in data.columns:
        raise InputError(
            f"{data.name}: has no column {hold_out!r} for `hold_out`. "
            f"Available columns: {format_list(data.columns) or 'none'}."
        )
    if subject_list and protocol:
        raise InputError("pass either `protocol` or `train_subjects`, not both.")
    if not subject_list:
        protocol = protocol or (data.protocol if hold_out is None else "leave-one-subject-out")
    _check_protocol_arguments(protocol, column, fold_count=folds, split_count=splits)
    if protocol:
        protocol_splits = _make_protocol_splits(
            data, protocol, column, folds or DEFAULT_FOLD_COUNT, splits, seed
        )
    else:
        protocol_splits = _make_group_split("train-subjects", data, column, subject_list)
    if hold_out is not None:
        is_optimistic = _has_subject_overlap(data, protocol_splits.masks)
        protocol_splits = replace(protocol_splits, optimistic=is_optimistic, column=column)
    return _exclude_duplicates(protocol_splits, data)


def find_test_duplicates(train_mask: Array, duplicate_groups: list[list[int]]) -> list[int]:
    """Find the training clips that are duplicates of a test clip.

    Parameters
    ----------
    train_mask
        Boolean, shape (n_clips,). True marks a training clip and False a test clip.
    duplicate_groups
        The result of `find_duplicate_clips`.

    Returns
    -------
    list of int
        The indices of those training clips.
    """
    return [
        clip_index
        for clip_indices in duplicate_groups
        if not train_mask[clip_indices].all()
        for clip_index in clip_indices
        if train_mask[clip_index]
    ]


def _exclude_duplicates(splits: Splits, dataset: Dataset) -> Splits:
    """Return `splits` with each training clip that is a duplicate of a test clip in neither set."""
    duplicate_groups = find_duplicate_clips(dataset.clips)
    train_masks = [mask.copy() for mask in splits.masks]
    excluded_rows = {}
    for split_index, train_mask in enumerate(train_masks):
        if duplicate_rows := find_test_duplicates(train_mask, duplicate_groups):
            train_mask[duplicate_rows] = False
            excluded_rows[split_index] = duplicate_rows
    if not excluded_rows:
        return splits
    example_names = " and ".join(dataset.clips[clip_index].name for clip_index in duplicate_groups[0][:2])
    if not all(mask.any() for mask in train_masks):
        raise InputError(
            f"{dataset.name}: every training clip is a duplicate of a test clip, for example {example_names}."
        )
    emit_warning(
        f"Some clips are duplicates, for example {example_names}. "
        "A training clip that is a duplicate of a test clip is neither trained on nor tested."
    )
    return replace(splits, masks=train_masks, excluded_rows=excluded_rows)


def _check_protocol_arguments(
    protocol: str | None, column: str, fold_count: int | None, split_count: int | None
) -> None:
    """Reject invalid arguments, and warn of those that `protocol` ignores. None means `train_subjects`."""
    if protocol and protocol not in PROTOCOLS:
        raise InputError(
            f"`protocol` must be one of {', '.join(PROTOCOLS)}, got {protocol!r}."
            f"{format_suggestion(protocol, PROTOCOLS)}"
        )
    protocol_description = f"the {protocol} protocol" if protocol else "`train_subjects`"
    for name, value, min_value, expected_protocol in (
        ("folds", fold_count, 2, "k-fold"),
        ("splits", split_count, 1, "all-halves"),
    ):
        if value is not None and value < min_value:
            raise InputError(f"`{name}` must be at least {min_value}, got {value}.")
        if value is not None and protocol != expected_protocol:
            emit_warning(
                f"`{name}` does not apply to {protocol_description}, so its value {value} is ignored. "
                f'It applies to `protocol="{expected_protocol}"`.'
            )
    if column != "subject" and protocol in ("train-test", *NTU_PROTOCOLS):
        raise InputError(f"`hold_out` does not apply to {protocol_description}, whose split is predefined.")


def _make_protocol_splits(
    dataset: Dataset, protocol: str, column: str, fold_count: int, split_count: int | None, seed: int
) -> Splits:
    """Create the splits of `protocol`. A group is the clips that have one value of `column`, such as one subject."""
    if protocol == "train-test":
        return _make_train_test_split(dataset)
    if protocol in NTU_PROTOCOLS:
        return _make_ntu_split(protocol, dataset)

    clip_groups = dataset.columns.get(column, np.array([], str))
    groups = sort_unique_values(clip_groups)
    if "" in groups:
        ungrouped_clip = dataset.clips[np.flatnonzero(clip_groups == "")[0]]
        raise InputError(f"{ungrouped_clip.name}: has no {column}, but other clips have one.")
    if len(groups) < 2:
        if column != "subject":
            raise InputError(
                f"{dataset.name}: `hold_out` requires at least 2 values of {column}, got only {format_list(groups)}."
            )
        if protocol == "k-fold":
            return _make_clip_folds(dataset, fold_count, seed)
        raise InputError(
            f"{dataset.name}: the {protocol} protocol requires at least 2 subjects, got {len(groups)}. "
            'Pass `protocol="k-fold"`.'
        )
    if protocol == "odd-even":
        return _make_group_split(protocol, dataset, column, _select_odd_subjects(groups))
    if protocol == "first-half":
        return _make_group_split(protocol, dataset, column, groups[: (len(groups) + 1) // 2])
    if protocol == "all-halves":
        return _make_all_halves_splits(dataset, column, split_count, seed)
    if protocol == "k-fold":
        shuffled_groups = np.random.default_rng(seed).permutation(groups)
        train_masks = [
            ~np.isin(clip_groups, shuffled_groups[fold_index::fold_count])
            for fold_index in range(min(fold_count, len(groups)))
        ]
        return Splits(protocol, f"{len(train_masks)} folds grouped by {column}", train_masks)
    return Splits(protocol, f"each {column} is held out once", [clip_groups != group for group in groups])


def _select_odd_subjects(subjects: list[str]) -> list[str]:
    """Select the training subjects of the odd-even protocol.

    If all `subjects` are integers and include both odd and even numbers, the odd numbers are selected. Otherwise every
    second subject is selected, starting with the first.
    """
    odd_subjects = [subject for subject in subjects if subject.isdecimal() and int(subject) % 2]
    if all(subject.isdecimal() for subject in subjects) and 0 < len(odd_subjects) < len(subjects):
        return odd_subjects
    return subjects[::2]


def _make_train_test_split(dataset: Dataset) -> Splits:
    """Create one split that trains on the clips whose "split" column is "train"."""
    train_mask = np.char.lower(dataset.columns.get("split", np.array([""]))) == "train"
    if train_mask.all() or not train_mask.any():
        raise InputError(
            f"{dataset.name}: the train-test protocol requires directories named train and test, "
            "or a split column with these values."
        )
    is_optimistic = _has_subject_overlap(dataset, [train_mask])
    return Splits("train-test", "predefined training and test sets", [train_mask], optimistic=is_optimistic)


def _make_ntu_split(protocol: str, dataset: Dataset) -> Splits:
    """Create the standard split of one of `NTU_PROTOCOLS`."""
    column_name, train_values = NTU_PROTOCOLS[protocol]
    train_mask = np.isin(dataset.columns.get(column_name, [""]), train_values)
    if train_mask.all() or not train_mask.any():
        raise InputError(
            f"{dataset.name}: the {protocol} protocol requires NTU RGB+D clips "
            f"from both its training {column_name}s and its test {column_name}s."
        )
    present_train_values = sort_unique_values(dataset.columns[column_name][train_mask])
    description = f"training {column_name}s {format_list(present_train_values, 20)}"
    return Splits(protocol, description, [train_mask], optimistic=column_name != "subject")


def _has_subject_overlap(dataset: Dataset, train_masks: list[Array]) -> bool:
    """Return whether a subject is in both the training and the test set of any split, or subjects are unknown."""
    subjects = dataset.subjects
    return subjects is None or any(np.isin(subjects[mask], subjects[~mask]).any() for mask in train_masks)


def _make_group_split(protocol: str, dataset: Dataset, column: str, train_groups: Sequence[object]) -> Splits:
    """Create one split that trains on the clips whose `column` is in `train_groups`, and tests on all others."""
    if column == "subject":
        train_mask = dataset.of_subjects(train_groups)
    else:
        train_mask = match_column_values(dataset, column, train_groups)
    if train_mask.all():
        raise InputError(
            f"{dataset.name}: `train_subjects` includes every {column}, so the test set is empty."
        )
    return Splits(protocol, f"training {column}s {format_list(train_groups, 20)}", [train_mask])


def _make_all_halves_splits(
    dataset: Dataset, column: str, requested_split_count: int | None, seed: int
) -> Splits:
    """Create a split for each combination of half the values of `column`, or for a random sample of combinations."""
    groups = sort_unique_values(dataset.columns[column])
    train_group_count = (len(groups) + 1) // 2
    combination_count = math.comb(len(groups), train_group_count)
    split_count = min(requested_split_count or combination_count, combination_count)
    if split_count > MAX_SPLIT_COUNT:
        raise InputError(
            f"{dataset.name}: all-halves has {combination_count} splits for {len(groups)} {column}s, "
            f"and the limit is {MAX_SPLIT_COUNT}. Pass `splits` to sample fewer."
        )
    rng = np.random.default_rng(seed)
    # The dict is an ordered set, so a combination that is sampled twice counts once.
    group_combinations: dict[tuple[str, ...], None] = {}
    if split_count == combination_count:
        group_combinations = dict.fromkeys(combinations(groups, train_group_count))
    while len(group_combinations) < split_count:
        sampled_groups = rng.permutation(groups)[:train_group_count].tolist()
        group_combinations[tuple(sorted(sampled_groups))] = None
    train_masks = [np.isin(dataset.columns[column], combination) for combination in group_combinations]
    description = (
        f"{split_count} of the {combination_count} combinations of {train_group_count} training {column}s"
    )
    return Splits("all-halves", description, train_masks)


def _make_clip_folds(dataset: Dataset, fold_count: int, seed: int) -> Splits:
    """Create folds of clips, stratified by class."""
    if len(dataset) < 2:
        raise InputError(
            f"{dataset.name}: the k-fold protocol requires at least 2 clips, got {len(dataset)}."
        )
    train_masks = [
        ~np.isin(np.arange(len(dataset)), test_indices)
        for test_indices in make_stratified_folds(dataset.labels, fold_count, seed)
    ]
    return Splits("k-fold", f"{len(train_masks)} folds of clips", train_masks, optimistic=True)
