"""Indexing of NTU RGB+D 60 and 120, whose file names encode setup, camera, subject, repetition and action."""

import re
from collections.abc import Sequence
from pathlib import Path

from actionlet.datasets.entries import DatasetEntry, DatasetIndex

# A file stem such as S001C002P003R002A013. The groups are the setup, camera, subject and action numbers.
NTU_FILENAME_PATTERN = re.compile(r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})", re.I)
# The IDs of the subjects in the training set of the standard cross-subject split of NTU RGB+D 120. NTU RGB+D 60 is a
# subset with subjects 1 to 40, and its training subjects are the listed IDs in that range.
_TRAINING_SUBJECTS = (
    "1 2 4 5 8 9 13 14 15 16 17 18 19 25 27 28 31 34 35 38 45 46 47 49 50 52 53 54 55 56 57 58 59 70 74 78 "
    "80 81 82 83 84 85 86 89 91 92 93 94 95 97 98 100 103"
)
# For each protocol, the name of the column that defines the split and its values in the training set.
NTU_PROTOCOLS = {
    "cross-subject": ("subject", _TRAINING_SUBJECTS.split()),
    "cross-view": ("camera", ["2", "3"]),
    "cross-setup": ("setup", [str(setup_number) for setup_number in range(2, 33, 2)]),
}


def index_ntu_dataset(paths: Sequence[Path]) -> DatasetIndex | None:
    """Index the NTU RGB+D clips among `paths`.

    Parameters
    ----------
    paths
        Skeleton files and depth directories. A clip's depth directory is named after the stem of its skeleton file.
        Other paths are ignored.

    Returns
    -------
    DatasetIndex or None
        One entry per skeleton file or, if there are none, per depth directory. The labels are action codes such as
        "A027". None if `paths` contains no NTU RGB+D clip.
    """
    ntu_paths = [path for path in paths if NTU_FILENAME_PATTERN.fullmatch(path.stem)]
    skeleton_paths = [path for path in ntu_paths if path.suffix.lower() == ".skeleton"]
    depth_directories = {path.name: path for path in ntu_paths if not path.suffix}
    entries = []
    for path in skeleton_paths or depth_directories.values():
        setup_id, camera_id, subject_id, action_id = (
            str(int(digits)) for digits in NTU_FILENAME_PATTERN.findall(path.stem)[0]
        )
        entries.append(
            DatasetEntry(
                path=path,
                label=f"A{action_id:0>3}",
                columns={"subject": subject_id, "camera": camera_id, "setup": setup_id},
                depth_path=depth_directories.get(path.stem) if path.suffix else None,
            )
        )
    if not entries:
        return None
    # `should_skip_empty` is set because several hundred skeleton files of NTU RGB+D contain no person, and the data
    # set's authors advise excluding those files.
    return DatasetIndex(name="NTU RGB+D", entries=entries, protocol="cross-subject", should_skip_empty=True)
