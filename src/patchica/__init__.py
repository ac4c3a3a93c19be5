"""The independent components of images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from patchica.codec.encoder.compression import compress
    from patchica.codec.format.contents import pica_info
    from patchica.codec.format.decoder import decompress
    from patchica.codec.format.model import Model, load_model
    from patchica.common.errors import DataWarning, InputError
    from patchica.ica.estimators import ICA, PatchNormalizer
    from patchica.images.reading import read_image
    from patchica.images.sampling import sample_patches
    from patchica.images.sources import sample_photographs
    from patchica.principal.estimator import PrincipalICA
    from patchica.results.basis import Basis, load_basis
    from patchica.studies.analyze import Analysis, analyze
    from patchica.studies.compare import Comparison, compare
    from patchica.studies.learn import learn
    from patchica.studies.rank import Ranks, rank
    from patchica.studies.reproduce import reproduce
    from patchica.studies.train import train
    from patchica.studies.workbench import fit_gabors

__version__ = "0.1.0"

__all__ = [
    "ICA",
    "Analysis",
    "Basis",
    "Comparison",
    "DataWarning",
    "InputError",
    "Model",
    "PatchNormalizer",
    "PrincipalICA",
    "Ranks",
    "analyze",
    "compare",
    "compress",
    "decompress",
    "fit_gabors",
    "learn",
    "load_basis",
    "load_model",
    "pica_info",
    "rank",
    "read_image",
    "reproduce",
    "sample_patches",
    "sample_photographs",
    "train",
]

# Names load on first use, so that `patchica --help` doesn't wait for scikit-learn or Matplotlib.
_HOMES = {
    "Analysis": "studies.analyze",
    "Basis": "results.basis",
    "Comparison": "studies.compare",
    "DataWarning": "common.errors",
    "ICA": "ica.estimators",
    "InputError": "common.errors",
    "Model": "codec.format.model",
    "PatchNormalizer": "ica.estimators",
    "PrincipalICA": "principal.estimator",
    "Ranks": "studies.rank",
    "analyze": "studies.analyze",
    "compare": "studies.compare",
    "compress": "codec.encoder.compression",
    "decompress": "codec.format.decoder",
    "fit_gabors": "studies.workbench",
    "learn": "studies.learn",
    "load_basis": "results.basis",
    "load_model": "codec.format.model",
    "pica_info": "codec.format.contents",
    "rank": "studies.rank",
    "read_image": "images.reading",
    "reproduce": "studies.reproduce",
    "sample_patches": "images.sampling",
    "sample_photographs": "images.sources",
    "train": "studies.train",
}

if not TYPE_CHECKING:  # A type checker would take every misspelt name for valid.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'patchica' has no attribute {name!r}")
        return getattr(import_module(f"patchica.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
