"""Extraction of the label, subject and split of a recording from its directory and file names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

from actionlet.core.errors import InputError, format_list

# The name of a split's directory, such as "train" or "validation_set". Group 1 is the normalised split name.
_SPLIT_NAME_PATTERN = re.compile(
    r"(train|test|val|dev|eval)(ing|id|idation|uation)?([ _-]?(set|data|\d+))?", re.I
)
# The name of a subject's directory, such as "s01" or "participant_3".
_SUBJECT_NAME_PATTERN = re.compile(
    r"(s|p|u|id|sub|subj|subject|person|participant|patient|user|actor|performer)[ _-]?\d+", re.I
)
# The name of a directory that numbers a trial, session or camera, such as "take2" or "2024-05-01".
_TRIAL_NAME_PATTERN = re.compile(
    r"(take|trial|rep|run|ses|session|day|seq|sample|clip|video|cam|camera|e|r|t)?[ _-]?[\d_-]+", re.I
)


class AmbiguousClassDirectoryError(InputError):
    """In a path such as a/b/clip.csv, the class name could be the directory name at either of two nesting depths."""


def infer_directory_fields(
    directory: Path, paths: Sequence[Path], known_labels: Collection[str] = ()
) -> list[dict[str, str]]:
    """Infer the label, subject and split of each recording from the names of its parent directories.

    Parameters
    ----------
    directory
        The root of the data set.
    paths
        The recordings under `directory`.
    known_labels
        Labels from a manifest. A directory level (a nesting depth) that contains one of these names is taken as the
        classes. A class directory whose name differs from a known label only in case gets that label.

    Returns
    -------
    list of dict
        For each path, those of the keys "label", "subject" and "split" that its directories provide.

    Raises
    ------
    AmbiguousClassDirectoryError
        If the class names could be the directory names at either of two nesting depths.
    """
    path_fields: list[dict[str, str]] = [{} for _ in paths]
    parent_names_per_path = [
        [unicodedata.normalize("NFC", name) for name in path.relative_to(directory).parts[:-1]]
        for path in paths
    ]
    # A top-level directory can be a split only if it has subdirectories. A "train" or "test" directory that directly
    # contains recordings is a class.
    split_by_directory_name = _infer_split_names(
        {parent_names[0] for parent_names in parent_names_per_path if len(parent_names) > 1}
    )
    for parent_names, fields in zip(parent_names_per_path, path_fields, strict=True):
        if len(parent_names) > 1 and split_by_directory_name:
            fields["split"] = split_by_directory_name[parent_names.pop(0)]

    # A level is a nesting depth, that is, an index into `parent_names`. Every recording in a subdirectory needs a name
    # at the subject level and at the class level, so only the first `level_count` levels, which all of those recordings
    # have, are candidates.
    nested_parent_names = [parent_names for parent_names in parent_names_per_path if parent_names]
    level_count = min(map(len, nested_parent_names), default=0)
    names_by_level = [
        {parent_names[level] for parent_names in nested_parent_names} for level in range(level_count)
    ]
    subject_level = _find_subject_level(names_by_level)
    candidate_levels = [level for level in range(level_count) if level != subject_level]
    label_level = _find_label_level(
        directory, nested_parent_names, names_by_level, candidate_levels, known_labels
    )

    label_by_casefolded_name = {label.casefold(): label for label in known_labels}
    for parent_names, fields in zip(parent_names_per_path, path_fields, strict=True):
        if not parent_names:
            continue
        class_name = parent_names[label_level]
        fields["label"] = label_by_casefolded_name.get(class_name.casefold(), class_name)
        if subject_level is not None:
            fields["subject"] = parent_names[subject_level]
    return path_fields


def _infer_split_names(directory_names: set[str]) -> dict[str, str]:
    """Map each top-level directory name to its split name, or return {} if the directories are not splits.

    A single match of `_SPLIT_NAME_PATTERN` is not sufficient, because Val and Dev can also be people's names. All of
    `directory_names` are treated as splits if they include "train" and another split name, or if all are split names
    and none ends in a digit.
    """
    split_by_directory_name = {
        name: match[1].lower() for name in directory_names if (match := _SPLIT_NAME_PATTERN.fullmatch(name))
    }
    has_train_and_other_split = {"train"} < set(split_by_directory_name.values())
    has_only_split_names = len(split_by_directory_name) == len(directory_names)
    # Without a "train" directory, numbered names such as "Test 1" and "Test 2" may be classes instead of splits.
    has_numbered_name = any(name[-1].isdigit() for name in directory_names)
    if has_train_and_other_split or (has_only_split_names and not has_numbered_name):
        return {name: split_by_directory_name.get(name, name) for name in directory_names}
    return {}


def _find_subject_level(names_by_level: list[set[str]]) -> int | None:
    """Return the first directory level whose names all match `_SUBJECT_NAME_PATTERN`, or None.

    If there is only one level, the result is None, because that level must provide the classes.
    """
    if len(names_by_level) < 2:
        return None
    for level, directory_names in enumerate(names_by_level):
        if all(map(_SUBJECT_NAME_PATTERN.fullmatch, directory_names)):
            return level
    return None


def _find_label_level(
    directory: Path,
    parent_names_per_path: list[list[str]],
    names_by_level: list[set[str]],
    candidate_levels: list[int],
    known_labels: Collection[str],
) -> int:
    """Return the directory level, one of `candidate_levels`, whose names are the classes. Level 0 is the outermost."""
    for level in candidate_levels:
        if names_by_level[level] & set(known_labels):
            return level
    # A level (nesting depth) at which all directories have the same name cannot distinguish classes.
    varying_levels = [level for level in candidate_levels if len(names_by_level[level]) > 1]
    if not varying_levels:
        return candidate_levels[0] if candidate_levels else 0
    non_trial_levels = [
        level
        for level in varying_levels
        if not all(map(_TRIAL_NAME_PATTERN.fullmatch, names_by_level[level]))
    ]
    outer_level = varying_levels[0]
    inner_level = next((level for level in non_trial_levels if level > outer_level), None)
    if inner_level is None:
        return outer_level

    # The classes are the directory names at one of two nesting depths: `outer_level` or the deeper `inner_level`. In a
    # layout such as subject/class, the same class names recur under several outer directories. `inner_level` is
    # therefore rejected if fewer than half of its names occur under more than one outer directory.
    outer_names_by_inner_name = defaultdict(set)
    for parent_names in parent_names_per_path:
        outer_names_by_inner_name[parent_names[inner_level]].add(parent_names[outer_level])
    repeated_name_count = sum(len(outer_names) > 1 for outer_names in outer_names_by_inner_name.values())
    if 2 * repeated_name_count < len(outer_names_by_inner_name):
        return outer_level
    if outer_level not in non_trial_levels:
        return inner_level
    outer_examples = format_list(sorted(names_by_level[outer_level]), 3)
    inner_examples = format_list(sorted(names_by_level[inner_level]), 3)
    pattern_prefix = "*/" * outer_level
    raise AmbiguousClassDirectoryError(
        f"{directory}: the classes may be {outer_examples} or {inner_examples}. "
        f'Pass `pattern="{pattern_prefix}{{label}}/{{subject}}"` or `pattern="{pattern_prefix}{{subject}}/{{label}}"`.'
    )


def extract_pattern_fields(pattern: str, path: Path, directory: Path, is_required: bool) -> dict[str, str]:
    """Extract the fields that `pattern` names from the path of a recording.

    Parameters
    ----------
    pattern
        Text with fields in braces and * as a wildcard, such as "{label}/{subject}_*". A pattern with a slash is matched
        from the start of `path` relative to `directory`, and any other pattern against the file name. The pattern may
        omit the file extension.
    path
        The recording.
    directory
        The root of the data set. If `path` is outside it, only the file name is matched.
    is_required
        Whether to raise `InputError` if `path` does not match.

    Returns
    -------
    dict
        The value of each field, or {} if `path` does not match.
    """
    path_parts = path.parts[len(directory.parts) :] if path.is_relative_to(directory) else path.parts[-1:]
    relative_path = unicodedata.normalize("NFC", "/".join(path_parts))
    path_without_extension = re.sub(r"\.\w{2,8}(\.gz)?$", "", relative_path)
    if "/" in pattern:
        candidate_texts = (path_without_extension, relative_path)
    else:
        candidate_texts = (path_without_extension.rpartition("/")[2], path.name)
    regex = _compile_path_pattern(pattern)
    for text in candidate_texts:
        if match := regex.match(text):
            return match.groupdict()
    if is_required:
        raise InputError(f'{path}: does not match `pattern="{pattern}"`.')
    return {}


@lru_cache(maxsize=4)
def _compile_path_pattern(pattern: str) -> re.Pattern[str]:
    """Convert a path pattern to a case-insensitive regular expression with a named group for each field."""
    # Tokens at even indices are literal text, and those at odd indices are fields or wildcards.
    tokens = re.split(r"(\{[a-z_]+\}|\*)", pattern.replace("\\", "/").strip("/"))
    field_tokens = [token for token in tokens[1::2] if token != "*"]
    if not field_tokens or len(set(field_tokens)) < len(field_tokens):
        raise InputError(
            '`pattern` must contain at least one field and no repeated field, as in "{label}/{subject}_*", '
            f"got {pattern!r}."
        )
    regex_fragments = []
    for token_index, token in enumerate(tokens):
        if token_index % 2 == 0:
            regex_fragments.append(re.escape(token))
        elif token == "*":
            regex_fragments.append("[^/]*?")
        else:
            regex_fragments.append(f"(?P<{token[1:-1]}>[^/]+?)")
    return re.compile("".join(regex_fragments) + "(?:/|$)", re.I)
