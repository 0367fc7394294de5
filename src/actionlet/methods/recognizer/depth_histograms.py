"""The default recogniser's depth preprocessing, which reduces a depth video to edge histograms."""

from collections.abc import Sequence

import numpy as np
from msgspec import field

from actionlet.core import Array, DepthVideo, Record
from actionlet.features.depth_cache import load_or_compute_depth_features
from actionlet.features.depth_projection import compute_edge_histograms, render_person_views
from actionlet.features.depth_segmentation import DepthSegmentationSettings, segment_person
from actionlet.pipeline.preprocessing import Samples


class EdgeHistogramExtractor(Record, frozen=True, tag="edge-histograms"):
    """An extractor of histograms of moving and static edges in the front, side and top views of the person.

    Attributes
    ----------
    segmentation
        The settings for separating the person from the background.
    view_size_pixels
        The width and height of each rendered view.
    step_count
        The number of time steps, each of which has a histogram of moving edges.
    motion_fraction
        The spacing of the time steps. At 0 each step has an equal duration, and at 1 an equal amount of image change.
        Other values blend the two spacings.
    min_change
        The noise threshold on a pixel's change between frames. Pixel values range from 0 to 1.
    """

    segmentation: DepthSegmentationSettings = field(default=DepthSegmentationSettings(), name="person")
    view_size_pixels: int = field(default=48, name="size")
    step_count: int = field(default=20, name="steps")
    motion_fraction: float = field(default=0.8, name="motion_share")
    min_change: float = 0.02

    def extract_features(self, videos: Sequence[DepthVideo], samples: Samples) -> Array:
        """Return the descriptors of `videos`, shape (n_clips, n_bins), using the disk cache."""
        return load_or_compute_depth_features(self.compute_descriptor, repr(self), videos, samples.tracks)

    def compute_descriptor(self, video: DepthVideo) -> Array:
        """Compute the edge histograms of one video.

        Parameters
        ----------
        video
            The depth video of one clip.

        Returns
        -------
        ndarray
            The square roots of the motion histograms, followed by those of the static histogram. Shape (n_bins,),
            float16.
        """
        views = render_person_views(segment_person(video, self.segmentation), self.view_size_pixels)
        histograms = compute_edge_histograms(views, self.step_count, self.motion_fraction, self.min_change)
        return np.sqrt(np.concatenate([histogram.ravel() for histogram in histograms])).astype(np.float16)
