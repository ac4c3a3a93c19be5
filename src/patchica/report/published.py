"""The figures that Inki (2004) reports, for 200,000 patches of 12×12 from his own images."""

from typing import Any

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
