"""The one way in which numerical code touches a data set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from patchica.common.arrays import Array

Sums = tuple[Array, ...]

TaskResult = tuple[list[Array], Any]
"""Some matrices of rows, each the size of a group, and a little metadata about them."""

Task = Callable[[], TaskResult]
"""Makes a part of a data set. It must give the same each time, as a cluster may repeat it."""


def unchanged(block: Array) -> Array:
    return block


class Blocks(ABC):
    """A matrix that is stored as blocks of rows.

    Every step over the data is a function of one block, so the steps don't know where the blocks
    are or how large they are. A function must leave its block unchanged.
    """

    rows: int
    columns: int

    @abstractmethod
    def sum(self, function: Callable[[Array], Sums]) -> Sums:
        """Add up each of the function's results over the blocks, in float64."""

    @abstractmethod
    def map(self, function: Callable[[Array], Array]) -> Self:
        """The blocks that the function makes of these. It may drop rows."""

    @abstractmethod
    def map_random(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> Self:
        """Like `map`, with a random generator of its own for each block."""

    @abstractmethod
    def shuffled(
        self, rng: np.random.Generator, then: Callable[[Array], Array] = unchanged
    ) -> Self:
        """The same rows, mixed so that a `pick` is a random sample of them.

        `then` is mapped over them, with no copy of all the rows between.
        """

    @abstractmethod
    def pick(self, rows: int, rng: np.random.Generator) -> Self:
        """About this many rows or all, in stretches from all over. Nothing is copied."""

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> Self:
        """About this many rows or all, each drawn by itself. They stay in their order."""

    @abstractmethod
    def to_array(self) -> Array:
        """All the rows, in this machine's memory."""

    def on_host(self) -> "Blocks":
        """The same blocks, for functions that take only NumPy arrays."""
        return self


class Backend(ABC):
    """Runs tasks, and stores the rows that they make: here, on a cluster or on a device."""

    remote: ClassVar[bool] = False  # whether tasks run in another process and folder

    @property
    def workers(self) -> int:
        """How many tasks it can run at once."""
        return 1

    @abstractmethod
    def build(
        self, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> tuple[Blocks, list[Any]]:
        """All the rows, and each task's metadata. `on_progress` gets the share that is done."""
