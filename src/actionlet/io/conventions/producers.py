"""The known producers (programs that write recordings), with the conventions that their documentation specifies.

A producer is detected by a signature (characteristic text near the start of a table or JSON file), by its file
format, by the number of values per row in a table without a header, or by the range of its coordinates.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

# The number of leading characters that `detect_producer` searches for a `Producer.signature`. Signatures occur in a
# table's header or the lines above it, or in the first keys of a JSON file.
SIGNATURE_SEARCH_CHARACTERS = 6000


@dataclass(frozen=True)
class Producer:
    """The conventions of one program's files. A convention that is None is read from the file, or inferred.

    Attributes
    ----------
    name
        The program's name. It must not change, because saved models store it in the keys from `compute_file_kind`.
    signature
        A regular expression that matches near the start of its tables or JSON files.
    row_width
        The number of values per row in its headerless tables, or 0 if the width does not identify the program.
    layouts
        The names of the joint layouts that it writes, for files without joint names.
    joint_aliases
        A mapping from its non-standard joint names to standard names.
    channels
        The channel order of each joint, such as "x,y,score".
    units
        The unit of its positions, such as "mm" or "image".
    up
        Its up axis, if that is fixed.
    default_up
        Its default up axis, if users can configure the axis.
    handedness
        The handedness of its axes: "right" or "left".
    fps
        The frame rate to assume for a file that specifies none.
    image_size
        The aspect ratio of its normalised coordinates, as "width:height".
    has_image_coordinates
        True if its 2D points are image coordinates, with y pointing down.
    has_markers
        True if its points are optical markers rather than joints.
    is_zero_missing
        True if a position of all zeros means an undetected joint, as for trackers. False for animation rigs,
        whose root joint can be at the origin.
    """

    name: str
    signature: str = ""
    row_width: int = 0
    layouts: tuple[str, ...] = ()
    joint_aliases: Mapping[str, str] = field(default_factory=dict)
    channels: str | None = None
    units: str | None = None
    up: str | None = None
    default_up: str | None = None
    handedness: str | None = None
    fps: float | None = None
    image_size: str | None = None
    has_image_coordinates: bool = False
    has_markers: bool = False
    is_zero_missing: bool = True


UNKNOWN_PRODUCER = Producer("an unknown program")
_XY_SCORE_CHANNELS = "x,y,score"
# The candidate joint layouts that the pose estimators OpenPose, AlphaPose and MMPose have in common.
_COMMON_2D_LAYOUTS = ("coco-17", "halpe-26", "openpose-18", "mpii", "mediapipe-hand")
# The human model of the pose estimator DeepLabCut appends 1 to a joint's name for the right side, and 2 for the left
# side.
_DEEPLABCUT_JOINT_ALIASES = {
    f"{joint_name}{side_number}": f"{side}_{joint_name}"
    for joint_name in ("ankle", "knee", "hip", "wrist", "elbow", "shoulder")
    for side_number, side in ((1, "right"), (2, "left"))
} | {"chin": "neck"}

# These producers are detected by their file format.
ACCLAIM = Producer("Acclaim", default_up="y", handedness="right", fps=120, is_zero_missing=False)
BVH = Producer("BVH", default_up="y", handedness="right", is_zero_missing=False)
C3D = Producer("C3D", default_up="z", handedness="right", has_markers=True)
TRC = Producer("TRC", default_up="y", handedness="right", has_markers=True)
SPORTS2D_PIXELS = Producer("Sports2D", has_image_coordinates=True, has_markers=True)
MVNX = Producer("Xsens MVN", units="m", up="z", handedness="right", is_zero_missing=False)
POSE_FORMAT = Producer("pose-format", units="image", up="-y", handedness="right")
PYSKL = Producer("PYSKL", layouts=("coco-17", "kinect-v2"), has_image_coordinates=True)
YOLO = Producer("YOLO-pose", layouts=("coco-17",), has_image_coordinates=True)
MOVENET = Producer("MoveNet", layouts=("coco-17",), channels="y,x,score", has_image_coordinates=True)

# These producers are detected by the range of their coordinates. MediaPipe's image landmarks are normalised by the
# image size, and its world landmarks are in metres.
MEDIAPIPE_IMAGE = Producer("MediaPipe", units="image", up="-y", handedness="right")
MEDIAPIPE_WORLD = Producer("MediaPipe", units="m", up="-y", handedness="right")

# These producers are detected by the number of values per row.
MEDIAPIPE_HOLISTIC = replace(MEDIAPIPE_IMAGE, name="MediaPipe Holistic")
CAD_60 = Producer("CAD-60", row_width=171, units="mm", up="y", fps=30)
SBU = Producer("SBU Kinect", row_width=91, has_image_coordinates=True, fps=15, image_size="4:3")

# These producers are detected by their `signature`. The first match is used.
SIGNATURE_PRODUCERS = (
    Producer(
        "OpenPose",
        r'"people"\s*:',
        layouts=("body-25", "body-25b", *_COMMON_2D_LAYOUTS),
        channels=_XY_SCORE_CHANNELS,
        has_image_coordinates=True,
    ),
    Producer(
        "AlphaPose",
        r'"image_id"\s*:',
        layouts=_COMMON_2D_LAYOUTS,
        channels=_XY_SCORE_CHANNELS,
        has_image_coordinates=True,
    ),
    Producer(
        "MMPose",
        r'"(meta_info|instances)"\s*:',
        layouts=(*_COMMON_2D_LAYOUTS, "h36m"),
        has_image_coordinates=True,
        default_up="z",
        handedness="right",
    ),
    Producer("ZED", r'"body_list"\s*:', layouts=("openpose-18", "zed-34", "zed-38"), default_up="y"),
    Producer(
        "Azure Kinect", r'"(k4abt_sdk_version|joint_positions)"\s*:', units="mm", up="-y", handedness="right"
    ),
    Producer("Kinect", r'"JointType"\s*:', default_up="y", handedness="right"),
    Producer(
        "DeepLabCut",
        r"(?m)^\W?scorer\b|^\W?coords\W+x\W+y\W+likelihood",
        joint_aliases=_DEEPLABCUT_JOINT_ALIASES,
        has_image_coordinates=True,
        default_up="y",
    ),
    Producer("SLEAP", r"instance\.score", has_image_coordinates=True),
    Producer(
        "Vicon Nexus", r"(?m)^\W?Trajectories\W*$", default_up="z", handedness="right", has_markers=True
    ),
    Producer("Qualisys", r"NO_OF_MARKERS", units="mm", default_up="z", handedness="right", has_markers=True),
    Producer("Motive", r"Format Version\W.*Take Name", default_up="y", handedness="right"),
    Producer("Captury", r"WristPositions\W", default_up="y", handedness="right"),
    Producer("Rokoko Studio", r"Pelvis_position_x.*Pelvis_extension", units="m", up="y", handedness="left"),
    Producer("FreeMoCap", r"body_nose_x", default_up="z", handedness="right"),
)


def detect_producer(text: str) -> Producer:
    """Detect the program that wrote a table or a JSON file from its signature.

    Parameters
    ----------
    text
        The file's content. Only the first `SIGNATURE_SEARCH_CHARACTERS` characters are searched.

    Returns
    -------
    Producer
        The first match in `SIGNATURE_PRODUCERS`, or `UNKNOWN_PRODUCER`.
    """
    text_prefix = text[:SIGNATURE_SEARCH_CHARACTERS]
    for producer in SIGNATURE_PRODUCERS:
        if re.search(producer.signature, text_prefix):
            return producer
    return UNKNOWN_PRODUCER
