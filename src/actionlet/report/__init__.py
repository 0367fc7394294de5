"""Matplotlib figures and HTML pages of results. Each page is a single file that works offline."""
