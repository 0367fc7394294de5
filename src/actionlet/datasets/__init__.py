"""Data sets of labelled clips: loading of users' data and public benchmarks, train/test splits, and synthetic data."""
