"""The lookup from the method names that the command line and model files use to estimator classes."""

from importlib import import_module
from typing import TYPE_CHECKING

from actionlet.core.errors import InputError

if TYPE_CHECKING:
    from actionlet.estimator.base import ClipClassifier

# The module (relative to this package) and the class name of each method. Only the requested module is imported.
METHODS = {
    "auto": ("recognizer.estimator", "Recognizer"),
    "actionlet": ("ensemble.estimators", "ActionletEnsemble"),
    "fourier-svm": ("ensemble.estimators", "FourierSVM"),
    "daal": ("daal.estimator", "DAAL"),
}


def get_method_class(method: str) -> type[ClipClassifier]:
    """Import and return the estimator class of a method.

    Parameters
    ----------
    method
        A key of `METHODS`.

    Returns
    -------
    type
        The estimator class.

    Raises
    ------
    InputError
        If `method` is not a key of `METHODS`.
    """
    if method not in METHODS:
        raise InputError(f"`method` must be one of {', '.join(METHODS)}, got {method!r}.")
    module_name, class_name = METHODS[method]
    return getattr(import_module(f"actionlet.methods.{module_name}"), class_name)
