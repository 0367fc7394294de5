"""The entry point of `python -m actionlet`."""

from actionlet.cli import run_program

raise SystemExit(run_program())
