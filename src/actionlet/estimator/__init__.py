"""The scikit-learn base classes of all methods, with input validation, batching and adaptation to missing inputs."""
