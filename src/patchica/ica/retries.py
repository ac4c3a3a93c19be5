"""Two ways in which a descent ends with sources still mixed, and the searches that separate them.

With few samples, mixtures settle on spurious optima, which chance made. And any fixed contrast is
blind to some sources, which a fitted one sees.

The thresholds were set on planted sources: those of tests/source_kinds.py, and the 150 seeds of the
property test. They were checked on micrographs, CT and MR images and the sample photographs.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.ica import steps
from patchica.ica.adaptive import fit_contrast
from patchica.ica.contrasts import FAINT_STRENGTH, Contrast, noise_scale, super_gaussian_sign
from patchica.ica.geometry import random_rotation
from patchica.ica.objectives import Independence
from patchica.ica.optimizing import Method, Optimum, Start, converge, descend
from patchica.ica.pairs import CLEAR_DEPENDENCE, describe_pairs
from patchica.ica.reliability import CLEAR_JOINT_KURTOSIS, Reliability, chance_level, joint_kurtosis
from patchica.ica.saddles import SaddleScore, escape_saddle

# Both searches.
_ROUGH_TOLERANCE = 3e-3  # enough to compare results, as a last descent on all rows follows
_CLEAR_GAIN = 1.03  # the factor on the summed strength that makes a result better

# Spurious optima.
AMPLE_SAMPLES = 300  # With so many for each component, chance makes no optima that hold the solver.
_HOPELESS_SAMPLES = 5  # With so few, its optima score higher than the sources do.
_NEAR_CHANCE = 1.3  # A component is doubtful up to this factor above the level of chance.
_FIXED_POINT_STEPS = 40
_FIXED_POINT_STEPS_PER_COMPONENT = 2  # on top of those
_MAX_FIXED_POINT_COMPONENTS = 150  # Among more, that iteration takes too long to meet the sources.
_PLATEAU_TOLERANCE = 1e-4  # Mixtures of so many sources have small gradients far from the optimum.

# Which components may hide sources that the contrast is blind to.
_SPARSE_STRENGTH = 3  # Stronger sources are plain to see, and their long tails mislead sinusoids.
_ENTANGLED_CORRELATION = 0.2  # No two faint features of images depend on each other so much.
# On photographs and micrographs, fitted contrasts see 0.5 to 1.7 times the squared strength that
# log cosh does. On mixtures of discrete or skewed sources, they see 3 to 100 times.
_BLIND_RATIO = 2.5
_CHANCE_STRENGTH = 100  # a bound on their squared strength on a Gaussian, times the rows
_FITTED_CHANCE_FACTOR = 4.5  # how far they exceed `chance_level` by chance, in like simulations

# The search with fitted contrasts.
_MIN_SAMPLE_ROWS = 20_000
_SAMPLE_ROWS_PER_COMPONENT = 200
_ROUNDS = 12  # of fitting the contrasts and then the components, and one more for each component
_STEPS_PER_ROUND = 4
_STALLED_GAIN = 1.005  # A round that raises the summed strength by less is the last.
_RESTARTS = 2  # from random rotations
_FEW_COMPONENTS = 8  # Restarts among so few are cheap, and are always made.
_PROMISING_GAIN = 1.5  # Among more, they are made only if the first search gained this factor.
_STRENGTH_SPREAD = 3  # the standard error that is allowed for a fitted strength, times √rows
_FITTED_SCORE = SaddleScore(lambda data, axes: fit_contrast(data, axes).strength, _STRENGTH_SPREAD)


class AssessedOptimum(NamedTuple):
    optimum: Optimum
    reliability: Reliability


class FittedOptimum(NamedTuple):
    """An optimum at which some components have fitted contrasts."""

    optimum: Optimum
    contrast: Contrast  # of all the components
    fitted: Array  # the indices of those whose contrast is fitted


class _Candidate(NamedTuple):
    strength: float  # summed over the components, under their fitted contrasts
    rotation: Array


def leave_spurious_optimum(
    white: Blocks, rng: np.random.Generator, method: Method, found: AssessedOptimum, limit: int
) -> Optimum | None:
    """Solve again, from a random start, among the components that chance could have made.

    None if there is no cause to. The steps count towards `limit` even if they find nothing better.
    """
    optimum, reliability = found
    if white.rows > AMPLE_SAMPLES * white.columns:
        return None
    chance = chance_level(white.columns, reliability.samples)
    doubtful = reliability.significance < _NEAR_CHANCE * chance
    m = int(doubtful.sum())
    budget = (limit - optimum.iterations) // 2  # The other half is for the last descent.
    if m < 2 or not _HOPELESS_SAMPLES * m < white.rows <= AMPLE_SAMPLES * m or budget < 1:
        return None
    rotation = optimum.point.axes.copy()
    subspace = white.map(partial(project, rotation[doubtful]))
    start = random_rotation(m, rng)
    kurtosis = joint_kurtosis(subspace, np.eye(m), reliability.samples[doubtful].min())
    if m > _MAX_FIXED_POINT_COMPONENTS and kurtosis > CLEAR_JOINT_KURTOSIS:
        # The sources are super-Gaussian, so no component may take the other sign by chance.
        signs = np.full(m, super_gaussian_sign(method.contrast))
        iterates = steps.lbfgs(subspace, start, Independence(method.contrast, signs))
        point, taken = converge(iterates, _PLATEAU_TOLERANCE, budget)
    else:
        # This overshoots where the objective is flat, so it wanders until it meets true sources.
        iterates = steps.fixed_point(subspace, start, method.objective)
        most_steps = min(budget, _FIXED_POINT_STEPS + _FIXED_POINT_STEPS_PER_COMPONENT * m)
        point, taken = converge(iterates, _ROUGH_TOLERANCE, most_steps)
    iterations = optimum.iterations + taken
    before = np.abs(optimum.point.stability[doubtful]).sum()
    if np.abs(point.stability).sum() < _CLEAR_GAIN * before:
        return replace(optimum, iterations=iterations)
    rotation[doubtful] = point.axes @ rotation[doubtful]
    return descend(white, rng, method, Start(rotation, iterations), limit)


def separate_with_fitted_contrasts(
    white: Blocks, rng: np.random.Generator, method: Method, found: AssessedOptimum, limit: int
) -> FittedOptimum | None:
    """Go on with fitted contrasts, if they see sources that the method's own contrast misses."""
    optimum, reliability = found
    suspects = _suspects(white, rng, method.contrast, found)
    m = len(suspects)
    if m < 2 or optimum.iterations >= limit:
        return None
    rotation = optimum.point.axes.copy()
    subspace = _sample(white, m, rng).map(partial(project, rotation[suspects]))
    before = fit_contrast(subspace, np.eye(m)).strength.sum()
    best = _alternate(subspace, np.eye(m), method.contrast)
    # Among many components, a search that finds nothing from here finds nothing from elsewhere.
    if m <= _FEW_COMPONENTS or best.strength > _PROMISING_GAIN * before:
        for _ in range(_RESTARTS):
            restarted = _alternate(subspace, random_rotation(m, rng), method.contrast)
            if restarted.strength > best.strength:
                best = restarted
    rotation[suspects] = best.rotation @ rotation[suspects]

    samples = reliability.samples[suspects].min()
    significance = fit_contrast(white, rotation[suspects]).strength * np.sqrt(samples)
    fitted = suspects[significance > _FITTED_CHANCE_FACTOR * chance_level(m, samples)]
    was_right = optimum.converged and best.strength < _CLEAR_GAIN * before
    was_clear = not _is_unclear(found, method.contrast)[fitted].any()
    if not fitted.size or (was_right and was_clear):
        return None
    contrast = fit_contrast(white, rotation[fitted]).combined_with(method.contrast, fitted)
    fitted_method = replace(method, solver="lbfgs", contrast=contrast, saddle_score=_FITTED_SCORE)
    start = Start(rotation, optimum.iterations + 1)
    return FittedOptimum(descend(white, rng, fitted_method, start, limit), contrast, fitted)


def _suspects(
    white: Blocks, rng: np.random.Generator, contrast: Contrast, found: AssessedOptimum
) -> Array:
    """The indices of components that may be mixtures of sources which `contrast` sees badly."""
    optimum, reliability = found
    strength = _strength(optimum, contrast)
    unclear = _is_unclear(found, contrast)
    if not unclear.any() and optimum.pairs.dependence.max() <= CLEAR_DEPENDENCE:
        return np.zeros(0, int)
    not_sparse = strength < _SPARSE_STRENGTH
    dependence = np.where(not_sparse, optimum.pairs.dependence, 0)
    has_partner = (dependence.max(1) > CLEAR_DEPENDENCE) & not_sparse
    candidates = np.flatnonzero(unclear | has_partner)
    if len(candidates) < 2:
        return candidates

    sample = _sample(white, len(candidates), rng)
    fitted_strength = fit_contrast(sample, optimum.point.axes[candidates]).strength
    chance = _CHANCE_STRENGTH / sample.rows
    missed = np.zeros_like(unclear)
    missed[candidates] = fitted_strength**2 > _BLIND_RATIO * strength[candidates] ** 2 + chance
    missed |= unclear & (optimum.pairs.correlation[:, unclear] > _ENTANGLED_CORRELATION).any(1)
    if not missed.any():
        return reliability.gaussian_group()
    partners = dependence[missed & has_partner].argmax(1)
    return np.union1d(np.flatnonzero(missed | unclear), partners)


def _is_unclear(found: AssessedOptimum, contrast: Contrast) -> Array:
    """Which components `contrast` hardly tells from Gaussian ones."""
    unclear = _strength(found.optimum, contrast) < FAINT_STRENGTH
    unclear[found.reliability.gaussian_group()] = True
    return unclear


def _strength(optimum: Optimum, contrast: Contrast) -> Array:
    return np.abs(optimum.point.stability) / noise_scale(contrast)


def _alternate(subspace: Blocks, rotation: Array, usual: Contrast) -> _Candidate:
    """Fit the contrasts to the components, and the components to the contrasts, in turn."""
    signs = np.ones(len(rotation))  # A fitted contrast's stability is positive.
    fitted = fit_contrast(subspace, rotation)
    for _ in range(_ROUNDS + len(rotation)):
        before = fitted.strength.sum()
        iterates = steps.lbfgs(subspace, rotation, Independence(fitted.scaled_like(usual), signs))
        point, _ = converge(iterates, _ROUGH_TOLERANCE, _STEPS_PER_ROUND)
        rotation = point.axes
        fitted = fit_contrast(subspace, rotation)
        if fitted.strength.sum() < _STALLED_GAIN * before:
            pairs = describe_pairs(subspace, rotation, usual)
            escape = escape_saddle(subspace, rotation, pairs, _FITTED_SCORE)
            if escape is None:
                break
            rotation = escape
            fitted = fit_contrast(subspace, rotation)
    return _Candidate(float(fitted.strength.sum()), rotation)


def _sample(white: Blocks, components: int, rng: np.random.Generator) -> Blocks:
    return white.sample(max(_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * components), rng)
