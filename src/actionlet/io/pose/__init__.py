"""Readers for the output of pose estimators and body trackers."""
