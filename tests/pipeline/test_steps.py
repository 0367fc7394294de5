"""`Recognizer` and `ActionletEnsemble` can use each other's functions for selecting and weighting sets of joints."""

from functools import partial

import pytest

from actionlet import ActionletEnsemble, Recognizer
from actionlet.methods.ensemble.mining import select_mined_sets
from actionlet.methods.ensemble.mkl import compute_mkl_weights
from actionlet.methods.recognizer.estimator import select_anatomical_sets
from actionlet.pipeline.steps import get_prior_weights

MINING_STEP = partial(select_mined_sets, cost=10, min_confidence=-1, max_ambiguity=-2, per_class=1)
MKL_STEP = partial(compute_mkl_weights, loss="squared", cost=10, max_weight=0.2)


@pytest.mark.parametrize("weighting_step", [get_prior_weights, MKL_STEP], ids=["prior", "mkl"])
@pytest.mark.parametrize("selection_step", [select_anatomical_sets, MINING_STEP], ids=["anatomical", "mined"])
@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble])
def test_fit_with_replaced_steps_classifies_new_subject(
    estimator_class, selection_step, weighting_step, train_test_datasets
):
    class CustomEstimator(estimator_class):
        def get_joint_steps(self):
            default_steps = super().get_joint_steps()
            return default_steps._replace(select_joint_sets=selection_step, compute_weights=weighting_step)

    training_set, test_set = train_test_datasets
    model = CustomEstimator().fit(training_set.clips, training_set.labels, training_set.subjects)
    assert model.score(test_set.clips, test_set.labels) >= 0.9
    assert any(actionlet.classes for actionlet in model.actionlets_) == (selection_step is MINING_STEP)
