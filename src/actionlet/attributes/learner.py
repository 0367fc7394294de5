"""Learning of all attribute detectors in one optimisation, as in section 4.2 of the DAAL paper (see docs/daal.md)."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from actionlet.attributes.graph_lasso import solve_graph_lasso
from actionlet.attributes.matching import compute_mean_average_precision
from actionlet.attributes.paper_solver import solve_algorithm_one
from actionlet.core import Array
from actionlet.core.errors import InputError

REGULARIZERS = ("none", "lasso", "all-sharing", "group-lasso", "graph")


class AttributeLearner(BaseEstimator):
    """Linear attribute detectors W that minimise |XW - Y|^2 + lam |W|_2,1 + beta tr(W L W') (DAAL, equation 2).

    X holds the features of each clip, and Y is 1 where a clip has an attribute and -1 elsewhere. The sparsity penalty
    |W|_2,1 is the sum of the Euclidean norms of W's rows. L is the Laplacian of `graph`, so the last term, the graph
    penalty, makes the detectors of related attributes similar. docs/daal.md describes the DAAL paper.

    Parameters
    ----------
    regularizer
        "graph", or a baseline: "none", "lasso", "all-sharing" or "group-lasso".
    lam
        Coefficient of the sparsity penalty.
    beta
        Coefficient of the graph penalty.
    graph
        For "graph", the symmetric adjacency matrix whose Laplacian is L, shape (n_attributes, n_attributes).
    groups
        For "group-lasso", the group label of each attribute, shape (n_attributes,).
    solver
        "fast" is ADMM with a duality-gap test, and gives exact zeros. "paper" is the paper's Algorithm 1, which
        does not support "lasso" or "group-lasso".
    tol
        The "fast" solver stops when the duality gap is at most this fraction of the objective.
    max_iter
        Upper limit on the number of iterations.
    random_state
        Seed of the "paper" solver's initial point.

    Attributes
    ----------
    weights_
        W, shape (n_features, n_attributes).
    objective_
        Value of the objective at `weights_`.
    gap_
        Upper bound on how far `objective_` is above the minimum. It is NaN for the "paper" solver.
    n_iter_
        Number of iterations that were run.

    Examples
    --------
    >>> features = np.array([[1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]])
    >>> targets = np.array([[1, 0], [0, 1], [1, 1]])
    >>> learner = AttributeLearner(graph=[[0, 1], [1, 0]]).fit(features, targets)
    >>> learner.predict(features).tolist()
    [[1, -1], [-1, 1], [1, 1]]
    """

    def __init__(
        self,
        regularizer: str = "graph",
        *,
        lam: float = 1.0,
        beta: float = 1.0,
        graph: ArrayLike | None = None,
        groups: Sequence[int] | Array | None = None,
        solver: str = "fast",
        tol: float = 1e-6,
        max_iter: int = 20_000,
        random_state: int = 0,
    ) -> None:
        self.regularizer = regularizer
        self.lam = lam
        self.beta = beta
        self.graph = graph
        self.groups = groups
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the detectors of all attributes jointly.

        Parameters
        ----------
        X
            Features, shape (n_clips, n_features).
        y
            Positive where a clip has an attribute, shape (n_clips, n_attributes). It is converted to -1 and 1.

        Returns
        -------
        AttributeLearner
            This estimator.
        """
        features, attribute_matrix = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True
        )
        targets = np.where(attribute_matrix.reshape(len(features), -1) > 0, 1.0, -1.0)
        self._validate_hyperparameters()
        lam = 0 if self.regularizer == "none" else self.lam
        graph_penalty = self._build_graph_penalty(targets.shape[1])
        group_memberships = self._build_group_memberships(targets.shape[1])
        if self.solver == "fast":
            solution = solve_graph_lasso(
                features, targets, lam, graph_penalty, group_memberships, self.tol, self.max_iter
            )
        elif group_memberships is None:
            solution = solve_algorithm_one(
                features, targets, lam, graph_penalty, max_iterations=self.max_iter, seed=self.random_state
            )
        else:
            raise InputError(
                f"solver='paper' does not support regularizer={self.regularizer!r}. Use solver='fast'."
            )
        self.weights_, self.objective_, self.gap_, self.n_iter_ = solution
        if self.n_iter_ == self.max_iter:
            warnings.warn(
                f"The attribute solver stopped at its iteration limit, max_iter={self.max_iter}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Score each attribute in each clip.

        Parameters
        ----------
        X
            Features, shape (n_clips, n_features).

        Returns
        -------
        ndarray
            Shape (n_clips, n_attributes), near 1 for present and near -1 for absent.
        """
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.weights_

    def predict(self, X: ArrayLike) -> Array:
        """Predict which attributes each clip has.

        Parameters
        ----------
        X
            Features, shape (n_clips, n_features).

        Returns
        -------
        ndarray
            Shape (n_clips, n_attributes), with 1 for present and -1 for absent.
        """
        return np.where(self.decision_function(X) > 0, 1, -1)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Compute the mean average precision of the detectors.

        Parameters
        ----------
        X
            Features, shape (n_clips, n_features).
        y
            Positive where a clip has an attribute, shape (n_clips, n_attributes).

        Returns
        -------
        float
            The mean over the attributes that vary in `y`, or NaN if none does.
        """
        attribute_scores = self.decision_function(X)
        return compute_mean_average_precision(np.reshape(y, attribute_scores.shape) > 0, attribute_scores)

    def _validate_hyperparameters(self) -> None:
        """Raise InputError if a scalar hyperparameter has an invalid value."""
        if self.regularizer not in REGULARIZERS:
            raise InputError(
                f"regularizer must be one of {', '.join(REGULARIZERS)}, got {self.regularizer!r}."
            )
        if self.lam < 0:
            raise InputError(f"lam must be at least 0, got {self.lam}.")
        if self.beta < 0:
            raise InputError(f"beta must be at least 0, got {self.beta}.")
        if self.max_iter < 1:
            raise InputError(f"max_iter must be at least 1, got {self.max_iter}.")
        if self.solver not in ("fast", "paper"):
            raise InputError(f"solver must be 'fast' or 'paper', got {self.solver!r}.")

    def _build_graph_penalty(self, attribute_count: int) -> Array:
        """Return `beta` times the Laplacian of `graph`, or zeros if no graph is used."""
        expected_shape = (attribute_count, attribute_count)
        if self.regularizer != "graph" or self.graph is None:
            return np.zeros(expected_shape)
        adjacency_matrix = np.asarray(self.graph, dtype=np.float64)
        if adjacency_matrix.shape != expected_shape:
            raise InputError(
                f"graph must have shape {expected_shape} for {attribute_count} attributes, "
                f"got {adjacency_matrix.shape}."
            )
        if not np.allclose(adjacency_matrix, adjacency_matrix.T):
            raise InputError("graph must be symmetric, but it differs from its transpose.")
        if (adjacency_matrix < 0).any():
            raise InputError(f"graph must have no negative entry, got {adjacency_matrix.min():g}.")
        return self.beta * (np.diag(adjacency_matrix.sum(axis=1)) - adjacency_matrix)

    def _build_group_memberships(self, attribute_count: int) -> Array | None:
        """Return the indicator matrix of shape (n_attributes, n_groups), or None if all attributes form one group."""
        if self.regularizer == "lasso":
            return np.eye(attribute_count)
        if self.regularizer != "group-lasso":
            return None
        if self.groups is None:
            raise InputError(
                "regularizer='group-lasso' needs groups, with one label per attribute, got None."
            )
        if len(self.groups) != attribute_count:
            raise InputError(
                f"groups must have one label for each of the {attribute_count} attributes, got {len(self.groups)}."
            )
        return (np.asarray(self.groups)[:, None] == np.unique(self.groups)).astype(np.float64)
