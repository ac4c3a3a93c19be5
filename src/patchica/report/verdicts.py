"""The comparisons of an analysis in words, for its page and for the terminal.

Each names a winner only if the 95% interval of the paired difference leaves out zero. The
command line imports this before `--help`, so it does without NumPy.
"""

from collections.abc import Mapping
from typing import Any

Record = Mapping[str, Any]


def most_needed(product: Record) -> str:
    """Such as "loses most without overlap", from a product model's entry in `results.json`."""
    (first, *rivals), lead = product["loses_most"], product["lead"]
    margin = f"{with_interval(lead)} more than without {lead['over']}"
    if not rivals:
        return f"loses most without {first}: {margin}"
    listed = f"{', '.join([first, *rivals[:-1]])} and {rivals[-1]}"
    return (
        f"has no clearly most needed descriptor among {listed}: without {first} it loses {margin}"
    )


def standing(model: Record) -> str:
    """How a model's held-out predictions stand to the product model's, from its entry."""
    gain = model["gain_over_product"]
    if gain["low"] > 0:
        return "better"
    return "worse" if gain["high"] < 0 else "no clear difference"


def with_interval(interval: Record) -> str:
    return "{value:z.3f} ({low:z.3f} to {high:z.3f})".format_map(interval)
