"""Indexing of public benchmark data sets, in the layouts in which they are distributed."""
