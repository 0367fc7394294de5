import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import MultiTaskLasso
from sklearn.model_selection import GridSearchCV

from actionlet import AttributeLearner, InputError
from actionlet.attributes import graph_lasso


def make_problem(seed, clip_count=20, feature_count=30, attribute_count=5):
    """Return features X, targets Y of -1 and 1 that depend on four features, and a random adjacency matrix."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(clip_count, feature_count)) * rng.uniform(0.2, 3)
    true_weights = rng.normal(size=(4, attribute_count))
    Y = np.sign(X[:, :4] @ true_weights + rng.normal(size=(clip_count, attribute_count)))
    upper_triangle = np.triu(rng.random((attribute_count, attribute_count)) < 0.4, 1) * rng.uniform(0.5, 2)
    return X, Y, upper_triangle + upper_triangle.T


def minimize_with_cvxpy(X, Y, build_penalty):
    """Return the minimum of the squared error plus the expression `build_penalty(weights)`."""
    weights = cp.Variable((X.shape[1], Y.shape[1]))
    objective = cp.sum_squares(X @ weights - Y) + build_penalty(weights)
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)


def sum_row_norms(weights):
    return cp.sum(cp.norm(weights, axis=1))


@pytest.mark.parametrize("seed", range(12))
def test_fit_with_graph_regularizer_matches_cvxpy_objective(seed):
    clip_count, feature_count = [(20, 30), (200, 8), (15, 15)][seed % 3]
    lam, beta = [(1, 1), (10, 0.1), (0.1, 5), (0, 1)][seed % 4]
    X, Y, adjacency_matrix = make_problem(seed, clip_count, feature_count)
    edges = list(zip(*np.nonzero(np.triu(adjacency_matrix)), strict=True))

    def build_penalty(weights):
        graph_term = sum(
            adjacency_matrix[source, target] * cp.sum_squares(weights[:, source] - weights[:, target])
            for source, target in edges
        )
        return lam * sum_row_norms(weights) + beta * graph_term

    expected_objective = minimize_with_cvxpy(X, Y, build_penalty)
    learner = AttributeLearner(lam=lam, beta=beta, graph=adjacency_matrix).fit(X, Y)
    assert learner.objective_ == pytest.approx(expected_objective, rel=1e-6)
    assert learner.objective_ - learner.gap_ <= expected_objective * (1 + 1e-7)


@pytest.mark.parametrize(
    ("regularizer", "build_penalty"),
    [
        ("none", lambda weights: 0),
        ("lasso", lambda weights: cp.sum(cp.abs(weights))),
        ("all-sharing", sum_row_norms),
        (
            "group-lasso",
            lambda weights: sum(sum_row_norms(weights[:, group]) for group in ([0, 3], [1, 2], [4])),
        ),
    ],
)
def test_fit_with_baseline_regularizer_matches_cvxpy_objective(regularizer, build_penalty):
    X, Y, adjacency_matrix = make_problem(0, clip_count=40)
    learner = AttributeLearner(regularizer, graph=adjacency_matrix, groups=[0, 1, 1, 0, 7]).fit(X, Y)
    assert learner.objective_ == pytest.approx(minimize_with_cvxpy(X, Y, build_penalty), rel=1e-6)


@pytest.mark.parametrize("active_set_fraction", [0.85, 2], ids=["default", "incomplete initial active set"])
def test_fit_with_active_set_matches_cvxpy_objective(active_set_fraction, monkeypatch):
    X, Y, adjacency_matrix = make_problem(2, feature_count=400)
    feature_counts = []
    solve_admm = graph_lasso._solve_admm

    def record_feature_count(X, *args):
        feature_counts.append(X.shape[1])
        return solve_admm(X, *args)

    monkeypatch.setattr(graph_lasso, "_ACTIVE_SET_FRACTION", active_set_fraction)
    monkeypatch.setattr(graph_lasso, "_solve_admm", record_feature_count)
    laplacian_factor = np.linalg.cholesky(np.diag(adjacency_matrix.sum(axis=1) + 1e-12) - adjacency_matrix)
    expected_objective = minimize_with_cvxpy(
        X, Y, lambda weights: 10 * sum_row_norms(weights) + cp.sum_squares(weights @ laplacian_factor)
    )
    learner = AttributeLearner(lam=10, graph=adjacency_matrix).fit(X, Y)
    assert learner.objective_ == pytest.approx(expected_objective, rel=1e-6)
    assert min(feature_counts) < 400 / 3


def test_fit_without_graph_matches_weights_and_zero_rows_of_multitask_lasso():
    X, Y, _ = make_problem(1)
    weights = AttributeLearner(lam=20, tol=1e-9).fit(X, Y).weights_
    reference_model = MultiTaskLasso(20 / (2 * len(X)), fit_intercept=False, tol=1e-12, max_iter=10**5)
    expected_weights = reference_model.fit(X, Y).coef_.T
    np.testing.assert_allclose(weights, expected_weights, atol=1e-6)
    is_nonzero_row = weights.any(axis=1)
    np.testing.assert_array_equal(is_nonzero_row, expected_weights.any(axis=1))
    assert not is_nonzero_row.all()


def test_fit_with_paper_solver_approximates_objective_of_fast_solver():
    X, Y, adjacency_matrix = make_problem(2)
    fast_learner = AttributeLearner(graph=adjacency_matrix, solver="fast").fit(X, Y)
    paper_learner = AttributeLearner(graph=adjacency_matrix, solver="paper").fit(X, Y)
    assert paper_learner.objective_ == pytest.approx(fast_learner.objective_, rel=1e-2)


def test_fit_converges_on_many_clips_with_duplicate_and_zero_features():
    X, Y, adjacency_matrix = make_problem(3, clip_count=100_000, feature_count=12)
    rank_deficient_features = np.c_[X, X[:, 0], np.zeros(len(X))]
    assert AttributeLearner(graph=adjacency_matrix).fit(rank_deficient_features, Y).gap_ < 100


def test_fit_on_all_zero_features_gives_zero_weights():
    X, Y, _ = make_problem(3, clip_count=9, feature_count=12)
    assert not AttributeLearner().fit(np.zeros_like(X), Y).weights_.any()


def test_attribute_learner_supports_clone_and_grid_search():
    X, Y, adjacency_matrix = make_problem(4, clip_count=90)
    grid_search = GridSearchCV(clone(AttributeLearner(graph=adjacency_matrix)), {"lam": [10, 1e6]}, cv=3).fit(
        X, Y > 0
    )
    assert grid_search.best_params_ == {"lam": 10}
    assert grid_search.best_score_ > 0.8


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"graph": np.eye(3)}, r"graph must have shape \(5, 5\).*got \(3, 3\)"),
        ({"graph": np.tri(5)}, "graph must be symmetric"),
        ({"graph": -np.ones((5, 5))}, "graph must have no negative entry, got -1"),
        ({"regularizer": "ridge"}, "regularizer must be one of .* got 'ridge'"),
        ({"lam": -1}, "lam must be at least 0, got -1"),
        ({"beta": -2}, "beta must be at least 0, got -2"),
        ({"max_iter": 0}, "max_iter must be at least 1, got 0"),
        ({"solver": "newton"}, "solver must be .* got 'newton'"),
        ({"solver": "paper", "regularizer": "lasso"}, "does not support regularizer='lasso'"),
        ({"regularizer": "group-lasso"}, "needs groups"),
        ({"regularizer": "group-lasso", "groups": [0, 1]}, "5 attributes, got 2"),
    ],
)
def test_fit_rejects_invalid_parameter(parameters, expected_message):
    X, Y, _ = make_problem(4)
    with pytest.raises(InputError, match=expected_message):
        AttributeLearner(**parameters).fit(X, Y)
