"""Stop the process promptly on SIGTERM or SIGINT, whatever its threads are computing."""

import os
import signal
import sys
import threading
import time

EXIT_SIGNAL_BASE = 128  # by the shell's convention, the signal's number is added to this
_CLEANUP_TIMEOUT_SECONDS = 0.75


def install_signal_handlers() -> None:
    """Make SIGTERM unwind the stack as SIGINT does, and exit without unwinding if either takes too long.

    Python runs a handler only when the main thread returns from a kernel, and the unwinding waits for the workers.
    The wake-up descriptor is written at once. Exiting at any moment is safe: each record of the store is flushed when
    it is complete, and no other file has its final name before it is.
    """
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)
    threading.Thread(target=_exit_after_signal, args=(read_descriptor,), daemon=True).start()
    signal.signal(signal.SIGTERM, lambda signal_number, frame: sys.exit(EXIT_SIGNAL_BASE + signal_number))


def _exit_after_signal(wakeup_descriptor: int) -> None:
    signal_number = None
    while signal_number not in (signal.SIGTERM, signal.SIGINT):
        [signal_number] = os.read(wakeup_descriptor, 1)
    time.sleep(_CLEANUP_TIMEOUT_SECONDS)
    os._exit(EXIT_SIGNAL_BASE + signal_number)
