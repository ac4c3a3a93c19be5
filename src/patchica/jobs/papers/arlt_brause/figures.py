"""Arlt and Brause's Fig. 1."""

import numpy as np

from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE
from patchica.drawing.mosaics import draw_tiles, peak_scaled
from patchica.principal.letter_experiment import LetterExperiment
from patchica.principal.letters import NAMES, letters


def primitives(canvas: Canvas, experiment: LetterExperiment) -> None:
    rows = {
        "a) The primitives": letters(),
        "b) The eigenimages": experiment.eigenimages,
        "c) The primitives that the Hebbian network recovers": experiment.recovered,
    }
    panels = canvas.grid((10, 3.2), 3, 1).ravel()
    for axes, (title, pictures) in zip(panels, rows.items(), strict=True):
        draw_tiles(axes, -peak_scaled(pictures.reshape(-1, 8, 8)), len(pictures), gap=1)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, loc="left", fontsize=10)


def distributions(canvas: Canvas, experiment: LetterExperiment) -> None:
    typical = np.argsort(experiment.table["blur"].to_numpy())[len(NAMES) // 2]
    panels = {
        "d) The first whitened PCA component": experiment.first_principal,
        f"e) The ICA component of {NAMES[typical]}": experiment.independent[:, typical],
    }
    for axes, (title, values) in zip(canvas.row((9, 3), 2), panels.items(), strict=True):
        counts, edges = np.histogram(values, 256)
        axes.stairs(counts / len(values), edges, fill=True, color=BLUE)
        axes.set(xlabel="Value", ylabel="Share of the samples")
        axes.set_title(title, loc="left", fontsize=10)
