"""Reader for MVNX, the XML export format of the Xsens MVN motion capture system."""

from pathlib import Path
from xml.etree import ElementTree

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import MVNX
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.files import read_bytes, wrap_read_errors
from actionlet.io.numeric_text import parse_number_rows
from actionlet.io.options import ReadOptions

# The position element of each recorded frame. Frames of types other than "normal" are calibration poses.
_POSITION_XPATH = "{*}frames/{*}frame[@type='normal']/{*}position"


def read_mvnx(path: Path, options: ReadOptions) -> list[Clip]:
    """Read the body segment positions of an MVNX file.

    Parameters
    ----------
    path
        The MVNX file.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip. Each segment is located at its joint nearest to the trunk, such as the elbow for the forearm.
    """
    with wrap_read_errors(path, "MVNX"):
        subject_element = ElementTree.fromstring(read_bytes(path)).find("{*}subject")
        if subject_element is None:
            raise InputError(f"{path}: is not an MVNX file, because it has no <subject> element.")
        segment_names = [
            segment.attrib["label"] for segment in subject_element.iterfind("{*}segments/{*}segment")
        ]
        position_lines = [element.text or "" for element in subject_element.iterfind(_POSITION_XPATH)]
        fps = float(subject_element.attrib["frameRate"])
        # Each line starts with x, y and z of every body segment. Later columns, which belong to tracked objects and
        # fingers, are ignored.
        column_count = 3 * len(segment_names)
        coordinate_rows = parse_number_rows(
            position_lines, path, column_count, used_column_count=column_count
        )
    positions = coordinate_rows.reshape(len(coordinate_rows), -1, 3)
    return apply_conventions([RawTrack(path, positions, segment_names, fps=fps, producer=MVNX)], options)
