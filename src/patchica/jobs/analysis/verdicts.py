"""The comparisons of an analysis in words, for its report and for the terminal.

Each names a winner only if the 95% interval of the paired difference leaves out zero.
"""

from patchica.common.intervals import Interval
from patchica.dependence.errors import ProductErrors, RivalErrors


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


def with_interval(interval: Interval) -> str:
    return f"{interval.value:z.3f} ({interval.low:z.3f} to {interval.high:z.3f})"
