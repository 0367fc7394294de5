"""Parsing of manifests: tables that list the path, label and metadata of each clip of a data set."""
