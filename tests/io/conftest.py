import numpy as np
import pytest

from actionlet.datasets.synthetic import make_dataset


@pytest.fixture(scope="session")
def wave_clip():
    """Return a 12-frame, 25 fps clip of a waving person, without missing joints.

    The positions are rounded to four decimal places, so that tests can write them as text without further rounding
    error.
    """
    clip = make_dataset(["wave"], subjects=1, takes=1).clips[0]
    complete_poses = clip.positions[~np.isnan(clip.positions).any(axis=(1, 2))]
    return clip.replace(positions=complete_poses[:48:4].round(4), fps=25)
