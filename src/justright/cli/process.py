"""How a command behaves as a process: exit status, interrupts and standard streams."""

import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from justright.errors import InputError

BAD_INPUT, CRASHED = 2, 3
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How long an interrupted command may take to unwind before it is ended.
GRACE_SECONDS = 1.0


def tell(message: object) -> None:
    """One line on standard error."""
    from justright.report.words import printable

    with suppress(OSError):
        print(printable(message, sys.stderr.encoding), file=sys.stderr, flush=True)


@contextmanager
def supervised() -> Iterator[None]:
    """Turn whatever goes wrong inside the block into one sentence and an exit status."""
    try:
        with _interruptible(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            yield
    except InputError as error:
        _fail(BAD_INPUT, str(error))
    except MemoryError:
        _fail(BAD_INPUT, "Memory ran out. Try --stream, a lower --degree or fewer --features.")
    except (Exception, SystemExit) as error:
        _fail(
            CRASHED,
            f"justright failed with {type(error).__name__}: {str(error).rstrip('.')}. "
            "Please report it, with the details that JUSTRIGHT_DEBUG=1 shows.",
        )


@contextmanager
def importing() -> Iterator[None]:
    """Import faster: what imports create lasts until exit, so no garbage collection need see it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _fail(status: int, message: str) -> NoReturn:
    if os.environ.get("JUSTRIGHT_DEBUG"):
        traceback.print_exc()
    tell(f"Error: {message}")
    raise SystemExit(status)


@contextmanager
def _interruptible() -> Iterator[None]:
    """End the process on Ctrl-C, without waiting for the fits that are under way.

    Python handles a signal only between the main thread's instructions, and a fit in C can hold
    that thread for minutes. So a second thread hears of the signal through the wake-up socket.
    """
    received: list[int] = []
    # Exit handlers do not run after an interrupt, so temporary files are kept in one place.
    outer, scratch = tempfile.tempdir, tempfile.mkdtemp(prefix="justright-")
    tempfile.tempdir = scratch
    # joblib's tracker frees what stopped workers leave behind, and need not say so.
    filters = os.environ.get("PYTHONWARNINGS", "")
    os.environ["PYTHONWARNINGS"] = f"ignore:resource_tracker,{filters}".rstrip(",")

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def watch() -> None:
        with heard:
            while numbers := heard.recv(1):
                if numbers[0] in STOP_SIGNALS:
                    time.sleep(GRACE_SECONDS)
                    _end(numbers[0], scratch)

    heard, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    earlier_wakeup = signal.set_wakeup_fd(wakeup.fileno())
    earlier = {number: signal.signal(number, interrupt) for number in STOP_SIGNALS}
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        # Asked of the handler, because a library may have swallowed or reworded the exception.
        if received:
            _end(received[0], scratch)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_wakeup)
        wakeup.close()
        tempfile.tempdir = outer
        shutil.rmtree(scratch, ignore_errors=True)


def _end(signal_number: int, scratch: str) -> NoReturn:
    try:
        if multiprocessing := sys.modules.get("multiprocessing"):
            for worker in multiprocessing.active_children():
                worker.terminate()
        shutil.rmtree(scratch, ignore_errors=True)
        if os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # The progress bar may have hidden the cursor.
    finally:
        os._exit(128 + signal_number)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what a model prints, from Python, C or a worker, out of the command's own output."""
    sys.stdout.flush()
    own = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(own, 1)
        os.close(own)


@contextmanager
def writing_stdout() -> Iterator[None]:
    """Leave the block quietly if the reader has gone, as `head` does."""
    try:
        yield
        sys.stdout.flush()
    except (OSError, SystemExit) as error:  # Rich answers a closed pipe with SystemExit.
        # Python would try the unwritten bytes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error
