"""The data of the report's explorer: small arrays as bytes, deflated and in Base64."""

import base64
import zlib
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.dependence.modelling import STATISTICS
from patchica.dependence.partners import BINS, REACH
from patchica.gabor.function import draw_gabors
from patchica.report.mosaics import peak_scaled, peaks
from patchica.results.findings import Findings

# Levels of a byte. Large bases get fewer, which deflate better, so the page stays under 10 MB.
_LEVELS, _FEWER_LEVELS, _MANY_VALUES = 254, 31, 3_000_000
_MISSING = 255
_LEAST_VARIANCE = 1 / 64  # A set of one patch has none.
_COLUMNS = ["x", "y", "orientation", "frequency", "width", "length", "r2", "set_size"]


def explorer_data(findings: Findings) -> dict[str, Any]:
    assert findings.partners
    assert findings.shape_models
    basis, partners = findings.basis.basis, findings.partners
    levels = _LEVELS if 3 * basis.size + 4 * len(basis) ** 2 < _MANY_VALUES else _FEWER_LEVELS
    fits = draw_gabors(findings.features, findings.basis.shape) / peaks(basis)
    tiles = {"feature": peak_scaled(basis), "fit": fits, "mean": peak_scaled(findings.mean_patches)}
    # Each column of a bow tie is scaled to its own peak, as is the custom.
    peak = partners.histograms.max(-1, keepdims=True)
    bow_ties = partners.histograms / np.where(peak > 0, peak, np.nan)

    statistics = {}
    for index, (name, statistic) in enumerate(STATISTICS.items()):
        observed = np.where(np.eye(len(basis)), np.nan, statistic(findings.conditionals))
        both = np.stack([observed, findings.shape_models.predicted[name]])
        # Coded on the scale that they are tinted on: logarithms of variances, roots of means.
        scaled = np.log2(np.maximum(both, _LEAST_VARIANCE)) if name == "variance" else np.sqrt(both)
        low, high = np.nanmin(scaled), np.nanmax(scaled)
        chosen = partners.components[:, index]
        statistics[name] = {
            "values": _packed((scaled - low) / (high - low), levels),
            "range": [float(low), float(high)],
            "strongest": float(np.nanquantile(np.abs(scaled[0]), 0.995)),
            "partners": chosen.tolist(),
            "partnerValues": _rounded(np.take_along_axis(both, chosen[None], 2)),
            "bowTies": _packed(bow_ties[:, index], levels),
        }
    return {
        "shape": basis.reshape(*basis.shape[:3], -1).shape,
        "levels": levels,
        "missing": _MISSING,
        "bins": BINS,
        "reach": REACH,
        "tiles": {name: _packed((values + 1) / 2, levels) for name, values in tiles.items()},
        "features": {name: _rounded(findings.features[name].to_numpy()) for name in _COLUMNS},
        "statistics": statistics,
    }


def _packed(shares: Array, levels: int) -> str:
    codes = np.nan_to_num(np.round(np.clip(shares, 0, 1) * levels), nan=_MISSING)
    return base64.b64encode(zlib.compress(codes.astype(np.uint8).tobytes())).decode()


def _rounded(values: Array) -> list[Any]:
    return np.where(np.isnan(values), None, values.round(3)).tolist()  # type: ignore[call-overload]
