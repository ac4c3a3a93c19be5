from .basis import Basis as Basis
from .basis import load_basis as load_basis
from .codec.encoder.compression import compress as compress
from .codec.format.contents import pica_info as pica_info
from .codec.format.decoder import decompress as decompress
from .codec.format.model import Model as Model
from .codec.format.model import load_model as load_model
from .common.errors import DataWarning as DataWarning
from .common.errors import InputError as InputError
from .ica.estimators import ICA as ICA
from .ica.estimators import PatchNormalizer as PatchNormalizer
from .images.reading import read_image as read_image
from .images.sampling import sample_patches as sample_patches
from .images.sources import sample_photographs as sample_photographs
from .jobs.analysis.result import Analysis as Analysis
from .jobs.analysis.run import analyze as analyze
from .jobs.banks.run import fit_gabors as fit_gabors
from .jobs.coding.comparison.result import Comparison as Comparison
from .jobs.coding.comparison.result import ExactComparison as ExactComparison
from .jobs.coding.comparison.run import compare as compare
from .jobs.coding.training import train as train
from .jobs.learning.run import learn as learn
from .jobs.papers.run import reproduce as reproduce
from .jobs.ranking.result import Ranks as Ranks
from .jobs.ranking.run import rank as rank
from .principal.estimator import PrincipalICA as PrincipalICA

__version__: str
