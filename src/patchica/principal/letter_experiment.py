"""Section 3 of Arlt and Brause: whitening, the Hebbian network with tanh, and eq. 8."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.optimizing import MAX_ITERATIONS, Method, descend
from patchica.ica.starts import find_start
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import fit_components
from patchica.principal.letters import NAMES, draw_events, letters
from patchica.principal.primitives import probability_from_mean
from patchica.principal.quantization import marginal_entropy
from patchica.principal.transform import Transform

PAPERS_PROBABILITIES = {"J": 0.444, "K": 0.415, "F": 0.696, "M": 0.624}
_OTHER_PROBABILITIES = (0.3, 0.7)  # about the range of those four, for the other twelve letters
_RARE_PROBABILITIES = (0.05, 0.47)  # Only under 0.5 does the entropy rise with the probability.
BLIND_SPOT = 0.227  # the probability at which tanh cannot tell an event from Gaussian noise


@dataclass(frozen=True)
class LetterExperiment:
    """Arrays and the table have a row for each letter, or for each principal component."""

    eigenimages: Array  # the principal components' basis vectors
    recovered: Array  # the network's
    first_principal: Array  # the responses to all mixtures
    independent: Array  # the same for each letter: (mixtures, letters)
    table: pd.DataFrame


@dataclass(frozen=True)
class LetterRuns:
    papers: LetterExperiment  # with the paper's probabilities
    rare: LetterExperiment  # with distinct ones under 0.5, for their order
    blind: LetterExperiment  # with all at tanh's blind spot


def run_letters(rng: np.random.Generator) -> LetterRuns:
    def run(probabilities: Array) -> LetterExperiment:
        return separate_letters(draw_events(probabilities, rng), probabilities, rng)

    drawn = {name: rng.uniform(*_OTHER_PROBABILITIES) for name in NAMES}
    papers = drawn | PAPERS_PROBABILITIES
    return LetterRuns(
        papers=run(np.array([papers[name] for name in NAMES])),
        rare=run(np.linspace(*_RARE_PROBABILITIES, len(NAMES))),
        blind=run(np.full(len(NAMES), BLIND_SPOT)),
    )


def separate_letters(
    present: Array, probabilities: Array, rng: np.random.Generator
) -> LetterExperiment:
    """Mix the letters that are `present` (mixtures, letters), and find them again.

    The table's columns that start with `event_` come from the search for events, in place of the
    network.
    """
    mixtures = present @ letters()
    pca = Transform.of(fit_whitening(LocalBlocks.of(mixtures)))
    white = pca.encode(mixtures)
    rotation = _train_network(LocalBlocks.of(white), rng)
    rotation *= np.copysign(1, rotation @ pca.filters @ pca.mean)[:, None]
    order, match = _match_letters(rotation @ pca.basis)
    network = pca.rotated(rotation[order])
    responses = network.encode(mixtures)

    events = fit_components(mixtures, pca, rng)
    event_order, event_match = _match_letters(events.primitives)
    table = {
        "letter": list(NAMES),
        "probability": probabilities,
        "frequency": present.mean(0),
        "match": match,
        "blur": list(map(_blur, responses.T, present.T > 0)),
        "eq8_probability": probability_from_mean(network.filters @ pca.mean),
        "pca_entropy": marginal_entropy(white),
        "ica_entropy": marginal_entropy(responses),
        "one_bit_entropy": marginal_entropy(responses, bits=1),
        "source_entropy": marginal_entropy(present, bits=1),
        "event_match": event_match,
        "event_probability": events.probability[event_order],
        "event_entropy": events.entropy[event_order],
        "event_one_bit_entropy": marginal_entropy(
            events.transform[event_order].encode(mixtures), bits=1
        ),
    }
    return LetterExperiment(pca.basis, network.basis, white[:, 0], responses, pd.DataFrame(table))


def _train_network(white: LocalBlocks, rng: np.random.Generator) -> Array:
    """The network alone. `solve` would go on to separate what tanh cannot see."""
    method = Method("hebbian")
    start = find_start(white, rng, method, MAX_ITERATIONS)
    return descend(white, rng, method, start, MAX_ITERATIONS).point.axes


def _blur(responses: Array, present: Array) -> float:
    """The spread about the two mean responses, as a share of their distance."""
    high, low = responses[present].mean(), responses[~present].mean()
    return float((responses - np.where(present, high, low)).std() / abs(high - low))


def _match_letters(pictures: Array) -> tuple[Array, Array]:
    """For each letter, the index of its picture, and their correlation."""
    correlations = np.corrcoef(letters(), pictures)[: len(NAMES), len(NAMES) :]
    rows, order = linear_sum_assignment(np.abs(correlations), maximize=True)
    return order, np.abs(correlations[rows, order])
