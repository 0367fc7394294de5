"""Readers for unlabelled numeric data: NumPy files, MATLAB files and table rows without a header."""
