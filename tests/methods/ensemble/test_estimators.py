"""Tests of `ActionletEnsemble` and `FourierSVM`."""

import pytest

from actionlet import ActionletEnsemble, FourierSVM, InputError, evaluate, make_splits
from actionlet.datasets.synthetic import OBJECT_ACTIONS, TIME_REVERSED_PAIRS, make_dataset


@pytest.mark.parametrize("estimator_class", [ActionletEnsemble, FourierSVM])
def test_estimator_distinguishes_objects_in_hand_only_with_depth(estimator_class):
    dataset = make_dataset(OBJECT_ACTIONS, subjects=8, takes=3, depth=True, fps=10)
    assert evaluate(estimator_class("skeleton"), dataset, "k-fold").accuracy < 0.5
    assert evaluate(estimator_class("skeleton,depth"), dataset, "k-fold").accuracy > 0.9


@pytest.mark.parametrize("action_pair", TIME_REVERSED_PAIRS)
def test_ensemble_distinguishes_time_reversed_actions(action_pair):
    assert evaluate(ActionletEnsemble(), make_dataset(action_pair)).accuracy == 1


def test_ensemble_actionlets_have_joint_names_and_sparse_sorted_weights(synthetic_dataset):
    model = ActionletEnsemble(max_weight=1).fit(
        synthetic_dataset.clips, synthetic_dataset.labels, synthetic_dataset.subjects
    )
    actionlet_weights = [actionlet.weight for actionlet in model.actionlets_]
    assert sum(actionlet_weights) == pytest.approx(1)
    assert actionlet_weights == sorted(actionlet_weights, reverse=True)
    assert len(actionlet_weights) < 25
    joint_names = {joint_name for actionlet in model.actionlets_ for joint_name in actionlet.joints}
    assert joint_names <= set(synthetic_dataset.clips[0].skeleton.joints)


def test_ensemble_fit_rejects_single_class(synthetic_dataset):
    with pytest.raises(InputError, match="all clips have the label 'wave'"):
        ActionletEnsemble().fit(synthetic_dataset.clips[:4], synthetic_dataset.labels[:4])


def test_ensemble_reaches_published_accuracy_on_msr_action3d(load_public_data):
    assert (
        evaluate(ActionletEnsemble("skeleton"), load_public_data("msr-action3d"), "odd-even").accuracy
        >= 0.882
    )


def test_ensemble_is_at_least_as_accurate_as_baseline_on_msr_action3d(load_public_data):
    dataset = load_public_data("msr-action3d")
    splits = make_splits(dataset, "all-halves", splits=25)
    ensemble_accuracy = evaluate(ActionletEnsemble("skeleton"), dataset, splits).accuracy
    baseline_accuracy = evaluate(FourierSVM("skeleton"), dataset, splits).accuracy
    assert ensemble_accuracy >= 0.85
    assert ensemble_accuracy >= baseline_accuracy
