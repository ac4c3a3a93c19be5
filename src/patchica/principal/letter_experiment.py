"""Section 3 as the paper does it: whitening, the Hebbian network with tanh, and eq. 8."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.optimizing import MAX_ITERATIONS, Method, descend, find_start
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import fit_components
from patchica.principal.letters import NAMES, draw_events, letters
from patchica.principal.primitives import probability_from_mean
from patchica.principal.quantization import marginal_entropy
from patchica.principal.transform import Transform

PAPERS_PROBABILITIES = {"J": 0.444, "K": 0.415, "F": 0.696, "M": 0.624}
BLIND_SPOT = 0.227  # the probability at which tanh cannot tell an event from Gaussian noise


@dataclass(frozen=True)
class LetterExperiment:
    """Arrays and the table have a row for each letter, or for each principal component."""

    eigenimages: Array
    recovered: Array
    first_principal: Array  # the responses to all mixtures
    independent: Array  # the same for each letter: (mixtures, letters)
    table: pd.DataFrame


@dataclass(frozen=True)
class LetterRuns:
    papers: LetterExperiment  # with the paper's probabilities
    rare: LetterExperiment  # with distinct ones under 0.5, for their order
    blind: LetterExperiment  # with all at tanh's blind spot


def run_letters(rng: np.random.Generator) -> LetterRuns:
    """The paper gives four probabilities, and the other twelve come from about the same range."""
    papers = np.array([PAPERS_PROBABILITIES.get(name, rng.uniform(0.3, 0.7)) for name in NAMES])
    rare, blind = np.linspace(0.05, 0.47, len(NAMES)), np.full(len(NAMES), BLIND_SPOT)
    return LetterRuns(
        *(separate_letters(draw_events(each, rng), each, rng) for each in (papers, rare, blind))
    )


def separate_letters(
    present: Array, probabilities: Array, rng: np.random.Generator
) -> LetterExperiment:
    """Columns that start with `event_` come from the search for events, in the network's place."""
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
            events.transform[event_order].encode(mixtures), 1
        ),
    }
    return LetterExperiment(pca.basis, network.basis, white[:, 0], responses, pd.DataFrame(table))


def _train_network(white: LocalBlocks, rng: np.random.Generator) -> Array:
    """The network alone. `solve` would go on to separate what tanh cannot see."""
    method = Method("hebbian")
    start = find_start(white, rng, method, MAX_ITERATIONS)
    return descend(white, rng, method, start, MAX_ITERATIONS).point.rotation


def _blur(responses: Array, present: Array) -> float:
    """The spread about the two mean responses, as a share of their distance."""
    high, low = responses[present].mean(), responses[~present].mean()
    return float((responses - np.where(present, high, low)).std() / abs(high - low))


def _match_letters(pictures: Array) -> tuple[Array, Array]:
    """For each letter, the index of its picture, and their correlation."""
    correlations = np.corrcoef(letters(), pictures)[: len(NAMES), len(NAMES) :]
    rows, order = linear_sum_assignment(np.abs(correlations), maximize=True)
    return order, np.abs(correlations[rows, order])
