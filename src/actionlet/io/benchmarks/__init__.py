"""Readers for the file formats of the public benchmark data sets."""
