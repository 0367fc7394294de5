"""Tests of held-out folds that are grouped by subject."""

import numpy as np

from actionlet.pipeline.folds import make_held_out_folds


def test_make_held_out_folds_assigns_each_subject_to_one_fold():
    class_indices = np.arange(40) % 4
    subjects = np.arange(40) // 8
    fold_count = 3
    seed = 0
    folds, is_split_by_subject = make_held_out_folds(class_indices, subjects, fold_count, seed)
    assert is_split_by_subject
    assert sorted(np.concatenate(folds)) == list(range(40))
    assert sum(len(set(subjects[fold])) for fold in folds) == len(set(subjects))
