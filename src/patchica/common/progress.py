"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of a stage and the share of it that is done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    """The `Progress` that shows nothing."""


def share_of(progress: Progress, index: int, count: int) -> Progress:
    """For one of `count` like steps of a stage."""
    return lambda stage, done: progress(stage, (index + done) / count)


def part_of(progress: Progress, stage: str, done: float) -> Progress:
    """For a job within a larger one: it shows only as `stage`, at `done`."""
    return lambda *_: progress(stage, done)
