"""Explanations of a model's predictions, for one clip or for each class."""
