import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

from patchica.common.pchip import (
    Places,
    coefficients,
    coefficients_and_derivatives,
    integral,
    pchip,
)


@pytest.mark.parametrize("count", [2, 3, 5, 11])
@pytest.mark.parametrize("seed", range(10))
def test_curves_slopes_and_integrals_are_scipys(count, seed):
    rng = np.random.default_rng(seed)
    knots = np.cumsum(10 ** rng.uniform(-2, 1, count))
    values = rng.integers(3, size=count) * 1.0 if seed % 2 else rng.normal(size=count)
    points = np.r_[knots, rng.uniform(knots[0], knots[-1], 50)]
    peer, places = PchipInterpolator(knots, values), Places.of(knots, points)
    own = coefficients(knots, values)
    np.testing.assert_allclose(pchip(knots, values, points), peer(points), atol=1e-10)
    np.testing.assert_allclose(own @ places.cubic_weights(), peer(points), atol=1e-10)
    np.testing.assert_allclose(places.slope(own), peer(points, 1), atol=1e-8)
    np.testing.assert_allclose(
        values @ places.linear_weights(), np.interp(points, knots, values), atol=1e-10
    )
    low, high = np.sort(points[-2:])
    assert integral(knots, values, low, high) == pytest.approx(peer.integrate(low, high), abs=1e-10)
    assert pchip(knots, values, [-1e9, 1e9]).tolist() == values[[0, -1]].tolist()


def test_derivatives_foretell_a_small_change_of_the_values():
    rng = np.random.default_rng(0)
    knots, values, change = np.cumsum(rng.random((3, 6)), 1), *rng.normal(size=(2, 3, 6))
    start, derivatives = coefficients_and_derivatives(knots, values)
    found = (coefficients(knots, values + 1e-7 * change) - start) / 1e-7
    np.testing.assert_allclose((change[:, None] @ derivatives)[:, 0], found, atol=1e-2)
