"""The misfit of Gabor shapes, and its derivatives.

Amplitude, phase and offset are linear given the other six parameters, so they are solved for
inside the fit (variable projection).
"""

import numpy as np

from patchica.common.arrays import Array
from patchica.gabor.function import Gabors, nyquist

_RIDGE = 1e-12


class Projection:
    """Zero-mean targets (b, pixels), projected on the cosine and sine Gabors of b shapes.

    A shape is x, y, orientation, frequency as a share of Nyquist's, log width and log length.
    The cost is the squared residual plus `penalty` times the energy of amplitude × envelope.
    """

    def __init__(
        self, shapes: Array, targets: Array, grid: tuple[int, int], penalty: Array
    ) -> None:
        x, y, orientation, share, log_width, log_length = shapes.T[..., None]
        frequency = share * nyquist(orientation)
        self.gabors = Gabors(x, y, orientation, frequency, np.exp(log_width), np.exp(log_length))
        self._across, self._along = self.gabors.coordinates(grid)
        angle = self.gabors.angle(self._across)
        envelope = self.gabors.envelope(self._across, self._along)
        self._pair = np.stack([envelope * np.cos(angle), envelope * np.sin(angle)], axis=1)

        # The penalty enters as two more pixels, one for each weight, whose target is zero.
        energy = np.square(envelope).sum(1) + _RIDGE
        self._energy_shares = np.square(envelope) / energy[:, None]
        extra = np.sqrt(penalty * energy + _RIDGE)[:, None, None] * np.eye(2)
        self._design = np.concatenate([self._pair - self._pair.mean(2, keepdims=True), extra], 2)
        self._dual = np.linalg.inv(self._design @ self._design.swapaxes(1, 2)) @ self._design

        self.weights = (self._dual[..., :-2] @ targets[..., None])[..., 0]
        self.values = (self.weights[:, None] @ self._pair)[:, 0]
        self.residuals = (self.weights[:, None] @ self._design)[:, 0]
        self.residuals[:, :-2] -= targets

    def linearize(self) -> tuple[Array, Array]:
        """The residuals, and Kaufman's Jacobian: the slopes less what the linear part absorbs."""
        gabors, across, along = self.gabors, self._across, self._along
        cos, sin = np.cos(gabors.orientation), np.sin(gabors.orientation)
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
        by_angle = self.weights[:, 1:] * self._pair[:, 0] - self.weights[:, :1] * self._pair[:, 1]
        by_log_frequency = by_angle * gabors.angle(across)
        # At a fixed share of Nyquist's, the frequency grows with the angle to the nearest axis.
        growth = np.tan((gabors.orientation + np.pi / 4) % (np.pi / 2) - np.pi / 4)
        slopes[:, 2] += by_angle * gabors.angle(along) + by_log_frequency * growth
        slopes[:, 3] += by_log_frequency * nyquist(gabors.orientation) / gabors.frequency
        slopes -= slopes.mean(2, keepdims=True)

        extra = log_envelope_slopes @ self._energy_shares[..., None] * self.residuals[:, None, -2:]
        slopes = np.concatenate([slopes, extra], 2)
        slopes -= slopes @ self._dual.swapaxes(1, 2) @ self._design
        return self.residuals, slopes
