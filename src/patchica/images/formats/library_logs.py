"""What the decoding libraries log about a file, which patchica reports in its own words."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_IMAGECODECS = logging.getLogger("imagecodecs")  # also gets the warnings of libpng
_TIFFFILE = logging.getLogger("tifffile")


@contextmanager
def unprinted_logs() -> Iterator[None]:
    """Python prints a record that meets no handler, so these meet one that does nothing.

    Handlers that the user has set up still get the records. The handler is there only for this
    block, and for all threads, since tifffile decodes on threads of its own.
    """
    handler = logging.NullHandler()
    false_alarms = _FalseAlarms()
    _IMAGECODECS.addFilter(false_alarms)
    _IMAGECODECS.addHandler(handler)
    _TIFFFILE.addHandler(handler)
    try:
        yield
    finally:
        _TIFFFILE.removeHandler(handler)
        _IMAGECODECS.removeHandler(handler)
        _IMAGECODECS.removeFilter(false_alarms)


class _FalseAlarms(logging.Filter):
    """libpng says this of every interlaced file from imagecodecs, and then reads it right."""

    def filter(self, record: logging.LogRecord) -> bool:
        return "Interlace handling should be turned on" not in record.getMessage()
