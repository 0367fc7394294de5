"""Validation of estimator parameters, and their values at fit, which later calls of `set_params` do not change."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from actionlet.core import Skeleton
from actionlet.core.errors import InputError, emit_warning

type RandomStateLike = int | np.random.RandomState | np.random.Generator | None

# The parameters that select hardware. They do not define the model, so a fitted model follows their current values, and
# model files omit them.
RUNTIME_PARAMETERS = ("device",)
# The largest seed: the largest signed 64-bit integer, which NumPy, torch and JSON parsers all represent.
MAX_SEED = 2**63 - 1
# The exclusive upper bound on a seed that is drawn from a generator. It fits a C `long` on every platform.
_DRAWN_SEED_BOUND = 2**31 - 1


def resolve_seed(random_state: RandomStateLike) -> int:
    """Convert an estimator's `random_state` to the integer seed of one fit.

    Parameters
    ----------
    random_state
        A seed, or a generator from which one is drawn. None stands for NumPy's global generator, as in scikit-learn.

    Returns
    -------
    int
        A seed from 0 to `MAX_SEED`.
    """
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_DRAWN_SEED_BOUND))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_DRAWN_SEED_BOUND))
    if not isinstance(random_state, Integral) or not 0 <= random_state <= MAX_SEED:
        raise InputError(
            "random_state must be an integer from 0 to 2**63 - 1, a NumPy Generator or RandomState, or None, "
            f"got {random_state!r}."
        )
    return int(random_state)


def check_sides_matter(sides_matter: object, skeleton: Skeleton | None) -> None:
    """Raise `InputError` unless `sides_matter` is a boolean, and warn if it is False for numbered joints.

    Numbered joints are not refused, because a skeleton without left and right, such as a hand, is mirrored correctly.

    Parameters
    ----------
    sides_matter
        The estimator's parameter.
    skeleton
        The joints of the training clips, or None if the model has none.
    """
    if not isinstance(sides_matter, bool | np.bool_):
        raise InputError(f"sides_matter must be True or False, got {sides_matter!r}.")
    if not sides_matter and skeleton and all(joint.startswith("joint_") for joint in skeleton.joints):
        emit_warning(
            "The joints have no names, so sides_matter=False (--ignore-sides) cannot swap left and right joints, and a "
            "mirrored body is not recognised. Pass `skeleton`, or add clips of the other side."
        )


def snapshot_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Copy the parameters that define a model, so that later changes to them have no effect on the copy.

    Parameters
    ----------
    parameters
        An estimator's `get_params(deep=False)`.

    Returns
    -------
    dict
        A deep copy without `RUNTIME_PARAMETERS`, in which "random_state" is the result of `resolve_seed`, and an array
        is a tuple, which model files can store.
    """
    snapshot = {
        name: tuple(value.tolist()) if isinstance(value, np.ndarray) else deepcopy(value)
        for name, value in parameters.items()
        if name not in (*RUNTIME_PARAMETERS, "random_state")
    }
    return snapshot | {"random_state": resolve_seed(parameters["random_state"])}
