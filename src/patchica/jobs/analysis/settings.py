"""The options of `analyze`."""

import math
from dataclasses import dataclass
from typing import Annotated

from patchica.common.errors import InputError, require_number, require_whole
from patchica.common.options import About
from patchica.jobs.learning.settings import LearningSettings


@dataclass(frozen=True, kw_only=True)
class InkiSettings(LearningSettings):
    """All that the paper's own analysis depends on."""

    threshold: Annotated[
        float, About("A component is active beyond this many standard deviations.")
    ] = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("`threshold`", self.threshold)
        if not 0 <= self.threshold < math.inf:
            raise InputError(f"`threshold` must be a number of at least 0, not {self.threshold}.")


@dataclass(frozen=True, kw_only=True)
class AnalysisSettings(InkiSettings):
    full: Annotated[
        bool, About("Also train the paper's perceptrons, and vary the threshold from 2 to 4.")
    ] = False
    runs: Annotated[
        int, About("Run ICA this often, on resampled patches, for each component's stability.")
    ] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`runs`", self.runs, 1)
