from .arrays import Array
from .camera import Camera
from .clip import DEFAULT_FPS, Clip
from .depth import DepthSource, DepthVideo
from .layouts import LAYOUTS, resolve_skeleton
from .record import Record, StatefulRecord
from .skeleton import Skeleton

__all__ = [
    "DEFAULT_FPS",
    "LAYOUTS",
    "Array",
    "Camera",
    "Clip",
    "DepthSource",
    "DepthVideo",
    "Record",
    "Skeleton",
    "StatefulRecord",
    "resolve_skeleton",
]
