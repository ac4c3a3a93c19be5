"""The one way in which numerical code touches a data set."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from patchica.common.arrays import Array


class Blocks(Protocol):
    """A matrix held as blocks of rows.

    Every step over the data is a function of one block, so the steps don't know who holds the
    blocks or how large they are. A function must leave its block unchanged.
    """

    @property
    def rows(self) -> int: ...

    @property
    def columns(self) -> int: ...

    def sum(self, function: Callable[[Array], tuple[Array, ...]]) -> tuple[Array, ...]:
        """Add up each of the function's results over the blocks, in float64 and a fixed order."""
        ...

    def map(self, function: Callable[[Array], Array]) -> "Blocks":
        """The blocks that the function makes of these. It may drop rows."""
        ...

    def map_random(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> "Blocks":
        """Like `map`, with a random generator of its own for each block."""
        ...

    def shuffled(self, rng: np.random.Generator) -> "Blocks":
        """The same rows in random order, so that any few blocks are a random subset."""
        ...

    def pick(self, rows: int, rng: np.random.Generator) -> "Blocks":
        """Random whole blocks with about this many rows, or all blocks. Nothing is copied."""
        ...
