"""Compare the attribute solver with Algorithm 1 of the DAAL paper and three multi-task lasso libraries.

Usage: python benchmarks/attribute_solvers.py MODEL

Create MODEL with `actionlet train MSR-Action3D --method daal --preset paper --subjects 1,3,5,7,9`. The solvers' input
is the matrix of that model's network activations, with one row per training clip. Each library is timed at the largest
tolerance, in powers of ten, at which the library's objective exceeds the objective of actionlet's solver by at most
0.01%.
"""

import sys
import time
from functools import partial

import numpy as np
import skglm
from celer.homotopy import mtl_path
from public_sets import load_public_dataset, print_results_table, split_odd_even, time_call
from sklearn import linear_model

from actionlet import AttributeLearner, load_model
from actionlet.attributes.graph_lasso import compute_objective

# A library's solver counts as converged when its objective value, divided by the objective value of actionlet's solver,
# is at most this ratio.
MAX_OBJECTIVE_RATIO = 1.0001
# `time_library_solver` stops reducing the tolerance once a single run takes longer than this many seconds.
MAX_SOLVE_SECONDS = 30


def solve_with_estimator(estimator_class, X, Y, tolerance):
    """Fit a `MultiTaskLasso` class, and return its weights, shape (n_attributes, n_features)."""
    estimator = estimator_class(1 / (2 * len(X)), tol=tolerance, fit_intercept=False, max_iter=20_000)
    return estimator.fit(X, Y).coef_


def solve_with_celer(X, Y, tolerance):
    """Return the weights from celer's path function, because celer's estimator class fails on scikit-learn 1.7+."""
    return mtl_path(X, Y, alphas=[1 / (2 * len(X))], tol=tolerance)[1][..., 0]


LIBRARY_SOLVERS = {
    "scikit-learn": partial(solve_with_estimator, linear_model.MultiTaskLasso),
    "celer": solve_with_celer,
    "skglm": partial(solve_with_estimator, skglm.MultiTaskLasso),
}


def time_library_solver(solver, X, Y, reference_objective):
    """Rerun `solver` at decreasing tolerances, and return the seconds and objective value of the last run.

    The loop stops when the objective value is at most `MAX_OBJECTIVE_RATIO * reference_objective`, when a run exceeds
    `MAX_SOLVE_SECONDS`, or after the tolerance 1e-8.
    """
    # A warm-up run on a small problem excludes JIT compilation from the timing.
    solver(X[:20, :20], Y[:20], 0.01)
    attribute_count = Y.shape[1]
    graph_penalty = np.zeros((attribute_count, attribute_count))
    for tolerance in 10.0 ** -np.arange(2, 9):
        start_time = time.perf_counter()
        attribute_weights = solver(X, Y, tolerance)
        elapsed_seconds = time.perf_counter() - start_time
        objective = compute_objective(X, Y, attribute_weights.T, 1, graph_penalty)
        if objective <= MAX_OBJECTIVE_RATIO * reference_objective or elapsed_seconds > MAX_SOLVE_SECONDS:
            break
    return elapsed_seconds, objective


def compare_solvers(X, Y, graph, beta):
    """Print each solver's time and objective value for a multi-task lasso regression of `Y` on `X`.

    `beta` multiplies the graph penalty: the term that makes the coefficients of two attributes (columns of `Y`) similar
    if `graph` links them.
    """
    fast_learner = AttributeLearner(beta=beta, graph=graph, solver="fast")
    paper_learner = AttributeLearner(beta=beta, graph=graph, solver="paper")
    fast_seconds = min(time_call(fast_learner.fit, X, Y) for _ in range(3))
    paper_seconds = time_call(paper_learner.fit, X, Y)
    solver_results = [
        ("actionlet", fast_seconds, fast_learner.objective_),
        ("Algorithm 1", paper_seconds, paper_learner.objective_),
    ]
    # The objective of `LIBRARY_SOLVERS` lacks the graph penalty, the term that `beta` multiplies. They therefore solve
    # the same problem as `AttributeLearner` only when `beta` is 0.
    if beta == 0:
        for library_name, solver in LIBRARY_SOLVERS.items():
            solver_results.append((library_name, *time_library_solver(solver, X, Y, fast_learner.objective_)))
    rows = [
        (solver_name, f"{seconds:.2f}", f"{seconds / fast_seconds:.1f}", f"{objective:.5f}")
        for solver_name, seconds, objective in solver_results
    ]
    print_results_table(
        f"{X.shape[0]} x {X.shape[1]}, lambda 1, beta {beta}",
        ("solver", "seconds", "relative time", "objective"),
        rows,
    )


def main():
    """Compare the solvers on the model's training activations, with and without the graph penalty."""
    model = load_model(sys.argv[1])
    train_set, _ = split_odd_even(load_public_dataset("msr-action3d"))
    X = model.transform(train_set.clips).astype(float) - model.descriptions_.detector.feature_means
    Y = 2.0 * model.table_.for_classes(train_set.labels).marks - 1
    for beta in (1, 0):
        compare_solvers(X, Y, model.table_.graph, beta)


if __name__ == "__main__":
    main()
