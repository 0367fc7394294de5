"""Tests of the conversion of Python argument references to command-line flags."""

import re

import pytest

from actionlet.cli.app import COMMANDS
from actionlet.core.arguments import FLAG_ARGUMENTS, convert_arguments_to_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`up`", "--up"),
        ("`image_size`", "--image-size"),
        ("`skip_bad=True`", "--skip-bad"),
        ('`up="-y"`', "--up -y"),
        ('`use="skeleton,depth"`', "--use skeleton,depth"),
        ('`depth_unit="0.001"`', "--depth-unit 0.001"),
        ('`background="no action"`', '--background "no action"'),
        ('`pattern="{label}_*"`', '--pattern "{label}_*"'),
        ('`topic=""`', '--topic ""'),
        ('Pass `up="-y"` or `up="y"`, and `fps`.', "Pass --up -y or --up y, and --fps."),
    ],
)
def test_convert_arguments_to_flags_rewrites_argument_references(message, expected):
    assert convert_arguments_to_flags(message) == expected


@pytest.mark.parametrize(
    "message",
    ["`wave`", "`upper`", "`sit up`", "`up down`", '`label="wave"`', "`skip_bad=False`", 'up="-y"', "`up"],
)
def test_convert_arguments_to_flags_leaves_other_text_unchanged(message):
    assert convert_arguments_to_flags(message) == message


def test_flag_arguments_are_all_listed_in_command_help(run_cli, monkeypatch):
    # A narrow terminal would wrap long flags across lines.
    monkeypatch.setenv("COLUMNS", "200")
    help_text = "".join(run_cli(command.replace("_", "-"), "--help").out for command in COMMANDS)
    listed_flags = set(re.findall(r"--[a-z][a-z-]*", help_text))
    expected_flags = {convert_arguments_to_flags(f"`{name}`") for name in FLAG_ARGUMENTS}
    assert expected_flags - listed_flags == set()
