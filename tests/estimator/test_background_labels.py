"""`score` treats the label "(no action)" as the background label, as `fit` and `evaluate` do."""

from dataclasses import replace

import numpy as np
import pytest

from actionlet import Recognizer, evaluate, load_model, make_splits, save_model


@pytest.mark.parametrize("background", ["bow", None])
def test_score_with_no_action_label_matches_evaluate(synthetic_dataset, background, tmp_path):
    is_relabeled = (synthetic_dataset.labels == "bow") & (np.arange(len(synthetic_dataset)) % 2 == 0)
    dataset = replace(
        synthetic_dataset, labels=np.where(is_relabeled, "(no action)", synthetic_dataset.labels)
    )
    splits = make_splits(dataset, train_subjects=[1, 2, 3])
    test_set = dataset.take(splits.test_masks[0])
    assert "(no action)" in test_set.labels
    evaluation = evaluate(Recognizer(background=background), dataset, splits)
    save_model(evaluation.model, tmp_path / "moves.actionlet")
    for model in (evaluation.model, load_model(tmp_path / "moves.actionlet")):
        assert model.score(test_set.clips, test_set.labels) == pytest.approx(evaluation.accuracy)
