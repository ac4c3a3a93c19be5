"""The independent components of images.

`analyze` is the main job, `ICA` the solver for any matrix, and `compress` the codec.
"""

import lazy_loader

__version__ = "0.1.0"

# `__init__.pyi` lists the public names. Each loads on first use, so that `patchica --help` doesn't
# wait for scikit-learn or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
