"""Tests of pairwise coupling against libsvm."""

import numpy as np
import pytest
from sklearn.svm import SVC

from actionlet.methods.ensemble.coupling import compute_coupled_probabilities, fit_pairwise_svms, fit_sigmoids


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_compute_coupled_probabilities_matches_libsvm(make_blobs, class_count):
    points, labels = make_blobs(1, point_count=150, class_count=class_count)
    kernel = points @ points.T
    svm = SVC(kernel="precomputed", probability=True, random_state=0, decision_function_shape="ovo")
    expected_probabilities = svm.fit(kernel, labels).predict_proba(kernel)
    coefficients, intercepts = fit_pairwise_svms(kernel, labels, class_count, cost=1.0)
    decision_values = kernel @ coefficients + intercepts

    # `svm._probA` and `svm._probB` are libsvm's sigmoid slopes and intercepts, which have the opposite sign to the
    # results of `fit_sigmoids`.
    probabilities = compute_coupled_probabilities(decision_values, -svm._probA, -svm._probB, class_count)
    np.testing.assert_allclose(probabilities, expected_probabilities, atol=0.02)

    # libsvm fits its sigmoids on random folds, so those of `fit_sigmoids` agree only approximately.
    slopes, sigmoid_intercepts = fit_sigmoids(decision_values, labels, class_count)
    probabilities = compute_coupled_probabilities(decision_values, slopes, sigmoid_intercepts, class_count)
    assert np.abs(probabilities - expected_probabilities).mean() < 0.04
