"""The options of `fit_gabors`."""

from dataclasses import dataclass
from typing import Annotated

from patchica.common.options import About, Options


@dataclass(frozen=True, kw_only=True)
class BankSettings(Options):
    """How an array becomes a bank of filters."""

    key: Annotated[str | None, About("Which array of the file, if several could be a bank.")] = None
    axes: Annotated[
        str | None,
        About(
            "What the axes are, if the shape leaves that open: k filters, h rows, w columns and c "
            "channels, as in kchw. Commas part the axes where some are flattened, as in wh,k."
        ),
    ] = None
    shape: Annotated[
        tuple[int, int] | None, About("The height and width of flattened filters, unless square.")
    ] = None
