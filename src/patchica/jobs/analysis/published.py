"""The figures of Inki (2004), for patches of 12×12 from the author's own images."""

from dataclasses import dataclass

from patchica.jobs.analysis.summary import Activation


@dataclass(frozen=True)
class InSampleErrors:
    """What the paper prints for one statistic."""

    product: float
    without: dict[str, float]  # the product model's, without each descriptor
    mlp5: float
    mlp50: float
    noise_floor: float


PATCHES = 200_000
COMPONENTS = 143
ACTIVATION = Activation(threshold=3, coverage=0.877, mean_set_size=2650)
ERRORS = {
    "variance": InSampleErrors(
        product=0.2656,
        without={"width": 0.2869, "orientation": 0.3668, "collinearity": 0.3084, "overlap": 0.4775},
        mlp5=0.2625,
        mlp50=0.200,
        noise_floor=0.0061,
    ),
    "mean": InSampleErrors(
        product=0.4787,
        without={"width": 0.4923, "orientation": 0.5128, "collinearity": 0.5846, "overlap": 0.6844},
        mlp5=0.4580,
        mlp50=0.3492,
        noise_floor=0.0468,
    ),
}
