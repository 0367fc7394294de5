"""Semantic attributes of actions: attribute tables, attribute detectors and zero-shot classification."""
