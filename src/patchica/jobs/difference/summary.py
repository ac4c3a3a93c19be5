"""The schema of `diff`'s `results.json`."""

from dataclasses import dataclass, field

from patchica.common.records import FLATTENED
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.provenance import Provenance


@dataclass(frozen=True)
class Change:
    """One measure. None stands where a collection has too few reliable fits for it."""

    a: float | None
    b: float | None
    difference: float | None  # b less a
    low: float | None  # its 95% interval
    high: float | None

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low is not None and self.high is not None and self.low * self.high > 0

    @property
    def finding(self) -> str:
        if self.low is None:
            return "not measured"
        if not self.is_clear:
            return "no clear difference"
        return "higher in B" if self.low > 0 else "lower in B"


@dataclass(frozen=True)
class CollectionCounts:
    images: int
    resampled: int  # the independent units: images, or files whose pages stay together
    subsets: int  # of them, that were learned from
    patches: int
    components: int
    reliable: int  # Gabor fits


@dataclass(frozen=True)
class PairAgreement:
    """Of one statistic, over the pairs of shared components."""

    correlation: float | None  # of A's values with B's
    clear_share: float | None  # of the pairs, whose interval leaves out zero


@dataclass(frozen=True)
class DiffSummary:
    collections: dict[str, CollectionCounts]  # for "a" and "b"
    median_similarity: float  # of the matched features
    tuning: dict[str, Change]
    dependence: dict[str, Change]
    pairs: dict[str, PairAgreement]  # for "variance" and "mean"
    provenance: Provenance[DiffSettings] = field(metadata=FLATTENED)
