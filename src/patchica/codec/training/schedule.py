"""The order of training: code crops with the model so far, refit each part to them, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.searching import Effort
from patchica.codec.format.model import Model
from patchica.codec.format.transform.layout import MODE
from patchica.codec.training.bases import Modes, Rotate, first_labels, principal_axes, sparsest_axes
from patchica.codec.training.dependencies import MIN_BLOCKS, fit_dependencies
from patchica.codec.training.examples import Collection, Crop, Examples, cut_examples
from patchica.codec.training.networks import fit_network
from patchica.codec.training.probabilities import fit_logits
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order

_BLOCKS_PER_MODE = (3000, 4000, 4000, 4000)
_PRIOR_BLOCKS = 6  # for each component: what the starting model counts as
_ENOUGH_TRUST = 0.5  # to choose a mode's order and partners anew
_QUICK = Effort(tries=(2, 2, 2, 1))


@dataclass(frozen=True)
class Schedule:
    """How much to train, and which tools. Only the study of what each tool earns changes those."""

    amount: float = 1.0
    effort: Effort = _QUICK
    cluster: Rotate = principal_axes
    rotate: Rotate = sparsest_axes
    keep_dct: bool = True
    predict: bool = True
    dependent: bool = True
    luma_widths: tuple[int, ...] = (48, 32, 32)
    chroma_widths: tuple[int, ...] = (32, 32)
    filter_steps: int = 60_000


def train_model(
    images: Sequence[Array],
    model: Model,
    schedule: Schedule,
    rng: np.random.Generator,
    progress: Progress,
) -> Model:
    """Go on from `model`, blank or not. Images are (H, W, 1 or 3)."""
    blank = not model.arrays["logits"].any()
    # A general model should know every orientation, and a special one only its collection's.
    collection = Collection(images, blank, rng)
    pixels = None if blank else sum(image[..., 0].size for image in images)

    def code(millions: float) -> list[Crop]:
        return collection.coded_crops(1e6 * millions * schedule.amount, model, schedule.effort)

    def with_logits(crops: list[Crop]) -> Model:
        return Model({**model.arrays, "logits": fit_logits(crops, model, blank, rng)})

    rounds = [(0.5, 0), (3, 8), (6, 5), (8, 3)] if blank else [(6, 3)]
    for done, (millions, iterations) in enumerate(rounds):
        progress("Learning bases", done / len(rounds))
        crops = code(millions)
        if iterations:
            rotate = schedule.rotate if done == len(rounds) - 1 else schedule.cluster
            model = _refit_levels(crops, model, iterations, rotate, schedule, rng, pixels)
            crops = code(1)
        model = with_logits(crops)
    progress("Learning bases", 1.0)

    for done, millions in enumerate((3, 10)):
        progress("Learning probabilities", done / 2)
        crops = code(millions)
        model = with_logits(crops)
    progress("Learning probabilities", 1.0)

    progress("Learning the filter", 0.0)
    steps = int(schedule.filter_steps * schedule.amount)
    jobs = zip(
        ("luma", "chroma"),
        (schedule.luma_widths, schedule.chroma_widths),
        rng.spawn(2),
        strict=True,
    )
    luma, chroma = map_in_order(
        lambda j: fit_network(crops, model, j[0], j[1], steps, j[2]), [*jobs]
    )
    progress("Learning the filter", 1.0)
    return Model({**model.arrays, **luma, **chroma})


def _refit_levels(
    crops: list[Crop],
    model: Model,
    iterations: int,
    rotate: Rotate,
    schedule: Schedule,
    rng: np.random.Generator,
    pixels: int | None,
) -> Model:
    """Given the collection's `pixels`, a mode moves only as far as its share of them warrants."""
    arrays = dict(model.arrays)
    for level in np.flatnonzero(schedule.effort.tries).tolist():
        modes, frequencies = Modes.of(model, level), arrays[f"frequencies_{level}"]
        count = len(modes.bases)
        wanted = int(max(count, 4) * _BLOCKS_PER_MODE[level] * schedule.amount)
        examples = cut_examples(crops, level, wanted, model, rng)
        if len(examples) < MIN_BLOCKS:
            continue
        if (arrays[f"order_{level}"] == np.arange(len(frequencies))).all():  # as yet untrained
            labels = first_labels(examples, frequencies, count, rng)
        else:
            labels = modes.assign(examples, np.ones(count))
        start, trust = modes, np.ones(count)
        for _ in range(iterations):
            modes = modes.refit(examples, labels, rotate, schedule.predict, schedule.keep_dct)
            if pixels:
                # Examples overlap and repeat, so their number overstates what they can tell.
                distinct = pixels * _used_share(crops, level, model) / len(frequencies)
                own = np.bincount(labels, minlength=count) * min(1, distinct / len(examples))
                trust = own / (own + _PRIOR_BLOCKS * modes.bases.shape[1])
                modes = start.towards(modes, trust)
            labels = modes.assign(examples, np.sqrt(np.bincount(labels, minlength=count) + 1.0))
        labels[trust[labels] <= _ENOUGH_TRUST] = -1
        arrays |= modes.frozen(level)
        arrays |= _refit_dependencies(examples, labels, modes, level, model, schedule)
    return Model(arrays)


def _used_share(crops: list[Crop], level: int, model: Model) -> float:
    levels = [model.tables.mode_levels[crop.tile.cells[0, ..., MODE]] for crop in crops]
    return float(np.mean([np.mean(each == level) for each in levels]))


def _refit_dependencies(
    examples: Examples, labels: Array, modes: Modes, level: int, model: Model, schedule: Schedule
) -> dict[str, Array]:
    tables = {
        name: model.arrays[f"{name}_{level}"].copy() for name in ("order", "partners", "weights")
    }

    def fit(mode: int) -> dict[str, Array]:
        return fit_dependencies(examples[labels == mode], modes, mode, schedule.dependent)

    well_used = np.flatnonzero(np.bincount(labels + 1)[1:] >= MIN_BLOCKS).tolist()
    for mode, fitted in zip(well_used, map_in_order(fit, well_used), strict=True):
        for name, table in tables.items():
            table[mode] = fitted[name]
    return {f"{name}_{level}": table for name, table in tables.items()}
