"""The misfit of Gabor shapes, and its derivatives.

Amplitude, phase and offset are linear given the other six parameters, so they are solved for
inside the fit (variable projection).
"""

import numpy as np

from patchica.common.arrays import Array
from patchica.gabor.bounds import FREQUENCY, ORIENTATION
from patchica.gabor.function import Gabors, nyquist

_RIDGE = 1e-12  # keeps the equations solvable where an envelope misses all the pixels
_WEIGHTS = 2  # of the cosine and the sine


class Projection:
    """Zero-mean targets (b, pixels), projected on the cosine and sine Gabors of b shapes.

    `bounds` lists the parameters of a shape. The cost is the squared residual plus `penalty` times
    the energy of amplitude × envelope. The results are the `weights` (b, 2) of the cosine and the
    sine, the `values` (b, pixels) of their sum, and the `residuals`.
    """

    def __init__(
        self, shapes: Array, targets: Array, grid: tuple[int, int], penalty: Array
    ) -> None:
        x, y, orientation, share, log_width, log_length = shapes.T[..., None]
        frequency = share * nyquist(orientation)
        self.gabors = Gabors(x, y, orientation, frequency, np.exp(log_width), np.exp(log_length))
        self._across, self._along = self.gabors.coordinates(grid)
        wave = self.gabors.wave(grid)
        envelope = self.gabors.envelope(self._across, self._along)
        self._cosine_and_sine = np.stack([envelope * wave.real, envelope * wave.imag], axis=1)

        # The penalty enters as two more pixels, one for each weight, whose target is zero.
        energy = np.square(envelope).sum(1) + _RIDGE
        self._energy_shares = np.square(envelope) / energy[:, None]
        extra = np.sqrt(penalty * energy + _RIDGE)[:, None, None] * np.eye(_WEIGHTS)
        self._design = np.concatenate(
            [self._cosine_and_sine - self._cosine_and_sine.mean(2, keepdims=True), extra], 2
        )
        self._pseudoinverse = (
            np.linalg.inv(self._design @ self._design.swapaxes(1, 2)) @ self._design
        )

        self.weights = (self._pseudoinverse[..., :-_WEIGHTS] @ targets[..., None])[..., 0]
        self.values = (self.weights[:, None] @ self._cosine_and_sine)[:, 0]
        self.residuals = (self.weights[:, None] @ self._design)[:, 0]
        self.residuals[:, :-_WEIGHTS] -= targets

    def linearize(self) -> tuple[Array, Array]:
        """The residuals, and Kaufman's Jacobian: the slopes less what the linear part absorbs."""
        gabors, across, along = self.gabors, self._across, self._along
        cos, sin = np.cos(gabors.orientation), np.sin(gabors.orientation)
        # The derivatives of the log envelope by r1 and r2, negated, and then by each parameter.
        pull_across, pull_along = across / gabors.width**2, along / gabors.length**2
        log_envelope_slopes = np.stack(
            [
                pull_across * cos - pull_along * sin,
                pull_across * sin + pull_along * cos,
                pull_along * across - pull_across * along,
                np.zeros_like(across),
                pull_across * across,
                pull_along * along,
            ],
            axis=1,
        )
        slopes = log_envelope_slopes * self.values[:, None]

        # Moving the centre also shifts the wave, but that is a change of phase, which is linear.
        cosine, sine = self._cosine_and_sine[:, 0], self._cosine_and_sine[:, 1]
        by_angle = self.weights[:, 1:] * cosine - self.weights[:, :1] * sine
        by_log_frequency = by_angle * gabors.angle(across)
        # At a fixed share of Nyquist's, the frequency grows with the angle to the nearest axis.
        growth = np.tan((gabors.orientation + np.pi / 4) % (np.pi / 2) - np.pi / 4)
        slopes[:, ORIENTATION] += by_angle * gabors.angle(along) + by_log_frequency * growth
        slopes[:, FREQUENCY] += by_log_frequency * nyquist(gabors.orientation) / gabors.frequency
        slopes -= slopes.mean(2, keepdims=True)

        penalty_residuals = self.residuals[:, None, -_WEIGHTS:]
        extra = (log_envelope_slopes @ self._energy_shares[..., None]) * penalty_residuals
        slopes = np.concatenate([slopes, extra], 2)
        slopes -= slopes @ self._pseudoinverse.swapaxes(1, 2) @ self._design
        return self.residuals, slopes
