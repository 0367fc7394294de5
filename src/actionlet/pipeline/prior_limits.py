"""The novelty limits that apply when no subject can be held out, such as with one person's clips."""

from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.pipeline.folds import HeldOutResults


class PriorLimitFormula(NamedTuple):
    """The constants of a formula for the two limits of `NoveltyModel` that needs no held-out clips.

    They depend on a method's features. Each method's were fitted on the public data sets, with one training subject and
    1 to 20 classes, to accept at least 90% of the other subjects' clips.

    Attributes
    ----------
    residual_limit
        The limit of the score residual with many, equidistant classes.
    distance_limit
        The limit of the squared distance with one class, as a fraction of a clip's mean squared norm.
    noise_exponent
        The exponent of the noise fraction (see `estimate_limits`), which multiplies both limits.
    one_shot_discount
        The fraction by which both limits are reduced with one clip per class. Class means are then noisier, which
        raises the noise fraction.
    """

    residual_limit: float = 2.27
    distance_limit: float = 0.6
    noise_exponent: float = 1.2
    one_shot_discount: float = 0.08

    def scale_limits(self, factor: float) -> PriorLimitFormula:
        """Return the formula whose limits are `factor` times these. A larger factor rejects fewer clips."""
        return self._replace(
            residual_limit=factor * self.residual_limit, distance_limit=factor * self.distance_limit
        )

    def estimate_limits(self, held_out_results: HeldOutResults, mean_class_size: float) -> Array:
        """Estimate the limits from the distances between the class means.

        Parameters
        ----------
        held_out_results
            Only `class_distances` and `mean_squared_norm` are read.
        mean_class_size
            The mean number of training clips in a class.

        Returns
        -------
        ndarray
            The limits of the score residual and of the squared distance, shape (2,).
        """
        class_count = len(held_out_results.class_distances)
        # The score residual is a sum over classes, so its limit is lower if there are few classes.
        residual_limit = self.residual_limit * (1 - 1 / max(class_count, 2)) ** 3
        limits = np.array([residual_limit, self.distance_limit * held_out_results.mean_squared_norm])
        if class_count == 1:
            return limits
        # `noise_fraction` estimates how much of the distance between class means is noise. For each class, the
        # distance to the nearest other class is divided by the mean distance to all other classes. That ratio is near
        # 1 if the means differ only by noise, because random points in a high-dimensional space are nearly
        # equidistant. `noise_fraction` is the geometric mean of the ratios.
        is_off_diagonal = ~np.eye(class_count, dtype=bool)
        class_distances = held_out_results.class_distances[is_off_diagonal].reshape(class_count, -1) + 1e-9
        distance_ratios = (class_distances.min(axis=1) / class_distances.mean(axis=1)).clip(0.1)
        noise_fraction = np.exp(np.log(distance_ratios).mean())
        return noise_fraction**self.noise_exponent * (1 - self.one_shot_discount / mean_class_size) * limits
