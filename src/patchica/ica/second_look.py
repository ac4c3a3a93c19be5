"""Two ways in which a descent ends with sources still mixed, and what then separates them."""

from dataclasses import replace
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside
from patchica.ica import steps
from patchica.ica.adaptive import adapt
from patchica.ica.contrasts import Contrast, noise_scale, super_gaussian_sign
from patchica.ica.evidence import NOT_GAUSSIAN, Evidence, chance_level, joint_kurtosis
from patchica.ica.half_turns import Judge, unmix_pair
from patchica.ica.optimizing import Method, Optimum, Start, converge, descend, random_rotation
from patchica.ica.pairs import DEPENDENT, describe_pairs

# With this many samples for each of some components, chance makes no optima that hold the solver.
AMPLE_SAMPLES = 300
_NEAR_CHANCE = 1.3
_ROAMING_STEPS = 40  # and two more for each component
_ROAMING_COMPONENTS = 150  # Among more, roaming takes too long.
_PLATEAU_TOLERANCE = 1e-4

# Strengths, where a Laplacian source has 0.9. The long tails of sparse ones ripple the waves.
_FAINT, _SPARSE = 0.3, 3
_ENTANGLED = 0.2  # a correlation that no two faint features of images reach
# On photographs and micrographs, the waves see 0.5 to 1.7 times the squared strength that log
# cosh does. On mixtures of discrete or skewed sources, they see 3 to 100 times.
_UNSEEN = 2.5
_CHANCE_STRENGTH = 100  # a bound on the waves' squared strength on a Gaussian, times the rows
_WAVES_OVER_LOG_COSH = 4.5  # how much higher they score by chance, in simulations as for log cosh

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT = 20_000, 200
_RESTARTS, _FEW = 2, 8
_ROUNDS, _ROUND_STEPS, _ROUGH_TOLERANCE = 12, 4, 3e-3
_STALLED, _CLEAR_GAIN, _PROMISING = 1.005, 1.03, 1.5  # factors on the summed strength
_BY_WAVES = Judge(lambda sample, axes: adapt(sample, axes).strength, spread=3)


def leave_chance_optimum(
    white: Blocks,
    rng: np.random.Generator,
    method: Method,
    found: tuple[Optimum, Evidence],
    limit: int,
) -> Optimum:
    """With few samples for each component, mixtures settle on optima that chance made."""
    optimum, evidence = found
    doubtful = evidence.significance < _NEAR_CHANCE * chance_level(white.columns, evidence.samples)
    m, budget = int(doubtful.sum()), (limit - optimum.iterations) // 2
    if m < 2 or white.rows > AMPLE_SAMPLES * m or budget < 1:
        return optimum
    rotation = optimum.point.rotation.copy()
    subspace = white.map(partial(_projected, rotation[doubtful]))
    start, contrast = random_rotation(m, rng), method.contrast
    kurtosis = joint_kurtosis(subspace, np.eye(m), evidence.samples[doubtful].min())
    if m > _ROAMING_COMPONENTS and kurtosis > NOT_GAUSSIAN:
        # The sources are super-Gaussian, so no component may take the other sign by chance.
        sign = super_gaussian_sign(contrast)
        iterates = steps.lbfgs(subspace, start, contrast, fixed_signs=np.full(m, sign))
        point, taken = converge(iterates, _PLATEAU_TOLERANCE, budget)
    else:
        # This overshoots where the objective is flat, so it roams until it meets true sources.
        iterates = steps.fixed_point(subspace, start, contrast)
        point, taken = converge(iterates, _ROUGH_TOLERANCE, min(budget, _ROAMING_STEPS + 2 * m))
    unchanged = replace(optimum, iterations=optimum.iterations + taken)
    before = np.abs(optimum.point.stability[doubtful]).sum()
    if np.abs(point.stability).sum() < _CLEAR_GAIN * before:
        return unchanged
    rotation[doubtful] = point.rotation @ rotation[doubtful]
    return descend(white, rng, method, Start(rotation, unchanged.iterations), limit)


def separate_unseen(
    white: Blocks,
    rng: np.random.Generator,
    method: Method,
    found: tuple[Optimum, Evidence],
    limit: int,
) -> tuple[Optimum, Method, Array] | None:
    """Go on with fitted contrasts, if the method's own misses sources that they see.

    Returns the new optimum, its method, and the components that have a fitted contrast.
    """
    optimum, evidence = found
    chosen = _suspects(white, rng, method.contrast, optimum, evidence)
    m = len(chosen)
    if m < 2 or optimum.iterations >= limit:
        return None
    rotation = optimum.point.rotation.copy()
    subspace = _sample(white, m, rng).map(partial(_projected, rotation[chosen]))
    before = adapt(subspace, np.eye(m)).strength.sum()
    after, turn = _climb(subspace, np.eye(m), method.contrast)
    # Among many components, a search that finds nothing from here finds nothing from elsewhere.
    for _ in range(_RESTARTS if m <= _FEW or after > _PROMISING * before else 0):
        other = _climb(subspace, random_rotation(m, rng), method.contrast)
        after, turn = max((after, turn), other, key=lambda each: each[0])
    rotation[chosen] = turn @ rotation[chosen]

    samples = evidence.samples[chosen].min()
    significance = adapt(white, rotation[chosen]).strength * np.sqrt(samples)
    seen = chosen[significance > _WAVES_OVER_LOG_COSH * chance_level(m, samples)]
    was_right = optimum.converged and after < _CLEAR_GAIN * before
    was_clear = not _unclear(optimum, method.contrast, evidence)[seen].any()
    if not seen.size or (was_right and was_clear):
        return None
    contrast = adapt(white, rotation[seen]).beside(method.contrast, seen)
    fitted = Method("lbfgs", contrast, method.tolerance, _BY_WAVES)
    return descend(white, rng, fitted, Start(rotation, optimum.iterations + 1), limit), fitted, seen


def _suspects(
    white: Blocks,
    rng: np.random.Generator,
    contrast: Contrast,
    optimum: Optimum,
    evidence: Evidence,
) -> Array:
    """The indices of components that may be mixtures of sources which `contrast` sees badly."""
    own, unclear = _own_strength(optimum, contrast), _unclear(optimum, contrast, evidence)
    dependence = optimum.pairs.dependence * (own < _SPARSE)
    has_partner = (dependence.max(1) > DEPENDENT) & (own < _SPARSE)
    candidates = np.flatnonzero(unclear | has_partner)
    if len(candidates) < 2:
        return candidates

    sample = _sample(white, len(candidates), rng)
    strength = adapt(sample, optimum.point.rotation[candidates]).strength
    chance = _CHANCE_STRENGTH / sample.rows
    unseen = np.zeros_like(unclear)
    unseen[candidates] = strength**2 > _UNSEEN * own[candidates] ** 2 + chance
    unseen |= unclear & (optimum.pairs.correlation[:, unclear] > _ENTANGLED).any(1)
    if not unseen.any():
        return evidence.gaussian()
    partners = dependence[unseen & has_partner].argmax(1)
    return np.union1d(np.flatnonzero(unseen | unclear), partners)


def _unclear(optimum: Optimum, contrast: Contrast, evidence: Evidence) -> Array:
    """Which components `contrast` hardly tells from Gaussian ones."""
    unclear = _own_strength(optimum, contrast) < _FAINT
    unclear[evidence.gaussian()] = True
    return unclear


def _own_strength(optimum: Optimum, contrast: Contrast) -> Array:
    return np.abs(optimum.point.stability) / noise_scale(contrast)


def _climb(subspace: Blocks, rotation: Array, like: Contrast) -> tuple[float, Array]:
    """Fit the contrasts to the components, and the components to the contrasts, in turn.

    Returns the summed strength, and the rotation that has it.
    """
    adapted, signs = adapt(subspace, rotation), np.ones(len(rotation))
    for _ in range(_ROUNDS + len(rotation)):
        iterates = steps.lbfgs(subspace, rotation, adapted.contrast(like), fixed_signs=signs)
        rotation = converge(iterates, _ROUGH_TOLERANCE, _ROUND_STEPS)[0].rotation
        before, adapted = adapted.strength.sum(), adapt(subspace, rotation)
        if adapted.strength.sum() < _STALLED * before:
            pairs = describe_pairs(subspace, rotation, like)
            escape = unmix_pair(subspace, rotation, pairs, _BY_WAVES)
            if escape is None:
                break
            rotation, adapted = escape, adapt(subspace, escape)
    return float(adapted.strength.sum()), rotation


def _sample(white: Blocks, components: int, rng: np.random.Generator) -> Blocks:
    return white.pick(max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * components), rng)


def _projected(axes: Array, block: Array) -> Array:
    return block @ beside(block, axes).T
