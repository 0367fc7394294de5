import json

import pytest

MALFORMED_LINES = [
    "{oops\n",
    '{"time": "x"}\n',
    "[1]\n",
    '{"time": 0.01, "joints": [[1, 2]]}\n',
    "x" * 3_000_000 + "\n",
]


def transform_lines(lines, transform_frame):
    """Replace the JSON object of each line with `transform_frame(frame_index, frame)`."""
    return [json.dumps(transform_frame(index, json.loads(line))) + "\n" for index, line in enumerate(lines)]


def use_unix_milliseconds(frame_index, frame):
    return {"timestamp": round(1.8e12 + 1000 * frame["time"]), "joints": frame["joints"]}


def omit_some_times(frame_index, frame):
    return {"joints": frame["joints"]} if frame_index % 50 == 49 else frame


def omit_legs_initially(frame_index, frame):
    upper_body_joints = dict(list(frame["joints"].items())[:12])
    return frame | {"joints": upper_body_joints} if frame_index < 20 else frame


def use_frame_index_as_time(frame_index, frame):
    return frame | {"time": frame_index}


def test_feed_in_millimeters_with_y_down_skips_malformed_lines(
    spot_feed, make_feed_lines, recording, expected_labels
):
    lines = make_feed_lines(recording, axis_scales=[-1000, -1000, 1000])
    cli_result = spot_feed([*lines[:5], *MALFORMED_LINES, *lines[5:]])
    assert [event["label"] for event in cli_result.json] == expected_labels
    assert cli_result.err.count("Skipped line") == len(MALFORMED_LINES)


def test_feed_with_left_handed_axes_is_converted_with_warning(
    spot_feed, make_feed_lines, recording, expected_labels
):
    cli_result = spot_feed(make_feed_lines(recording, axis_scales=[1, -1, 1]))
    assert [event["label"] for event in cli_result.json] == expected_labels
    assert "left-handed" in cli_result.err


@pytest.mark.parametrize("transform_frame", [use_unix_milliseconds, omit_some_times, omit_legs_initially])
def test_feed_format_variants_give_every_event(
    spot_feed, make_feed_lines, recording, expected_labels, transform_frame
):
    cli_result = spot_feed(transform_lines(make_feed_lines(recording), transform_frame))
    assert [event["label"] for event in cli_result.json] == expected_labels


def test_feed_with_frame_indices_as_times_emits_warning(spot_feed, make_feed_lines, recording):
    lines = transform_lines(make_feed_lines(recording)[:40], use_frame_index_as_time)
    assert "frame numbers" in spot_feed(lines).err
