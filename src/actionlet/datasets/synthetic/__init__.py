"""Generation of synthetic skeleton and depth clips, for the demo, the tests and the benchmarks."""

from actionlet.datasets.synthetic.actions import ACTIONS, OBJECT_ACTIONS, TIME_REVERSED_PAIRS
from actionlet.datasets.synthetic.generator import make_dataset, write_dataset

__all__ = ["ACTIONS", "OBJECT_ACTIONS", "TIME_REVERSED_PAIRS", "make_dataset", "write_dataset"]
