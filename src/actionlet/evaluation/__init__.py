"""Evaluation of estimators on held-out subjects and held-out classes."""
