"""The options of `compare`."""

from dataclasses import dataclass
from typing import Annotated

from patchica.codec.settings import MODEL_TYPES, ModelChoice
from patchica.common.errors import InputError, require_whole
from patchica.common.options import About
from patchica.common.settings import Reading

_USUAL_BOUND = 2
_MAX_BOUND = 127  # JPEG-LS's, at 8 bits


@dataclass(frozen=True, kw_only=True)
class ComparisonSettings(Reading):
    model: Annotated[
        ModelChoice,
        About("A model from `patchica.train`, in place of the one that ships.", takes=MODEL_TYPES),
    ] = None
    grey: Annotated[bool, About("Code only the luma.")] = False
    exact: Annotated[
        bool, About("Compare exact and bounded-error sizes, with PNG, JPEG XL and JPEG-LS.")
    ] = False
    max_error: Annotated[
        int | None, About(f"The bound that `exact` tries; by default {_USUAL_BOUND}.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exact and (self.grey or self.model is not None):
            raise InputError(
                "`exact=True` codes images as they are, without a model. Leave out `grey` and "
                "`model`."
            )
        if self.max_error is not None and not self.exact:
            raise InputError(
                "`max_error` is a part of the exact comparison. Pass `exact=True` too."
            )
        require_whole("`max_error`", self.bound, 0)
        if not 1 <= self.bound <= _MAX_BOUND:
            raise InputError(f"`max_error` must be from 1 to {_MAX_BOUND} here, as for JPEG-LS.")

    @property
    def bound(self) -> int:
        return _USUAL_BOUND if self.max_error is None else self.max_error
