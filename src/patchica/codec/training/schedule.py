"""The order of training: code crops with the model so far, refit each part to them, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patchica.codec.encoder.tile_search import Effort
from patchica.codec.format.model import Model
from patchica.codec.format.transform.layout import MODE
from patchica.codec.format.transform.tables import FILTERS
from patchica.codec.training.bases import Modes, Rotate, first_labels, principal_axes, sparsest_axes
from patchica.codec.training.dependencies import MIN_BLOCKS, fit_dependencies
from patchica.codec.training.examples import CodedCrop, CropSampler, Examples, cut_examples
from patchica.codec.training.networks import fit_network
from patchica.codec.training.probabilities import fit_logits
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order


class _Round(NamedTuple):
    megasamples: float  # how many millions of samples are coded, at an `amount` of 1
    iterations: int  # of refitting the modes and assigning blocks to them


# A blank model's first round fits only its probabilities, since the encoder needs those to choose.
_ROUNDS_FROM_SCRATCH = (_Round(0.5, 0), _Round(3, 8), _Round(6, 5), _Round(8, 3))
_ROUNDS_OF_ADAPTING = (_Round(6, 3),)
_MEGASAMPLES_AFTER_REFIT = 1  # to fit the probabilities to new modes
_FINAL_MEGASAMPLES = (3, 10)  # for the probabilities alone. The filter learns from the last crops.

_BLOCKS_PER_MODE = (3000, 4000, 4000, 4000)  # at each level
_FEWEST_MODES = 4  # A level with fewer gets as many blocks as if it had these.
_PRIOR_BLOCKS = 6  # In adapting, the old mode weighs as this many blocks for each component.
_ENOUGH_TRUST = 0.5  # the new blocks' share of that weight, to choose order and partners anew
_QUICK = Effort(modes_tried=(2, 2, 2, 1))


@dataclass(frozen=True)
class Schedule:
    """How much to train, and which parts. Only the benchmark `tools` changes more than `amount`."""

    amount: float = 1.0  # multiplies the examples and the filter's steps
    effort: Effort = _QUICK
    early_rotate: Rotate = principal_axes  # A quick one serves while the clusters form.
    rotate: Rotate = sparsest_axes  # in the last round
    keep_dct: bool = True  # as each level's first mode
    predict: bool = True  # blocks from their borders
    dependent: bool = True  # whether magnitudes are predicted from earlier ones of the block
    luma_widths: tuple[int, ...] = (48, 32, 32)  # of a new filter's hidden layers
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
    trainer = _Trainer(images, model, schedule, rng)
    rounds = _ROUNDS_FROM_SCRATCH if trainer.from_scratch else _ROUNDS_OF_ADAPTING
    for done, (megasamples, iterations) in enumerate(rounds):
        progress("Learning bases", done / len(rounds))
        crops = trainer.code(megasamples)
        if iterations:
            rotate = schedule.rotate if done == len(rounds) - 1 else schedule.early_rotate
            trainer.refit_modes(crops, iterations, rotate)
            crops = trainer.code(_MEGASAMPLES_AFTER_REFIT)
        trainer.refit_logits(crops)
    progress("Learning bases", 1.0)

    for done, megasamples in enumerate(_FINAL_MEGASAMPLES):
        progress("Learning probabilities", done / len(_FINAL_MEGASAMPLES))
        crops = trainer.code(megasamples)
        trainer.refit_logits(crops)
    progress("Learning probabilities", 1.0)

    progress("Learning the filter", 0.0)
    trainer.refit_filters(crops)
    progress("Learning the filter", 1.0)
    return trainer.model


class _Trainer:
    """Holds the model so far. Each `refit` method replaces some of its arrays."""

    def __init__(
        self, images: Sequence[Array], model: Model, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self.model = model
        self.from_scratch = not model.arrays["logits"].any()  # as in a `blank_model`
        self._schedule, self._rng = schedule, rng
        # A general model should know every orientation, and a special one only its collection's.
        self._sampler = CropSampler(images, augment=self.from_scratch, rng=rng)
        self._pixels = sum(image[..., 0].size for image in images)

    def code(self, megasamples: float) -> list[CodedCrop]:
        samples = 1e6 * megasamples * self._schedule.amount
        return self._sampler.coded_crops(samples, self.model, self._schedule.effort)

    def refit_logits(self, crops: list[CodedCrop]) -> None:
        self._replace({"logits": fit_logits(crops, self.model, self.from_scratch, self._rng)})

    def refit_modes(self, crops: list[CodedCrop], iterations: int, rotate: Rotate) -> None:
        arrays: dict[str, Array] = {}
        for level in np.flatnonzero(self._schedule.effort.modes_tried).tolist():
            arrays |= self._fit_level(crops, level, iterations, rotate)
        self._replace(arrays)

    def refit_filters(self, crops: list[CodedCrop]) -> None:
        schedule = self._schedule
        steps = int(schedule.filter_steps * schedule.amount)
        widths = (schedule.luma_widths, schedule.chroma_widths)
        rngs = self._rng.spawn(len(FILTERS))

        def fit(index: int) -> dict[str, Array]:
            return fit_network(crops, self.model, FILTERS[index], widths[index], steps, rngs[index])

        luma, chroma = map_in_order(fit, range(len(FILTERS)))
        self._replace(luma | chroma)

    def _replace(self, arrays: dict[str, Array]) -> None:
        self.model = Model({**self.model.arrays, **arrays})

    def _fit_level(
        self, crops: list[CodedCrop], level: int, iterations: int, rotate: Rotate
    ) -> dict[str, Array]:
        """As k-means does, fit each mode to its blocks and give each block its best mode, in turn.

        In adapting a model, a mode moves only as far as its share of the images' pixels warrants.
        """
        model, schedule = self.model, self._schedule
        start, frequencies = Modes.of(model, level), model.arrays[f"frequencies_{level}"]
        count, rotated, _ = start.bases.shape
        wanted = int(max(count, _FEWEST_MODES) * _BLOCKS_PER_MODE[level] * schedule.amount)
        examples = cut_examples(crops, level, wanted, model, self._rng)
        if len(examples) < MIN_BLOCKS:
            return {}
        is_untrained = (model.arrays[f"order_{level}"] == np.arange(len(frequencies))).all()
        if is_untrained:
            labels = first_labels(examples, frequencies, count, self._rng)
        else:
            labels = start.assign(examples, np.ones(count))

        # Examples overlap and repeat, so their number overstates what they can tell.
        distinct_blocks = self._pixels * _share_of_level(crops, level, model) / len(frequencies)
        modes, trust = start, np.ones(count)
        for _ in range(iterations):
            modes = modes.refit(examples, labels, rotate, schedule.predict, schedule.keep_dct)
            sizes = np.bincount(labels, minlength=count)
            if not self.from_scratch:
                evidence = sizes * min(1, distinct_blocks / len(examples))
                trust = evidence / (evidence + _PRIOR_BLOCKS * rotated)
                modes = start.towards(modes, trust)
            labels = modes.assign(examples, np.sqrt(sizes + 1.0))

        is_known = (trust > _ENOUGH_TRUST) & (np.bincount(labels, minlength=count) >= MIN_BLOCKS)
        known = np.flatnonzero(is_known).tolist()
        dependencies = self._fit_dependencies(examples, labels, modes, known, level)
        return modes.to_arrays(level) | dependencies

    def _fit_dependencies(
        self, examples: Examples, labels: Array, modes: Modes, known: list[int], level: int
    ) -> dict[str, Array]:
        """The level's order, partners and weights, fitted anew for the `known` modes."""
        names = ("order", "partners", "weights")
        tables = {name: self.model.arrays[f"{name}_{level}"].copy() for name in names}

        def fit(mode: int) -> dict[str, Array]:
            return fit_dependencies(examples[labels == mode], modes, mode, self._schedule.dependent)

        for mode, fitted in zip(known, map_in_order(fit, known), strict=True):
            for name, table in tables.items():
                table[mode] = fitted[name]
        return {f"{name}_{level}": table for name, table in tables.items()}


def _share_of_level(crops: list[CodedCrop], level: int, model: Model) -> float:
    """The share of the first planes that the encoder put in blocks of this level."""
    levels = [model.tables.mode_levels[crop.tile.cells[0, ..., MODE]] for crop in crops]
    return float(np.mean([np.mean(each == level) for each in levels]))
