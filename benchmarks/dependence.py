"""The models' errors on each set of images, and how well one set's best model predicts another."""

from argparse import Namespace
from pathlib import Path

import patchica
from benchmarks.measuring import print_header, print_row
from patchica.dependence.modelling import STATISTICS
from patchica.dependence.validation import relative_error


def run(arguments: Namespace) -> None:
    folders = [arguments.images, *arguments.others]
    analyses = {Path(folder).name: patchica.analyze(folder) for folder in folders}
    analyses["sample"] = patchica.analyze(patchica.sample_photographs())
    for statistic in STATISTICS:
        print(f"\n{statistic.title()}\n")
        sources = (f"From {name}" for name in analyses)
        print_header("Images", "Product", "Readable", "Best", "Noise floor", *sources)
        for name, target in analyses.items():
            errors = target.summary.dependence[statistic]
            own = [model.held_out for model in (errors.product, errors.readable, errors.best)]
            transferred = [
                "" if source is target else f"{_transfer(source, target, statistic):.3f}"
                for source in analyses.values()
            ]
            print_row([name, *(f"{e:.3f}" for e in (*own, errors.noise_floor)), *transferred])


def _transfer(source: patchica.Analysis, target: patchica.Analysis, statistic: str) -> float:
    descriptors = target.shape_models.shapes.matrix(*target.pairs[["i", "j"]].to_numpy().T)
    predicted = source.shape_models.best[statistic].predict(descriptors)
    return relative_error(predicted, target.pairs[statistic].to_numpy())
