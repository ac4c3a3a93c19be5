"""Ctrl-C and SIGTERM, which end a command within two seconds and leave no output half made."""

import os
import signal
import socket
import threading
import time

from patchica.common.output import wait_for_drafts

_GRACE_SECONDS = 1
_STANDARD_ERROR = 2
_INTERRUPTED = 128 + signal.SIGINT  # the exit status that shells expect
_SHOW_CURSOR = b"\x1b[?25h\n"


def stop_on_signals() -> None:
    """Python answers a signal only between calls, and one into LAPACK can take a minute."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It then cleans up, as on Ctrl-C.
    listener, caller = socket.socketpair()
    caller.setblocking(False)
    signal.set_wakeup_fd(caller.detach())
    threading.Thread(target=_end_after_grace, args=(listener,), daemon=True).start()


def _end_after_grace(listener: socket.socket) -> None:
    while listener.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(_GRACE_SECONDS)
    with wait_for_drafts():
        if os.isatty(_STANDARD_ERROR):  # The progress bars hid the cursor.
            os.write(_STANDARD_ERROR, _SHOW_CURSOR)
        os._exit(_INTERRUPTED)
