"""Indexing of MSR-Action3D, MSR DailyActivity3D, MSR Action Pairs and UTD-MHAD.

Their file names encode the action, subject and take numbers, as in a01_s02_e03_skeleton.txt.
"""

from collections.abc import Sequence
from pathlib import Path

from actionlet.core.errors import InputError
from actionlet.datasets.benchmarks.class_names import CLASS_NAMES_BY_DATASET
from actionlet.datasets.entries import DatasetEntry, DatasetIndex
from actionlet.io.files import read_lines
from actionlet.io.paired_files import BENCHMARK_FILENAME_PATTERN, DEPTH_SUFFIXES, SKELETON_SUFFIXES

# The action, subject and take numbers of a clip.
ClipKey = tuple[int, int, int]
# For each clip, its files by lowercase suffix, such as "skeleton.txt".
FilesByClipKey = dict[ClipKey, dict[str, Path]]

# The (action, subject, take) numbers of the ten clips of the MSR-Action3D benchmark whose skeletons are missing or
# badly tracked. Indexing skips these clips, because published results use only the other 557 of its 567 clips.
ACTION3D_EXCLUDED_CLIPS = frozenset(
    {(2, 3, 2), (4, 3, 1), (7, 4, 1), (13, 9, 1), (13, 9, 2), (13, 9, 3), (14, 3, 1)}
    | {(20, 7, 1), (20, 7, 3), (20, 10, 3)}
)
# The number of skeleton files whose first line `_infer_dataset_name` reads. In MSR DailyActivity3D and MSR Action Pairs
# that line is a header, which distinguishes those benchmarks from MSR-Action3D.
_HEADER_SAMPLE_FILE_COUNT = 5


def index_numbered_files(directory: Path, paths: Sequence[Path]) -> DatasetIndex | None:
    """Identify the benchmark that `paths` belong to, and index its clips.

    Parameters
    ----------
    directory
        The root of the data set. Its name helps to identify MSR Action Pairs.
    paths
        The files under `directory`. Those that do not match `BENCHMARK_FILENAME_PATTERN` are ignored.

    Returns
    -------
    DatasetIndex or None
        The entries, sorted by action, subject and take. None if no file matches.
    """
    files_by_clip_key: FilesByClipKey = {}
    for path in paths:
        if match := BENCHMARK_FILENAME_PATTERN.fullmatch(path.name):
            clip_key = (int(match["action"]), int(match["subject"]), int(match["take"]))
            paths_by_suffix = files_by_clip_key.setdefault(clip_key, {})
            existing_path = paths_by_suffix.setdefault(match["suffix"].lower(), path)
            if existing_path != path:
                raise InputError(
                    f"{directory}: {existing_path} and {path} have the same action, subject and take. "
                    "Pass the directory of a single data set."
                )
    if not files_by_clip_key:
        return None
    dataset_name = _infer_dataset_name(directory, files_by_clip_key)
    excluded_keys = (
        sorted(ACTION3D_EXCLUDED_CLIPS & set(files_by_clip_key)) if dataset_name == "MSR-Action3D" else []
    )
    entries = [
        _make_entry(dataset_name, clip_key, files_by_clip_key[clip_key])
        for clip_key in sorted(files_by_clip_key)
        if clip_key not in excluded_keys
    ]
    notes: tuple[str, ...] = ()
    if excluded_keys:
        excluded_names = ", ".join("a{:02}_s{:02}_e{:02}".format(*clip_key) for clip_key in excluded_keys)
        notes = (
            f"Skipped {len(excluded_keys)} clips that are not on the standard list of 557: {excluded_names}.",
        )
    return DatasetIndex(name=dataset_name, entries=entries, notes=notes, protocol="odd-even")


def _make_entry(dataset_name: str, clip_key: ClipKey, paths_by_suffix: dict[str, Path]) -> DatasetEntry:
    """Create the entry for a clip that has a skeleton file, a depth file or both."""
    action_number, subject_number, _ = clip_key
    skeleton_path = _find_path_by_suffix(paths_by_suffix, SKELETON_SUFFIXES)
    depth_path = _find_path_by_suffix(paths_by_suffix, DEPTH_SUFFIXES)
    path = skeleton_path or depth_path
    assert path is not None
    class_names = CLASS_NAMES_BY_DATASET[dataset_name]
    if not 1 <= action_number <= len(class_names):
        raise InputError(
            f"{path}: the action number must be from 1 to {len(class_names)} in {dataset_name}, got {action_number}."
        )
    return DatasetEntry(
        path=path,
        label=class_names[action_number - 1],
        columns={"subject": str(subject_number)},
        depth_path=depth_path if skeleton_path else None,
    )


def _find_path_by_suffix(paths_by_suffix: dict[str, Path], suffixes: Sequence[str]) -> Path | None:
    """Return the path for the first of `suffixes` that, in lower case, is a key of `paths_by_suffix`, or None."""
    return next(
        (paths_by_suffix[suffix.lower()] for suffix in suffixes if suffix.lower() in paths_by_suffix), None
    )


def _infer_dataset_name(directory: Path, files_by_clip_key: FilesByClipKey) -> str:
    """Return the name of the benchmark, inferred from its file suffixes, clip numbers and directory name."""
    suffixes = {suffix for paths_by_suffix in files_by_clip_key.values() for suffix in paths_by_suffix}
    if suffixes & {"skeleton.mat", "depth.mat"}:
        return "UTD-MHAD"
    if suffixes & {"skeleton3d.txt", "sdepth.mat"}:
        return "MSR-Action3D"
    has_pairs_directory_name = "pair" in directory.resolve().name.lower()
    skeleton_paths = [
        paths_by_suffix["skeleton.txt"]
        for paths_by_suffix in files_by_clip_key.values()
        if "skeleton.txt" in paths_by_suffix
    ]
    # All three MSR benchmarks use the suffix skeleton.txt, but the first line of the file distinguishes MSR-Action3D
    # from the other two. In MSR-Action3D that line has four values. In MSR DailyActivity3D and MSR Action Pairs it is a
    # header with two values: the frame count and the joint count.
    has_header = any(
        len(line.split()) == 2
        for path in skeleton_paths[:_HEADER_SAMPLE_FILE_COUNT]
        for line in read_lines(path)[:1]
    )
    if not has_header and "depth.bin" not in suffixes:
        return "MSR Action Pairs" if has_pairs_directory_name and not skeleton_paths else "MSR-Action3D"
    max_action_number = max(action_number for action_number, _, _ in files_by_clip_key)
    max_take_number = max(take_number for _, _, take_number in files_by_clip_key)
    is_action_pairs = max_action_number <= len(CLASS_NAMES_BY_DATASET["MSR Action Pairs"]) and (
        has_pairs_directory_name or max_take_number > 2 or "sdepth.bin" in suffixes
    )
    return "MSR Action Pairs" if is_action_pairs else "MSR DailyActivity3D"
