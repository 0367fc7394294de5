"""Learn human actions from skeletons, depth and colour video.

The exports are listed in `__init__.pyi` and imported on first access, so that `import actionlet` and
`actionlet --help` load neither NumPy nor scikit-learn.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
