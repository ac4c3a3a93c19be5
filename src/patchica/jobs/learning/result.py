"""What learning a basis found."""

from dataclasses import dataclass, field

from patchica.basis import Basis
from patchica.blocks.base import Blocks
from patchica.common.records import FLATTENED
from patchica.ica.importance import ComponentMeasures
from patchica.jobs.fitting import Convergence
from patchica.jobs.learning.settings import LearningSettings
from patchica.jobs.provenance import Provenance


@dataclass(frozen=True)
class IcaOutcome(Convergence):
    objective: float  # the components' non-Gaussianity, summed


@dataclass(frozen=True)
class PatchCounts:
    sampled: int
    flat: int  # left out
    repeated: int  # left out
    used: int
    whitening_rounds: int


@dataclass(frozen=True)
class LearningSummary:
    """The `meta` of the basis."""

    ica: IcaOutcome
    patches: PatchCounts
    components: ComponentMeasures
    provenance: Provenance[LearningSettings] = field(metadata=FLATTENED)


@dataclass(frozen=True, eq=False)
class Learned:
    basis: Basis
    summary: LearningSummary
    responses: Blocks  # to the training patches, in random order and with random signs
