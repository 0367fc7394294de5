"""The properties of a model's training clips that preprocessing and subsampling discard."""

from collections.abc import Sequence

import numpy as np

from actionlet.core import Clip, Record, Skeleton

# Clips have a common frame rate if the highest is at most this multiple of the lowest. Rates that are estimated from
# timestamps vary by a few percent, whereas 25 and 30 fps differ by 20%.
MAX_FPS_RATIO = 1.1


class ClipSummary(Record, frozen=True):
    """The number of training clips, and the properties that all of them have in common.

    Attributes
    ----------
    clip_count
        The number of clips that the model was fitted on. It may store fewer. None if that number is unknown and may
        exceed the number of stored clips.
    skeleton
        The clips' joints, including those that the model does not use, or None if they differ or are absent.
    fps
        The clips' median frame rate, or None if their frame rates differ.
    """

    clip_count: int | None
    skeleton: Skeleton | None
    fps: float | None


def summarize_clips(clips: Sequence[Clip]) -> ClipSummary:
    """Summarise training clips.

    Parameters
    ----------
    clips
        At least one clip.

    Returns
    -------
    ClipSummary
        Their count, skeleton and frame rate.
    """
    skeleton = clips[0].skeleton
    is_common_skeleton = all(clip.skeleton is skeleton or clip.skeleton == skeleton for clip in clips)
    frame_rates = [clip.fps for clip in clips]
    is_common_fps = max(frame_rates) <= MAX_FPS_RATIO * min(frame_rates)
    return ClipSummary(
        clip_count=len(clips),
        skeleton=skeleton if is_common_skeleton else None,
        fps=float(np.median(frame_rates)) if is_common_fps else None,
    )
