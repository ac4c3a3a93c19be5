"""The comparisons of an analysis in words, for its report and for the terminal.

Each names a winner only if the 95% interval of the paired difference leaves out zero.
"""

from patchica.common.intervals import Interval
from patchica.dependence.errors import ProductErrors, RivalErrors
from patchica.dependence.survival import Survival


def most_needed(product: ProductErrors) -> str:
    """Such as "loses most without overlap"."""
    first, *rivals = product.loses_most
    margin = f"{with_interval(product.lead.margin)} more than without {product.lead.over}"
    if not rivals:
        return f"loses most without {first}: {margin}"
    listed = f"{', '.join([first, *rivals[:-1]])} and {rivals[-1]}"
    return (
        f"has no clearly most needed descriptor among {listed}: without {first} it loses {margin}"
    )


def standing(model: RivalErrors) -> str:
    """How a model's held-out predictions stand to the product model's."""
    return {1: "better", 0: "no clear difference", -1: "worse"}[model.gain_over_product.sign]


def surviving(survival: Survival) -> str:
    """Such as "48% (41% to 55%) survives scrambling, which leaves 52% for edges to explain"."""
    if survival.share is None or survival.left is None:
        return "too little stands above the sampling noise to tell what survives scrambling"
    return (
        f"{with_interval(survival.share, 'z.0%')} survives scrambling, which leaves "
        f"{survival.left.value:z.0%} for edges to explain"
    )


def with_interval(interval: Interval, style: str = "z.3f") -> str:
    return f"{interval.value:{style}} ({interval.low:{style}} to {interval.high:{style}})"
