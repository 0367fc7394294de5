"""Synthetic actions, defined by keyframes of joint angles."""

from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.datasets.synthetic.body import ANGLE_NAMES


class Action(NamedTuple):
    """The definition of one synthetic action.

    Attributes
    ----------
    duration_seconds
        The duration at normal speed.
    keyframe_degrees
        Maps a name in `ANGLE_NAMES` to the values of that angle at evenly spaced times from the start to the end of the
        action. Angles that are not listed are 0.
    object_name
        The object in the right hand: "ball", "stick", "tray", or "" for none. It appears only in depth images.
    """

    duration_seconds: float
    keyframe_degrees: dict[str, tuple[float, ...]]
    object_name: str = ""

    def reverse_keyframes(self) -> Action:
        """Return the time-reversed action."""
        return self._replace(
            keyframe_degrees={
                angle_name: degrees[::-1] for angle_name, degrees in self.keyframe_degrees.items()
            }
        )

    def interpolate_angles(self, phases: Array) -> Array:
        """Interpolate the joint angles between keyframes, with cosine easing.

        Parameters
        ----------
        phases
            The progress through the action in each frame, from 0 to 1, shape (n_frames,).

        Returns
        -------
        ndarray
            Degrees, shape (n_frames, n_angles), in the order of `ANGLE_NAMES`.
        """
        angles_degrees = np.zeros((len(phases), len(ANGLE_NAMES)))
        for angle_name, degrees in self.keyframe_degrees.items():
            fractional_indices = phases * (len(degrees) - 1)
            smoothed_indices = (
                np.floor(fractional_indices) + (1 - np.cos(np.pi * (fractional_indices % 1))) / 2
            )
            angles_degrees[:, ANGLE_NAMES.index(angle_name)] = np.interp(
                smoothed_indices, np.arange(len(degrees)), degrees
            )
        return angles_degrees


def _make_symmetric_keyframes(**keyframe_degrees: tuple[float, ...]) -> dict[str, tuple[float, ...]]:
    """Assign the keyframes of each angle, such as `knee`, to both its left and its right variant."""
    return {
        f"{side}_{angle_name}": degrees
        for angle_name, degrees in keyframe_degrees.items()
        for side in ("left", "right")
    }


_SIT_ACTION = Action(
    1.6, _make_symmetric_keyframes(leg_raise=(0, 50, 85), knee=(0, 55, 85)) | {"lean": (0, 30, 5)}
)
_PUSH_ACTION = Action(1.8, _make_symmetric_keyframes(arm_raise=(0, 10, 85, 0), elbow=(0, 115, 5, 0)))
_LIFT_ACTION = Action(1.8, {"right_arm_raise": (10, 60, 60, 10), "right_elbow": (30, 45, 45, 30)})
# The predefined actions, by class name.
ACTIONS = {
    "wave": Action(
        2.2,
        {
            "right_arm_raise": (0, 100, 100, 100, 100, 100, 0),
            "right_arm_out": (0, 75, 75, 75, 75, 75, 0),
            "right_elbow": (0, 30, 95, 30, 95, 30, 0),
        },
    ),
    "clap": Action(
        2.0,
        _make_symmetric_keyframes(
            arm_raise=(0, 45, 45, 45, 45, 45, 0),
            elbow=(0, 50, 50, 50, 50, 50, 0),
            arm_out=(0, 20, -22, 20, -22, 20, 0),
        ),
    ),
    "kick": Action(
        1.4, {"right_leg_raise": (0, -15, 70, 0), "right_knee": (0, 60, 5, 0), "lean": (0, -12, 0)}
    ),
    "bow": Action(1.8, {"lean": (0, 60, 60, 0)}),
    "sit down": _SIT_ACTION,
    "stand up": _SIT_ACTION.reverse_keyframes(),
    "push": _PUSH_ACTION,
    "pull": _PUSH_ACTION.reverse_keyframes(),
    "lift ball": _LIFT_ACTION._replace(object_name="ball"),
    "lift stick": _LIFT_ACTION._replace(object_name="stick"),
    "lift tray": _LIFT_ACTION._replace(object_name="tray"),
}
# The actions that have the same motion and differ only in their object, so that only depth distinguishes them.
OBJECT_ACTIONS = tuple(name for name, action in ACTIONS.items() if action.object_name)
# The pairs of actions that have the same poses in opposite order.
TIME_REVERSED_PAIRS = (("sit down", "stand up"), ("push", "pull"))


def generate_random_action(rng: np.random.Generator) -> Action:
    """Generate a random action, for data sets that need more classes than `ACTIONS` has.

    Parameters
    ----------
    rng
        The random number generator.

    Returns
    -------
    Action
        An action in which five angles move from 0 through three random keyframes and back to 0.
    """
    angle_names = rng.choice(ANGLE_NAMES, 5, replace=False).tolist()
    duration_seconds = rng.uniform(1.5, 3)
    keyframe_degrees = {angle_name: (0, *rng.uniform(-10, 80, 3).tolist(), 0) for angle_name in angle_names}
    return Action(duration_seconds, keyframe_degrees)
