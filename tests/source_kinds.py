"""Sources of many kinds, and random problems made of them."""

import warnings
from typing import NamedTuple

import numpy as np
import pytest
from planted import worst_match
from scipy.signal import lfilter

from patchica import ICA, DataWarning


def event(probability):
    return lambda rng, n: 1.0 * (rng.random(n) < probability)


def series(noise, memory):
    return lfilter([1], [1, -memory], noise)


def burst(rng, n):
    return series(rng.normal(size=n), 0.8) * np.exp(0.1 * series(rng.normal(size=n), 0.99))


KINDS = {
    "laplace": lambda rng, n: rng.laplace(size=n),
    "uniform": lambda rng, n: rng.uniform(size=n),
    "student 3": lambda rng, n: rng.standard_t(3, n),
    "student 5": lambda rng, n: rng.standard_t(5, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
    "tone": lambda rng, n: np.sin(np.arange(n) * rng.uniform(0.05, 1) + rng.uniform(0, 6)),
    "burst": burst,
    "coin": event(0.5),
    # Log cosh is blind to these, or prefers their mixtures.
    "event 0.227": event(0.227),
    "event 0.15": event(0.15),
    "rayleigh": lambda rng, n: rng.rayleigh(size=n),
    "poisson": lambda rng, n: 1.0 * rng.poisson(2, n),
    "two humps": lambda rng, n: 2.0 * (rng.random(n) < 0.25) + 0.4 * rng.normal(size=n),
    "three humps": lambda rng, n: rng.choice([-1, 0, 0, 0, 1], n) + 0.2 * rng.normal(size=n),
    # The far values of these look like wild rows.
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "rare event": event(0.02),
    "sparse": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
    # ICA cannot separate two of these.
    "gaussian": lambda rng, n: rng.normal(size=n),
    "slow gaussian": lambda rng, n: series(rng.normal(size=n), 0.99),
}
SEPARABLE = [name for name in KINDS if "gaussian" not in name]


def draw_sources(kinds, rows, rng):
    """Of unit variance."""
    sources = np.column_stack([KINDS[kind](rng, rows) for kind in kinds])
    return (sources - sources.mean(0)) / np.maximum(sources.std(0), 1e-9)


def planted(kinds, rows, seed=0, columns=None):
    rng = np.random.default_rng(seed)
    sources = draw_sources(kinds, rows, rng)
    return sources, sources @ rng.normal(size=(len(kinds), columns or len(kinds)))


class Problem(NamedTuple):
    kinds: list
    sources: np.ndarray
    data: np.ndarray
    clean: np.ndarray  # the rows without a glitch


def random_problem(seed):
    rng = np.random.default_rng(seed)
    k = rng.choice([2, 3, 4, 6, 8, 12, 20])
    rows, columns = int(k * 10 ** rng.uniform(1, 3.2)), k + rng.choice([0, 0, 3, 3 * k])
    pool = rng.choice([*KINDS, "laplace", "laplace", "uniform"], rng.choice([1, 2, k]))
    kinds = rng.choice(pool, k).tolist()
    sources = draw_sources(kinds, rows, rng)
    dtype = rng.choice(["f8", "f8", "f4", "f4", ">f4", "f2", "f4 as f8", "i4"])
    is_narrow = dtype in ("f2", "i4")
    offset = rng.choice([0, 10] if is_narrow else [0, 10, 1000]) * rng.normal(size=columns)
    data = sources @ rng.normal(size=(k, columns)) + offset

    wild = rng.choice(rows, min(rng.choice([0, 0, 0, 1, 3, rows // 100]), rows // 20), False)
    shapes = [rng.normal(size=(len(wild), columns)), np.eye(columns)[0], np.ones(columns)]
    data[wild] += 10 ** rng.uniform(1, 3 if is_narrow else 9) * shapes[rng.integers(3)]

    if dtype == "i4":
        data = np.round(1000 * data)
    elif dtype != "f2":
        data *= 10 ** rng.uniform(-8, 8, rng.choice([1, columns]))
    data = data.astype(dtype[:3].strip()).astype(dtype.split()[-1])
    return Problem(kinds, sources, data, ~np.isin(np.arange(rows), wild))


def outcome(seed):
    """Whether the fit to a random problem "recovered", "warned" or was "silently wrong"."""
    _, sources, data, clean = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = ICA(random_state=seed).fit(data).transform(data).astype(float)
    assert {each.category.__name__ for each in caught} <= {"DataWarning", "ConvergenceWarning"}
    if caught:
        return "warned"
    occurs = sources[clean].std(0) > 1e-6  # A rare event may never happen.
    # A glitch spoils the match on all rows, and a long tail may lie in the row that was struck.
    matches = [worst_match(sources[rows][:, occurs], found[rows]) for rows in (clean, slice(None))]
    return "recovered" if max(matches) > 0.9 else "silently wrong"


def check_the_hard_cases(fit):
    """Each of ICA's own checks, through `fit(data, n_components)`, wherever that puts the rows."""
    sources, mixed = planted(["event 0.227"] * 2 + ["student 3"] * 2, 6000, columns=7)
    assert worst_match(sources, fit(mixed, None).transform(mixed)) > 0.99

    whole = (300 * planted(["laplace"] * 3, 4000, columns=6)[1]).round()
    assert fit(whole, None).n_components_ == 3

    sources, wide = planted(["laplace"] * 3, 300, columns=500)
    assert worst_match(sources, fit(wide, 3).transform(wide)) > 0.95

    for size, count in ((1e9, 1), (40, 60)):
        _, spoiled = planted(["laplace"] * 6, 6000)
        spoiled[:count] = size * np.random.default_rng(0).normal(size=(count, 6))
        with pytest.warns(DataWarning, match="far outside"):
            assert fit(spoiled, None).wild_rows_.tolist() == list(range(count))

    with pytest.warns(DataWarning, match="3 of the 3 components .* Gaussian"):
        fit(planted(["slow gaussian"] * 3, 6000)[1], None)
