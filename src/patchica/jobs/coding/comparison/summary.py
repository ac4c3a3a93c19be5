"""The schemas of the two comparisons' `results.json`."""

from dataclasses import dataclass, field

from patchica.common.records import FLATTENED
from patchica.jobs.contests import Difference

OURS = "patchica"


@dataclass(frozen=True)
class ImageRates:
    """Our size over each rival's at equal PSNR, less 1. None where the curves do not meet."""

    name: str
    against: dict[str, float | None] = field(metadata=FLATTENED)


@dataclass(frozen=True)
class LossyChoices:
    model: str  # its id
    grey: bool


@dataclass(frozen=True)
class LossySummary:
    rate_against: dict[str, float | None]  # the mean over the images, for each rival
    differences: dict[str, Difference]  # the same with intervals
    images: list[ImageRates]
    notes: list[str]
    settings: LossyChoices
    versions: dict[str, str]


@dataclass(frozen=True)
class SizeRow:
    name: str
    bits: dict[str, float]  # a sample, for each codec
    against: dict[str, float]  # our size over each rival's, less 1


@dataclass(frozen=True)
class SizeTable:
    title: str
    codecs: list[str]
    rivals: list[str]
    images: list[SizeRow]
    total: SizeRow
    differences: dict[str, Difference]  # of the total, for each rival
    mean_differences: dict[str, Difference]  # in which each image counts alike


@dataclass(frozen=True)
class ExactChoices:
    max_error: int


@dataclass(frozen=True)
class ExactSummary:
    tables: list[SizeTable]  # exact, and with a bounded error
    notes: list[str]
    settings: ExactChoices
    versions: dict[str, str]
