"""The result of `explain`, and its summary as a sentence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Clip
from actionlet.estimator.prediction import Prediction
from actionlet.explanation.body_parts import (
    DEPTH_PART_NAME,
    format_body_parts,
    get_body_part,
    select_dominant_parts,
)

# `Explanation.sentence` names the depth video before the body parts if `Explanation.depth_share` exceeds this fraction.
# The value is above 0.5 because the share is about 0.5 when skeleton and depth support the prediction equally.
MIN_DEPTH_FRACTION = 0.7


class Moment(NamedTuple):
    """A time window of the explained clip.

    Attributes
    ----------
    start, end
        The window's bounds, in seconds.
    weight
        The decrease in the log odds of the predicted class against all other classes, when the motion in the window
        is replaced with a constant pose.
    """

    start: float
    end: float
    weight: float


class Example(NamedTuple):
    """A training example that is near the explained clip.

    Attributes
    ----------
    name
        The training clip's name.
    label
        Its class.
    distance
        Its squared distance from the explained clip, in the model's feature space.
    """

    name: str
    label: Any
    distance: float


@dataclass(frozen=True)
class Explanation:
    """The evidence for one prediction, as returned by `explain`.

    The weight of a joint, body part or time window is the decrease in the log odds of the predicted class against all
    other classes, log(p / (1 - p)), when its motion is replaced with a constant pose. The weights are therefore in the
    order of the probability that is lost, and remain distinct where that probability rounds to 1. For a model of one
    class, a weight is the increase in the logarithm of the novelty.

    Attributes
    ----------
    prediction
        The model's prediction for the clip.
    runner_up
        The second most probable label, or None if the model has one class.
    runner_up_probability
        The probability of `runner_up`.
    actionlets
        The joint names of each actionlet (a set of joints whose features the model scores together), and the
        actionlet's contribution to the log odds, in descending order of contribution. The other classes count in
        proportion to their probabilities.
    joints
        The weight of each joint, in descending order.
    moments
        The time windows and their weights, in chronological order.
    nearest
        The nearest training examples, by ascending distance.
    attributes
        The detected attributes and their scores. Empty for a model without attributes.
    parts
        The weight of each body part, in descending order.
    moment_shares
        For each of `moments`, its fraction of the total positive weight, after scaling down the weights of windows
        whose pose is near the clip's first or last pose.
    is_too_long
        Whether the clip is too long to be one action. If so, `prediction.known` is False.
    nearest_clips
        The skeleton clip of each of `nearest`, interpolated from the resampled frames that the model stores.
    part_motion_ratios
        For each body part that moves, its motion relative to that of the same person's most mobile part. Motion is the
        variance over time of a joint's position, averaged over the part's joints.
    is_motionless
        Whether the clip has one frame or a constant pose. If so, the weights are meaningless.
    mirrored_label
        The class that training shows on one side only, if the clip is unknown as its mirror image. Otherwise None.
    """

    prediction: Prediction
    runner_up: Any
    runner_up_probability: float
    actionlets: list[tuple[tuple[str, ...], float]]
    joints: dict[str, float]
    moments: list[Moment]
    nearest: list[Example]
    attributes: dict[str, float]
    parts: dict[str, float]
    moment_shares: list[float]
    is_too_long: bool
    nearest_clips: list[Clip]
    part_motion_ratios: dict[str, float]
    is_motionless: bool = False
    mirrored_label: Any = None

    @property
    def depth_share(self) -> float:
        """The depth features' fraction of the total contribution in `actionlets`, or 0 if the total is not positive."""
        total_margin = sum(weight for _, weight in self.actionlets)
        depth_margin = sum(
            weight
            for joint_names, weight in self.actionlets
            if get_body_part(joint_names[0]) == DEPTH_PART_NAME
        )
        return depth_margin / total_margin if total_margin > 0 else 0

    @property
    def key_span(self) -> tuple[float, float]:
        """The start and end, in seconds, of the consecutive time windows that have the most evidence.

        The span consists of the window with the largest `moment_shares` value, and of the adjacent windows whose
        values exceed half of that maximum.
        """
        evidence_fractions = self.moment_shares
        threshold = max(evidence_fractions) / 2
        first_index = last_index = int(np.argmax(evidence_fractions))
        while first_index > 0 and evidence_fractions[first_index - 1] > threshold:
            first_index -= 1
        while last_index + 1 < len(evidence_fractions) and evidence_fractions[last_index + 1] > threshold:
            last_index += 1
        return self.moments[first_index].start, self.moments[last_index].end

    @property
    def sentence(self) -> str:
        """A summary, such as "Kick, mainly because of the right leg between 0.6 and 0.9 s.".

        Body parts are ranked by their weight times `part_motion_ratios`. A model can react to freezing a part
        that hardly moves, because that removes its tracking noise, but such a part does not show the action.
        """
        label = str(self.prediction.label)
        if self.is_too_long:
            return (
                "This recording is far longer than any training clip. Explain a segment that contains one action, "
                "or use spotting to detect each action."
            )
        if self.prediction.known:
            return f"{label[:1].upper()}{label[1:]}, {self._format_evidence()}."
        if self.prediction.novelty <= 1:
            return f"No action: predicted as the background class, {label}."
        summary = f"Unknown action: the nearest class is {label}, {self._format_evidence()}."
        if self.mirrored_label is None:
            return summary
        return (
            f"{summary} It looks like the mirror image of {self.mirrored_label}, which training shows on one side "
            "only. To accept both sides, train with sides_matter=False (--ignore-sides)."
        )

    def _format_evidence(self) -> str:
        """Return the clause of `sentence` that names the body parts and the time span."""
        if self.is_motionless:
            return "because of the pose alone, as the clip has no motion"
        evidence_by_part = {
            body_part: self.parts[body_part] * motion_ratio
            for body_part, motion_ratio in self.part_motion_ratios.items()
        }
        supporting_parts = select_dominant_parts(evidence_by_part)
        if self.depth_share > MIN_DEPTH_FRACTION:
            supporting_parts.insert(0, DEPTH_PART_NAME)
        # A part that counts against the class more than any part counts for it is named too. Otherwise, the sentence
        # for a misclassified punch would omit the arm that punches.
        max_evidence = max([0, *evidence_by_part.values()])
        opposing_parts = select_dominant_parts(
            {body_part: -value for body_part, value in evidence_by_part.items() if -value > max_evidence}
        )
        default_evidence = "the rest of the body" if opposing_parts else "the motion"
        evidence = format_body_parts(supporting_parts) or default_evidence
        start, end = self.key_span
        clause = f"mainly because of {evidence} between {start:.1f} and {end:.1f} s"
        return f"{clause}, and despite {format_body_parts(opposing_parts)}" if opposing_parts else clause
