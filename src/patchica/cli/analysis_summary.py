"""What `analyze` prints about its results."""

from typing import Any

from patchica.cli.summaries import aligned
from patchica.report.verdicts import most_needed, standing, with_interval


def describe_analysis(results: dict[str, Any]) -> str:
    activation, gabor = results["activation"], results["gabor"]
    lines = {
        "Coverage": "{coverage:.1%} of patches at threshold {threshold:g}".format(**activation),
        "Gabor fits": f"median R² {gabor['median_r2']:.3f}, {gabor['reliable']} reliable, "
        f"{gabor['selected']} selected",
    }
    for statistic, errors in results["dependence"].items():
        models = [
            f"{name} {model['error']:.3f} ({model['held_out']:.3f})"
            for name, model in errors.items()
            if name not in ("noise_floor", "readable")
        ]
        listed = ", ".join([*models, f"noise floor {errors['noise_floor']:.3f}"])
        lines[statistic.title()] = f"error (held out): {listed}"
    if "median_stability" in results["ica"]:
        lines["Stability"] = f"median {results['ica']['median_stability']:.2f}"
    return "\n".join([aligned(**lines), "", "With 95% intervals:", *_verdicts(results)])


def _verdicts(results: dict[str, Any]) -> list[str]:
    verdicts = []
    for statistic, errors in results["dependence"].items():
        gain = with_interval(errors["best"]["gain_over_product"])
        verdicts += [
            f"The {statistic}'s product model {most_needed(errors['product'])}.",
            f"Against it, `best` gains {gain} in held-out error: {standing(errors['best'])}.",
        ]
    return verdicts
