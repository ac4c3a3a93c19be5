"""ICA inside a principal subspace, with every score that its components can be ordered by."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import null_space

from patchica.blocks.arithmetic import project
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
    two_valued: Array  # whether the source is an event
    entropy: Array  # in bits
    probability: Array  # NaN unless two-valued and of known polarity
    eq8_probability: Array  # the paper's estimate; NaN unless two-valued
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
        return replace(
            self,
            transform=self.transform[ranking],
            primitives=self.primitives[ranking],
            two_valued=self.two_valued[ranking],
            entropy=self.entropy[ranking],
            probability=self.probability[ranking],
            eq8_probability=self.eq8_probability[ranking],
        )

    @property
    def probability_notes(self) -> list[str]:
        """Why some components have no probability."""
        k = len(self.transform)
        not_events = int((~self.two_valued).sum())
        unsettled = int((self.two_valued & np.isnan(self.probability)).sum())
        notes = []
        if not_events:
            notes.append(
                f"{not_events} of the {k} sources are not two-valued, as in photographs, so they "
                "are no events and have no probabilities. They are ordered by entropy."
            )
        if unsettled:
            notes.append(
                f"{unsettled} of the {k} primitives have both signs on a background that is not "
                "zero, so the data does not say when they are present, nor how often."
            )
        return notes


def fit_components(
    data: Array,
    pca: Transform,
    rng: np.random.Generator,
    solver: Solve = solve,
    dtype: DTypeLike = np.float32,
) -> Components:
    """Rotate `pca`, a whitened PCA of `data`. Events get their own search, the rest `solver`."""
    white = pca.encode(data, np.result_type(dtype, data.dtype, np.float32))
    high, search_steps = find_events(white, _noise_bound(data, pca) / pca.energy, rng)
    events = rotation_towards(white, high)
    changes, polarity = fit_primitives(data, high)
    # Present is high. Where the data doesn't say, the sign makes the mean response positive.
    signs = np.where(polarity == 0, np.copysign(1, events @ pca.filters @ pca.mean), polarity)

    rest = null_space(events).T if len(events) else np.eye(len(pca))
    solution = Solution.empty(search_steps)
    if len(rest):
        blocks = LocalBlocks.of(white).map(
            lambda block: project(rest, block).astype(dtype, copy=False)
        )
        solution = solver(blocks, rng)
    rest = solution.rotation @ rest
    rest *= canonical_signs((rest @ pca.basis).T)[:, None]

    rotation = np.vstack([signs[:, None] * events, rest])
    transform = pca.rotated(rotation)
    two_valued = np.arange(len(pca)) < len(events)
    probability = np.full(len(pca), np.nan)
    present = high == (polarity > 0)
    probability[two_valued] = np.where(polarity == 0, np.nan, present.mean(0))
    by_eq8 = probability_from_mean(transform.filters @ pca.mean)
    return Components(
        transform=transform,
        primitives=np.vstack([signs[:, None] * changes, transform.basis[~two_valued]]),
        two_valued=two_valued,
        entropy=marginal_entropy((rotation.astype(white.dtype) @ white.T).T),
        probability=probability,
        eq8_probability=np.where(two_valued, by_eq8, np.nan),
        solution=solution,
    )


def _noise_bound(data: Array, pca: Transform) -> float:
    """The most variance that white noise in the pixels can have: that of the weakest directions."""
    dropped_axes = data.shape[1] - len(pca)
    if not dropped_axes:
        return pca.energy[-1]
    return max((data.var(0, dtype=np.float64).sum() - pca.energy.sum()) / dropped_axes, 0.0)
