"""Readers and writers for delimited text files and spreadsheet workbooks."""
