import numpy as np

from actionlet.report import figures


def test_confusion_matrix_normalizes_rows(mislabeled_evaluation):
    image = figures.confusion_matrix(mislabeled_evaluation).axes[0].images[0]
    np.testing.assert_allclose(image.get_array()[0], [6 / 7, 1 / 7, 0])


def test_score_bars_by_subject_shows_accuracy(mislabeled_evaluation):
    bars = figures.score_bars(mislabeled_evaluation, "subject").axes[0].patches
    assert [bar.get_width() for bar in bars] == [5 / 6, 1, 1]


def test_actionlets_figure_has_one_panel_per_class(mislabeled_evaluation):
    assert len(figures.actionlets(mislabeled_evaluation.model).axes) == 3
