"""The interface that spotting requires of a clip classifier. `ClipClassifier` implements it."""

from collections.abc import Sequence
from typing import Protocol, Self

from numpy.typing import ArrayLike

from actionlet.core import Array, Clip
from actionlet.core.assumptions import Conventions
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.model import Decision, Label, Model
from actionlet.pipeline.preprocessing import Samples
from actionlet.spotting.network import FrameClassifier


class SpottingClassifier(Protocol):
    """A scikit-learn estimator of clips. `ClipClassifier` documents each member in full."""

    background: Label | None
    classes_: Array
    model_: Model
    frame_classifier_: FrameClassifier | None

    @property
    def inputs_(self) -> InputSpec:
        """The joints, axes and modalities that the fitted model requires."""

    @property
    def conventions_(self) -> Conventions:
        """The conventions with which the training files were read."""

    def fit(self, X: Sequence[Clip], y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the model to the clips `X`, with labels `y` and subjects `groups`."""

    def fit_spotter(self) -> Self:
        """Fit `frame_classifier_`, unless it is already fitted or the model has no skeleton."""

    def suited_to(self, clip: Clip) -> Self:
        """Return the model adapted to the joints and modalities that `clip` has."""

    def sample(self, clips: Sequence[Clip]) -> Samples:
        """Preprocess `clips` with the fitted model's settings."""

    def decide(self, X: Sequence[Clip] | Samples) -> Decision:
        """Return the class probabilities and the novelty of each clip."""

    def predict_proba(self, X: Sequence[Clip] | Samples) -> Array:
        """Return the class probabilities, shape (n_clips, n_classes)."""
