"""How often an analysis's 95% intervals hold the mean over seeds, each with its own patches."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import patchica
from benchmarks.measuring import print_header, print_row
from patchica.dependence.modelling import STATISTICS

_CURVE_PERCENTILES = [1, 5, 25, 50, 75, 95, 99]

Estimate = tuple[str, str, float, float, float]  # kind, name, value, low, high


def run(arguments: Namespace) -> None:
    print_header("Images", "Intervals of", "Count", "Coverage", "Width over the seeds' own")
    winners = {}
    for folder in [arguments.images, *arguments.others]:
        runs = [patchica.analyze(folder, seed=seed) for seed in range(arguments.seeds)]
        rows = [row for each in runs for row in (*_estimates(each), *_bands(each, runs[0]))]
        table = pd.DataFrame(rows, columns=["kind", "name", "value", "low", "high"])
        values = table.groupby(["kind", "name"])["value"]
        table["covered"] = values.transform("mean").between(table["low"], table["high"])
        table["width"] = (table["high"] - table["low"]) / (2 * 1.96 * values.transform("std"))
        for kind, own in table.groupby("kind", sort=False):
            measured = f"{own['covered'].mean():.1%}", f"{own['width'].median():.1f}"
            print_row([Path(folder).name, str(kind), str(len(own)), *measured])
        for statistic in STATISTICS:
            named = [
                each.results["dependence"][statistic]["product"]["loses_most"] for each in runs
            ]
            winners[Path(folder).name, statistic] = Counter(" or ".join(each) for each in named)
    print()
    print_header("Images", "Statistic", "Loses most without")
    for names, counts in winners.items():
        print_row([*names, ", ".join(f"{verdict} ({n})" for verdict, n in counts.most_common())])


def _estimates(analysis: patchica.Analysis) -> Iterator[Estimate]:
    def estimate(kind: str, name: str, interval: dict[str, float]) -> Estimate:
        return kind, name, interval["value"], interval["low"], interval["high"]

    for statistic, errors in analysis.results["dependence"].items():
        for model in ("product", "best", "readable"):
            for key in ("error_interval", "held_out_interval"):
                yield estimate("Errors", f"{statistic} {model} {key}", errors[model][key])
        yield estimate("Differences", statistic, errors["best"]["gain_over_product"])
        for descriptor, loss in errors["product"]["loss_without"].items():
            yield estimate("Differences", f"{statistic} {descriptor}", loss)
    for measure, medians in analysis.results["tuning"].items():
        for name, median in medians.items():
            if median:
                yield estimate("Tuning", f"{measure} {name}", median)


def _bands(analysis: patchica.Analysis, first: patchica.Analysis) -> Iterator[Estimate]:
    """At places that the first seed's pairs fix."""
    for statistic, model in analysis.models.items():
        places = first.models[statistic].bands
        for index, at in enumerate(places.rugs[:, _CURVE_PERCENTILES]):
            level = model.log_curve(index, model.bands.rugs[index]).mean()
            reaches = np.interp(at, model.bands.grids[index], model.bands.reaches[index])
            for place, value, reach in zip(
                at, model.log_curve(index, at) - level, reaches, strict=True
            ):
                yield "Curves", f"{statistic} {index} {place}", value, value - reach, value + reach
