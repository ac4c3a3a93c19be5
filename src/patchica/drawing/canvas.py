"""Where a figure is drawn: in a Matplotlib figure of its own, or in axes of the user's."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec

from patchica.common.arrays import Array
from patchica.common.errors import InputError

Inches = tuple[float, float]
Sharing = bool | Literal["row", "col"]
UserAxes = Axes | Sequence[Axes] | Array | None

STYLE: dict[Any, Any] = {"axes.spines.top": False, "axes.spines.right": False, "grid.color": "0.92"}


class Canvas:
    """Hands out the panels of one figure. The `inches` are for a figure of its own."""

    figure: Figure  # once the panels have been handed out

    def __init__(self, ax: UserAxes = None, new_figure: Callable[..., Figure] = Figure) -> None:
        self._given = None if ax is None else list(np.ravel(np.array(ax, object)))
        self._new_figure = new_figure
        if self._given is not None and not all(isinstance(each, Axes) for each in self._given):
            raise InputError(f"`ax` takes Matplotlib axes, not {type(ax).__name__}.")

    def axes(self, inches: Inches) -> Axes:
        return self.grid(inches, 1, 1)[0, 0]

    def row(self, inches: Inches, columns: int, *, sharey: bool = False) -> Array:
        return self.grid(inches, 1, columns, sharey=sharey)[0]

    def grid(
        self,
        inches: Inches,
        rows: int,
        columns: int,
        *,
        sharex: Sharing = False,
        sharey: Sharing = False,
        layout: str = "tight",
    ) -> Array:
        """The panels, as (rows, columns)."""
        if self._given is None:
            self.figure = self._new_figure(figsize=inches, layout=layout)
            return self.figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False)
        count, given = rows * columns, self._given
        if len(given) == 1 and count > 1:
            given = _divided(given[0], rows, columns)
        if len(given) != count:
            raise InputError(
                f"This figure has {count} panel{'s' if count > 1 else ''}, and `ax` has "
                f"{len(given)} axes. Pass a single one, or one for each panel."
            )
        self.figure = given[0].get_figure(root=True)
        panels = np.array(given, object).reshape(rows, columns)
        _share(panels, "x", sharex)
        _share(panels, "y", sharey)
        return panels


def plot(draw: Callable[[Canvas], None], ax: UserAxes) -> Figure:
    """Draw for a Python caller. A new figure is pyplot's, so that `show` and notebooks see it."""
    canvas = Canvas(ax, _pyplot_figure)
    with matplotlib.rc_context(STYLE if ax is None else {}):
        draw(canvas)
    return canvas.figure


def _pyplot_figure(**options: Any) -> Figure:
    from matplotlib import pyplot  # It chooses a backend, which reports do without.

    return pyplot.figure(**options)


def _divided(axes: Axes, rows: int, columns: int) -> list[Axes]:
    """Panels in the place of the axes, which become the first of them."""
    figure, place = axes.figure, axes.get_subplotspec()
    if place is None:
        left, bottom, right, top = axes.get_position().extents
        place = GridSpec(1, 1, left=left, bottom=bottom, right=right, top=top)[0]
    gaps: dict[str, Any] = {} if figure.get_layout_engine() else {"wspace": 0.35, "hspace": 0.45}
    cells = place.subgridspec(rows, columns, **gaps)
    axes.set_subplotspec(cells[0])
    return [axes, *(figure.add_subplot(cells[index]) for index in range(1, rows * columns))]


def _share(panels: Array, axis: Literal["x", "y"], sharing: Sharing) -> None:
    """As `Figure.subplots` would have. Axes that the user has joined to others stay as they are."""
    groups = {
        False: panels.reshape(-1, 1),
        True: panels.reshape(1, -1),
        "row": panels,
        "col": panels.T,
    }
    for first, *others in groups[sharing]:
        for axes in others:
            joined = axes.get_shared_x_axes() if axis == "x" else axes.get_shared_y_axes()
            if len(joined.get_siblings(axes)) == 1:
                getattr(axes, f"share{axis}")(first)
