"""Arlt and Brause's Fig. 1."""

import numpy as np
from matplotlib.figure import Figure

from patchica.principal.letter_experiment import LetterExperiment
from patchica.principal.letters import NAMES, letters
from patchica.report.colors import BLUE
from patchica.report.mosaics import draw_tiles, peak_scaled


def primitives(experiment: LetterExperiment) -> Figure:
    figure = Figure((10, 3.2), layout="tight")
    rows = {
        "a) The primitives": letters(),
        "b) The eigenimages": experiment.eigenimages,
        "c) The primitives that the Hebbian network recovers": experiment.recovered,
    }
    for axes, (title, pictures) in zip(figure.subplots(3), rows.items(), strict=True):
        draw_tiles(axes, -peak_scaled(pictures.reshape(-1, 8, 8)), len(pictures), gap=1)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, loc="left", fontsize=10)
    return figure


def distributions(experiment: LetterExperiment) -> Figure:
    figure = Figure((9, 3), layout="tight")
    typical = np.argsort(experiment.table["blur"].to_numpy())[len(NAMES) // 2]
    panels = {
        "d) The first whitened PCA component": experiment.first_principal,
        f"e) The ICA component of {NAMES[typical]}": experiment.independent[:, typical],
    }
    for axes, (title, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        counts, edges = np.histogram(values, 256)
        axes.stairs(counts / len(values), edges, fill=True, color=BLUE)
        axes.set(xlabel="Value", ylabel="Share of the samples")
        axes.set_title(title, loc="left", fontsize=10)
    return figure
