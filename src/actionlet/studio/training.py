"""Training and cross-validation of the studio's model on the annotations of a workspace."""

import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core.errors import InputError
from actionlet.core.progress import use_progress_listener
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.entries import DatasetIndex, UnreadableClipsError, read_entries
from actionlet.evaluation.cross_validation import evaluate
from actionlet.evaluation.results import Evaluation
from actionlet.methods.recognizer.estimator import Recognizer
from actionlet.spotting.events import Event
from actionlet.spotting.offline import spot
from actionlet.studio.workspace import Workspace

# The minimum probability of a proposed event. It is low because rejecting a false proposal takes one click, whereas
# a missed event must be found and annotated manually.
PROPOSAL_THRESHOLD = 0.25


class TrainingSession:
    """Holds the latest model of a workspace, and detects when the annotations have changed since its training.

    Parameters
    ----------
    workspace
        The recordings and annotations to train on.

    Attributes
    ----------
    model
        The latest model, or None before the first training.
    progress
        The running task's name, completed step count and total step count, or None if no task is running.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.model: Recognizer | None = None
        self.progress: tuple[str, int, int] | None = None
        self._summary: dict[str, Any] = {}
        # The repr of the annotations (from `Workspace.list_labeled_entries`) that `model` was trained on. `_is_stale`
        # compares this string with the repr of the current annotations.
        self._entries_fingerprint = ""
        self._task_lock = threading.Lock()

    def get_state(self) -> dict[str, Any] | None:
        """Return the model's `clipCount`, `notes`, `scores` and `isStale` for the page, or None if there is no model.

        `isStale` is True if the annotations have changed since training.
        """
        return self._summary | {"isStale": self._is_stale()} if self.model else None

    def train_model(self) -> None:
        """Train and cross-validate a model on the current annotations.

        A clip that is unreadable or outside the workspace is skipped, and is reported in the notes of `get_state`.
        """
        workspace = self.workspace
        entries = workspace.list_labeled_entries()
        if not entries:
            raise InputError("There are no annotations to train on. Annotate a few segments of each class.")
        contained_entries = []
        skip_notes = []
        for entry in entries:
            if workspace.contains_path(entry.path) and workspace.contains_path(
                entry.depth_path or entry.path
            ):
                contained_entries.append(entry)
            else:
                skip_notes.append(f"Skipped {entry.path.name}, which is outside this directory.")
        if not contained_entries:
            raise InputError(skip_notes[0])
        dataset_index = DatasetIndex(workspace.directory.name, contained_entries)
        with self._task_lock, use_progress_listener(self._record_progress):
            try:
                dataset = read_entries(dataset_index, workspace.options, skip_bad=True)
            except UnreadableClipsError as error:
                raise InputError(error.summary) from None
            model = Recognizer().fit(dataset.clips, dataset.labels, dataset.subjects).fit_spotter()
            notes = [workspace.format_message(note) for note in dict.fromkeys([*skip_notes, *dataset.notes])]
            self._summary = {
                "clipCount": len(dataset),
                "notes": notes,
                "scores": self._compute_scores(dataset),
            }
            self.model = model
            self._entries_fingerprint = repr(entries)

    def ensure_current_model(self) -> Recognizer:
        """Return `model`, after training it if it is None or if the annotations have changed since its training."""
        if self.model is None or self._is_stale():
            self.train_model()
        assert self.model is not None
        return self.model

    def propose_events(self, relative_path: str) -> list[Event]:
        """Detect events in a recording with the latest model, even if the annotations have changed since training.

        Parameters
        ----------
        relative_path
            The recording's path within the workspace.

        Returns
        -------
        list of Event
            The events whose probability reaches `PROPOSAL_THRESHOLD`.
        """
        if self.model is None:
            raise InputError("Train a model first.")
        with self._task_lock, use_progress_listener(self._record_progress):
            return spot(self.model, self.workspace.load_recording(relative_path), PROPOSAL_THRESHOLD)

    def _is_stale(self) -> bool:
        """Return whether the annotations have changed since `model` was trained."""
        return repr(self.workspace.list_labeled_entries()) != self._entries_fingerprint

    def _compute_scores(self, dataset: Dataset) -> dict[str, Any] | None:
        """Cross-validate on `dataset`. Return None if it has a single class, or only one clip per class.

        The folds hold out subjects if there are several subjects and every clip has a subject. Otherwise the folds
        hold out clips.
        """
        subjects = set() if dataset.subjects is None else set(dataset.subjects.tolist())
        is_cross_subject = len(subjects) > 1 and "" not in subjects
        _, class_sizes = np.unique(dataset.labels, return_counts=True)
        if len(class_sizes) < 2 or class_sizes.max() < 2:
            return None
        evaluated_dataset = (
            dataset if is_cross_subject else Dataset(dataset.name, dataset.clips, dataset.labels)
        )
        evaluation = evaluate(Recognizer(), evaluated_dataset, "k-fold")
        return {
            "accuracy": evaluation.accuracy,
            "isCrossSubject": is_cross_subject,
            "classScores": [
                {"label": score.label, "recall": score.recall, "support": score.clips}
                for score in evaluation.by_class
            ],
            "confusions": self._list_confusions(evaluation),
        }

    def _list_confusions(self, evaluation: Evaluation) -> list[dict[str, Any]]:
        """List each confused pair of classes, with the recording and time span of its misclassified clips."""
        segments_by_confusion = defaultdict(list)
        is_misclassified = ~evaluation.correct
        for clip_index, predicted_label in zip(
            evaluation.rows[is_misclassified], evaluation.predicted[is_misclassified].tolist(), strict=True
        ):
            clip = evaluation.data.clips[clip_index]
            true_label = evaluation.data.labels[clip_index].item()
            recording, start, end = clip.origin or (clip, clip.times[0], clip.times[-1])
            relative_path = self.workspace.manifest_editor.format_relative_path(Path(recording.name))
            segments_by_confusion[true_label, predicted_label].append(
                {"path": relative_path, "start": float(start), "end": float(end)}
            )
        return [
            {
                "trueLabel": true_label,
                "predictedLabel": predicted_label,
                "segments": segments_by_confusion[true_label, predicted_label],
            }
            for true_label, predicted_label, _ in evaluation.confusions
        ]

    def _record_progress(self, task_name: str, completed_count: int, total_count: int) -> None:
        """Store a progress update in `progress`, which the page polls."""
        self.progress = (task_name, completed_count, total_count) if completed_count < total_count else None
