"""Helpers for the tests of the table and array readers."""

import numpy as np
from sample_files import format_csv_rows

from actionlet import load_clip


def write_and_load_table(directory, content, **options):
    """Write `content`, which is CSV text or a list of rows, to clip.csv in `directory`, and load it."""
    path = directory / "clip.csv"
    path.write_text(content if isinstance(content, str) else format_csv_rows(content))
    return load_clip(path, **options)


def assert_clips_match(clip, expected_clip, should_compare_times=True):
    """Assert that two clips have the same joints, in any order, with the same positions.

    If `should_compare_times` is True, the frame times must also match.
    """
    assert set(clip.skeleton.joints) == set(expected_clip.skeleton.joints)
    joint_indices = clip.skeleton.find(expected_clip.skeleton.joints)
    np.testing.assert_allclose(clip.positions[:, joint_indices], expected_clip.positions, atol=1e-5)
    if should_compare_times:
        np.testing.assert_allclose(clip.times, expected_clip.times, atol=1e-6)
