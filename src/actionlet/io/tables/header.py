"""Interpretation of a clip table's column names: joints, axes, confidence scores and units.

A wide table has one row per frame, with columns such as left_wrist_x. A long table has one row per joint of
each frame, with columns such as frame, joint, x and y. A channel is an axis or a confidence score.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from actionlet.core.errors import InputError
from actionlet.core.joint_names import is_known_joint
from actionlet.io.tables.sheet import normalize_column_name

# The column indices of one joint, keyed by channel: "x", "y", "z" or one of `CONFIDENCE_COLUMN_KEYS`.
ChannelColumns = dict[str, int]
# The columns of each joint, keyed by the joint's label as the file spells it.
JointColumns = dict[str, ChannelColumns]

# The following lists contain normalised column names, in order of preference.
CONFIDENCE_COLUMN_KEYS = str.split(
    "confidence conf visibility vis score likelihood tracking_state trackingstate state prob c v p"
)
FRAME_COLUMN_KEYS = str.split(
    "frame frames frame_id frame_idx frame_index frame_number frame_no frame_num framenumber coords"
)
PERSON_COLUMN_KEYS = str.split(
    "person person_id personid body body_id bodyid body_idx body_index track_id tracking_id trackingid "
    "user_id userid player_id skeleton_id person_idx person_index track individual"
)
JOINT_COLUMN_KEYS = [
    *str.split("joint jointtype joint_type landmark keypoint marker bone bodypart body_part name"),
    *(
        f"{prefix}{separator}{suffix}"
        for prefix in ("joint", "landmark", "keypoint")
        for separator in ("_", "")
        for suffix in ("id", "idx", "index", "name")
    ),
    "id",
]

# The key under which `ChannelColumns` records a second column for the same channel.
_DUPLICATE_CHANNEL = "duplicate"
# The length to which a column name is truncated before it is matched against a pattern.
_MAX_COLUMN_NAME_CHARACTERS = 200
# A regular expression for a channel name. "w" is included so that a label with w, x, y and z columns can be recognised
# as a quaternion and dropped.
_CHANNEL_REGEX = "|".join(
    channel.replace("_", "[ _]") for channel in (*CONFIDENCE_COLUMN_KEYS, "x", "y", "z", "w")
)
# The naming schemes of a wide table's columns: "wrist_x", "x_wrist" or "x12", and "wristx".
_JOINT_COLUMN_PATTERNS = (
    re.compile(rf"(?P<joint>.*?[^\W_])[\W_]+(?P<channel>{_CHANNEL_REGEX})\W*", re.I),
    re.compile(rf"(?P<channel>{_CHANNEL_REGEX})(?:[\W_]+|(?=\d))(?P<joint>.+)", re.I),
    re.compile(rf"(?P<joint>.+?)(?P<channel>{_CHANNEL_REGEX})", re.I),
)
# A length unit at the end of a column name, such as " (mm)".
_UNIT_SUFFIX_PATTERN = re.compile(r"[\s_(\[]+(mm|cm|m|px|in)[)\]]?$", re.I)
# The letter p before the axis in a column name such as "wrist_px". The letter is removed before the name is parsed.
_AXIS_P_PREFIX_PATTERN = re.compile(r"(?<=[\W_])p(?=[xyz]$)", re.I)
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])")
# A word of a normalised label that names a vector quantity other than a position.
_NON_POSITION_PATTERN = re.compile(
    r"(^|_)(\w*(orientation|rotation|quaternion|velocity|acceleration|euler)"
    r"|ori|rot|quat|q|vel|acc|accel|gyro?|ang|angles?|force|moment|scale|b?box)(_|$)"
)
# The word "position" or "pos" at either end of a joint label.
_POSITION_AFFIX_PATTERN = re.compile(r"[\W_]*(positions?|pos)$|^(position|pos)[\W_]+", re.I)
# The text around the channel in a long table's column key, such as "position_x_mm".
_LONG_FORMAT_AFFIX_PATTERN = re.compile(r"^(position|pos)_?|_(mm|cm|m|px|in)$")


def find_joint_columns(header: Sequence[str]) -> JointColumns:
    """Find the columns of each joint in a wide table, under the naming scheme that matches the most joints.

    Parameters
    ----------
    header
        The column names.

    Returns
    -------
    dict
        The column index of each channel, by joint label. It is empty if no joint has both x and y.
    """
    # The cached dictionary is copied, because `validate_axes` deletes entries from its argument.
    return dict(_find_joint_columns_cached(tuple(header)))


# The files of a data set usually share one header, so the result is cached.
@lru_cache(maxsize=8)
def _find_joint_columns_cached(header: tuple[str, ...]) -> JointColumns:
    """Implement `find_joint_columns` for a hashable `header`."""
    ignored_text_pattern = _AXIS_P_PREFIX_PATTERN if _has_p_prefixed_axes(header) else _UNIT_SUFFIX_PATTERN
    column_names = [
        ignored_text_pattern.sub("", column_name[:_MAX_COLUMN_NAME_CHARACTERS]) for column_name in header
    ]
    best_joint_columns: JointColumns = {}
    for column_pattern in _JOINT_COLUMN_PATTERNS:
        joint_columns = _drop_derived_quantities(_match_joint_columns(column_names, column_pattern))
        if _count_xy_joints(joint_columns) > _count_xy_joints(best_joint_columns):
            best_joint_columns = joint_columns
        # A joint has about four columns (x, y, z and confidence). If four columns per joint of `best_joint_columns`
        # leave fewer than four of `column_names` unused, no other pattern is likely to find an additional joint, so the
        # remaining patterns are skipped.
        if 4 * _count_xy_joints(best_joint_columns) > len(column_names) - 4:
            break
    if not _count_xy_joints(best_joint_columns):
        return {}
    return {
        joint_label: channel_columns
        for joint_label, channel_columns in best_joint_columns.items()
        if "w" not in channel_columns and channel_columns.keys() & set("xyz")
    }


def _match_joint_columns(column_names: list[str], column_pattern: re.Pattern[str]) -> JointColumns:
    """Group the columns that match `column_pattern` by joint. Labels that differ only in case are one joint."""
    first_spellings: dict[str, str] = {}
    joint_columns: JointColumns = {}
    for column_index, match in enumerate(map(column_pattern.fullmatch, column_names)):
        if not match:
            continue
        label_key = normalize_column_name(_CAMEL_CASE_BOUNDARY_PATTERN.sub("_", match["joint"]))
        if _NON_POSITION_PATTERN.search(label_key):
            continue
        joint_label = _POSITION_AFFIX_PATTERN.sub("", match["joint"]) or match["joint"]
        joint_label = first_spellings.setdefault(joint_label.casefold(), joint_label)
        channel = normalize_column_name(match["channel"])
        channel_columns = joint_columns.setdefault(joint_label, {})
        channel_columns[_DUPLICATE_CHANNEL if channel in channel_columns else channel] = column_index
    return joint_columns


def _has_p_prefixed_axes(header: Sequence[str]) -> bool:
    """Return whether `header` has a column such as wrist_py. If so, "px" is the x axis and not the unit pixels."""
    return any(column_name[-3:].lower() in ("_py", ".py", " py") for column_name in header)


def _count_xy_joints(joint_columns: JointColumns) -> int:
    """Return the number of joints that have both an x and a y column."""
    return sum(
        "x" in channel_columns and "y" in channel_columns for channel_columns in joint_columns.values()
    )


def _drop_derived_quantities(joint_columns: JointColumns) -> JointColumns:
    """Remove rotations, velocities and accelerations that were parsed as joints, such as wrist_rx beside wrist_x.

    A derived label is another label followed by r, v, a, q or w, such as "wrist_r". Derived labels are removed only
    if they are at least a third of all labels, so that a few real joints whose names end that way are kept.
    """
    keys_by_label = {
        joint_label: normalize_column_name(joint_label)
        for joint_label, channel_columns in joint_columns.items()
        if "x" in channel_columns
    }
    label_keys = set(keys_by_label.values())
    derived_labels = {
        joint_label
        for joint_label, label_key in keys_by_label.items()
        if label_key[-1:] in "rvaqw" and label_key[:-1].rstrip("_") in label_keys
    }
    if 3 * len(derived_labels) < len(keys_by_label):
        return joint_columns
    return {
        joint_label: channel_columns
        for joint_label, channel_columns in joint_columns.items()
        if joint_label not in derived_labels
    }


def validate_axes(joint_columns: JointColumns, path: Path) -> str:
    """Check that every joint has exactly one column per axis.

    Parameters
    ----------
    joint_columns
        The result of `find_joint_columns`. Entries that are not joints are deleted from it in place, such as
        "gaze" from a lone column gaze_x, or "inde" from the column "index", whose last letter parses as an axis.
    path
        The source file, for error messages.

    Returns
    -------
    str
        The table's axes, "xy" or "xyz".

    Raises
    ------
    InputError
        If a joint has a missing or a duplicate column.
    """
    _delete_non_joints(joint_columns)
    axes = "xyz" if any("z" in channel_columns for channel_columns in joint_columns.values()) else "xy"
    for joint_label, channel_columns in joint_columns.items():
        if _DUPLICATE_CHANNEL in channel_columns:
            raise InputError(f"{path}: has two columns for the same axis of {joint_label}.")
        if missing_axes := [axis for axis in axes if axis not in channel_columns]:
            raise InputError(f"{path}: has no {missing_axes[0]} column for {joint_label}.")
    return axes


def _delete_non_joints(joint_columns: JointColumns) -> None:
    """Delete the entries of `joint_columns` that lack an axis and whose labels do not look like joints."""
    axis_counts_by_label = {
        joint_label: len(channel_columns.keys() & set("xyz"))
        for joint_label, channel_columns in joint_columns.items()
    }
    max_axis_count = max(axis_counts_by_label.values(), default=0)
    incomplete_labels = [
        label for label, axis_count in axis_counts_by_label.items() if axis_count < max_axis_count
    ]
    if not incomplete_labels:
        return
    has_known_joints = any(map(is_known_joint, joint_columns))
    for label in incomplete_labels:
        if is_known_joint(label):
            continue
        # `label` lacks an axis and is not a known joint name, so it is normally deleted. The exception is a table
        # without any known joint name: there, a label that ends in a digit or has two axes may be a joint with a
        # missing column, so it is kept for `validate_axes` to report.
        if has_known_joints or (axis_counts_by_label[label] == 1 and not label[-1].isdigit()):
            del joint_columns[label]


def is_long_format(column_keys: Sequence[str]) -> bool:
    """Test whether a table has one row per joint of each frame.

    Parameters
    ----------
    column_keys
        The normalised column names.

    Returns
    -------
    bool
        True if there is a joint column, an x column and a y column.
    """
    has_joint_column = any(column_key in JOINT_COLUMN_KEYS for column_key in column_keys)
    return has_joint_column and find_long_format_columns(column_keys) is not None


def find_long_format_columns(column_keys: Sequence[str]) -> ChannelColumns | None:
    """Find the coordinate and confidence columns of a long table.

    Parameters
    ----------
    column_keys
        The normalised column names.

    Returns
    -------
    dict or None
        The column index of each channel, or None if x or y is missing.
    """
    stripped_keys = [_LONG_FORMAT_AFFIX_PATTERN.sub("", column_key) for column_key in column_keys]
    channel_columns = {
        channel: stripped_keys.index(channel)
        for channel in ("x", "y", "z", *CONFIDENCE_COLUMN_KEYS)
        if channel in stripped_keys
    }
    return channel_columns if {"x", "y"} <= channel_columns.keys() else None


def parse_length_unit(header: Sequence[str], columns_per_joint: Iterable[ChannelColumns]) -> str | None:
    """Parse the length unit in the names of the x columns, such as "wrist_x (mm)".

    Parameters
    ----------
    header
        The column names.
    columns_per_joint
        The channel columns of each joint.

    Returns
    -------
    str or None
        "mm", "cm", "m", "in", or "image" for pixels. None if the names give no unit, or several.
    """
    x_column_names = (header[channel_columns["x"]] for channel_columns in columns_per_joint)
    unit_matches = (_UNIT_SUFFIX_PATTERN.search(column_name[-20:]) for column_name in x_column_names)
    units = {match[1].lower() for match in unit_matches if match}
    if len(units) != 1 or _has_p_prefixed_axes(header):
        return None
    return units.pop().replace("px", "image")


def has_unlabeled_axes(column_keys: Sequence[str]) -> bool:
    """Test whether a row is the last line of a multi-line header, whose joint labels are on a line above.

    Parameters
    ----------
    column_keys
        The row's normalised cells.

    Returns
    -------
    bool
        True if both "x" and "y" occur more than once.
    """
    return min(column_keys.count("x"), column_keys.count("y")) > 1
