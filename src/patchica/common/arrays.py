"""The array type of all signatures. Shapes stand in the docstrings."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
