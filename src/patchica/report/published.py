"""The figures that the papers report."""

from typing import Any

# For patches of 12×12 from the author's own images.
INKI_PATCHES = 200_000
INKI_COMPONENTS = 143
INKI: dict[str, Any] = {
    "activation": {"threshold": 3, "coverage": 0.877, "mean_set_size": 2650},
    "dependence": {
        "variance": {
            "product": {
                "error": 0.2656,
                "without": {
                    "width": 0.2869,
                    "orientation": 0.3668,
                    "collinearity": 0.3084,
                    "overlap": 0.4775,
                },
            },
            "mlp5": {"error": 0.2625},
            "mlp50": {"error": 0.200},
            "noise_floor": 0.0061,
        },
        "mean": {
            "product": {
                "error": 0.4787,
                "without": {
                    "width": 0.4923,
                    "orientation": 0.5128,
                    "collinearity": 0.5846,
                    "overlap": 0.6844,
                },
            },
            "mlp5": {"error": 0.4580},
            "mlp50": {"error": 0.3492},
            "noise_floor": 0.0468,
        },
    },
}

# Table 1 of Arlt and Brause. The errors are as printed, from estimates that were not yet rounded.
_COLUMNS = ("probability", "eq8_probability", "error", "ica_entropy", "source_entropy")
ARLT_BRAUSE_LETTERS = {
    letter: dict(zip(_COLUMNS, row, strict=True))
    for letter, row in {
        "J": (0.444, 0.463, -0.019, 3.800, 0.991),
        "K": (0.415, 0.322, 0.092, 4.555, 0.980),
        "F": (0.696, 0.732, -0.036, 4.745, 0.886),
        "M": (0.624, 0.618, 0.006, 4.164, 0.955),
    }.items()
}
# Of the first four whitened principal components, which belong to no letter.
ARLT_BRAUSE_PCA_ENTROPIES = (7.398, 7.408, 7.322, 7.405)
