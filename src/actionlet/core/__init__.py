"""Data types and utilities that every other package uses.

Positions are in metres, in a right-handed frame with y up, with NaN for a missing joint. The exports of
`__init__.pyi` are imported on first access, so that importing `core.errors` does not load NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
