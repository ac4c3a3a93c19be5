"""The schema of a ranking's `results.json`."""

from dataclasses import dataclass, field

from patchica.common.records import FLATTENED
from patchica.jobs.contests import Difference
from patchica.jobs.fitting import Convergence
from patchica.jobs.provenance import Provenance
from patchica.jobs.ranking.settings import RankingSettings


@dataclass(frozen=True)
class MeanEntropies:
    """In bits a component."""

    pca: float
    ica: float


@dataclass(frozen=True)
class HeldOutRates:
    held_out: str  # what parts the held-out patches from the others, such as "images"
    training_patches: int
    held_out_patches: int
    rate_against_pca: dict[str, float | None]  # for each transform


@dataclass(frozen=True)
class RankedPatches:
    sampled: int
    flat: int  # always 0, as flat patches stay in; every basis has this key
    used: int


@dataclass(frozen=True)
class RankedBasisSummary:
    """The `meta` of the basis."""

    ica: Convergence
    patches: RankedPatches
    provenance: Provenance[RankingSettings] = field(metadata=FLATTENED)


@dataclass(frozen=True)
class RankingSummary:
    entropy: MeanEntropies
    events: int  # how many sources are two-valued
    rate_distortion: HeldOutRates
    differences: dict[str, Difference]
    basis: RankedBasisSummary = field(metadata=FLATTENED)
