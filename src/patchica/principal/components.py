"""ICA inside a principal subspace, with every score that its components can be ordered by."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import null_space

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.settings import Order
from patchica.ica.geometry import canonical_signs
from patchica.ica.solvers import Solution, Solve, solve
from patchica.principal.events import find_events, rotation_towards
from patchica.principal.primitives import fit_primitives, probability_from_mean
from patchica.principal.quantization import marginal_entropy
from patchica.principal.transform import Transform


@dataclass(frozen=True)
class Components:
    """Independent components and their scores. Each array has a row for each component."""

    transform: Transform
    primitives: Array  # what an event adds to a patch; the basis vector for other sources
    two_valued: Array
    entropy: Array
    probability: Array  # NaN unless two-valued and of known polarity
    eq8_probability: Array  # NaN unless two-valued
    solution: Solution  # how the solver fared on the sources that aren't two-valued

    def score(self, order: Order) -> Array:
        return {
            "energy": self.transform.energy,
            "virtual-variance": self.transform.virtual_variance,
            "entropy": self.entropy,
            "probability": self.probability,
        }[order]

    def ranking(self, order: Order) -> Array:
        """Indices from the highest score down. Those without a score come last, by entropy."""
        return np.lexsort((-self.entropy, -self.score(order)))

    def ordered(self, order: Order) -> "Components":
        ranking = self.ranking(order)
        rows = {name: part[ranking] for name, part in vars(self).items() if name != "solution"}
        return replace(self, **rows)

    @property
    def probability_notes(self) -> list[str]:
        """Why some components have no probability."""
        k, other = len(self.transform), int((~self.two_valued).sum())
        unsettled = int((self.two_valued & np.isnan(self.probability)).sum())
        notes = {
            f"{other} of the {k} sources are not two-valued, as in photographs, so they are no "
            "events and have no probabilities. They are ordered by entropy.": other,
            f"{unsettled} of the {k} primitives have both signs on a background that is not zero, "
            "so the data does not say when they are present, nor how often.": unsettled,
        }
        return [note for note, count in notes.items() if count]


def fit_components(
    data: Array,
    pca: Transform,
    rng: np.random.Generator,
    solver: Solve = solve,
    dtype: DTypeLike = np.float32,
) -> Components:
    """Rotate `pca`, a whitened PCA of `data`. Events get their own search, the rest `solver`."""
    white = pca.encode(data)
    high, search_steps = find_events(white, _noise_bound(data, pca) / pca.energy, rng)
    events = rotation_towards(white, high)
    steps, polarity = fit_primitives(data, high)
    signs = np.where(polarity == 0, np.copysign(1, events @ pca.filters @ pca.mean), polarity)

    rest = null_space(events).T if len(events) else np.eye(len(pca))
    solution = Solution.empty(search_steps)
    if len(rest):
        blocks = LocalBlocks.of(white).map(lambda block: (block @ rest.T).astype(dtype))
        solution = solver(blocks, rng)
    rest = solution.rotation @ rest
    rest *= canonical_signs((rest @ pca.basis).T)[:, None]

    rotation = np.vstack([signs[:, None] * events, rest])
    transform = pca.rotated(rotation)
    two_valued = np.arange(len(pca)) < len(events)
    probability = np.full(len(pca), np.nan)
    probability[two_valued] = np.where(polarity == 0, np.nan, (high == (polarity > 0)).mean(0))
    return Components(
        transform,
        np.vstack([signs[:, None] * steps, transform.basis[~two_valued]]),
        two_valued,
        marginal_entropy(white @ rotation.T),
        probability,
        np.where(two_valued, probability_from_mean(transform.filters @ pca.mean), np.nan),
        solution,
    )


def _noise_bound(data: Array, pca: Transform) -> float:
    """The most variance that white noise in the pixels can have: that of the weakest directions."""
    spare = data.shape[1] - len(pca)
    dropped = data.var(0, dtype=np.float64).sum() - pca.energy.sum()
    return max(dropped / spare, 0.0) if spare else pca.energy[-1]
