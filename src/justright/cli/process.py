"""How a command behaves as a process: exit status, interrupts and standard streams."""

import errno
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
from contextlib import contextmanager, redirect_stdout, suppress
from typing import IO, Any, NoReturn

from justright.errors import InputError
from justright.report.formatting import printable

GATE_FAILED, BAD_INPUT, CRASHED = 1, 2, 3
STOP_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
# How long an interrupted command may take to unwind before it is ended.
GRACE_SECONDS = 1.0
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def notify(message: object) -> None:
    """One line on standard error."""
    with suppress(OSError):
        print(printable(message, sys.stderr.encoding), file=sys.stderr, flush=True)


@contextmanager
def handling_errors() -> Iterator[None]:
    """Turn whatever goes wrong inside the block into one sentence and an exit status."""
    try:
        with _interruptible(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"Warning: {message}")
            yield
    except MemoryError:
        _fail(BAD_INPUT, "Memory ran out. Try --stream, a lower --degree or fewer --features.")
    except InputError as error:
        _fail(BAD_INPUT, str(error))
    except (Exception, SystemExit) as error:
        if cause := _disk_full(error):
            _fail(BAD_INPUT, f"Cannot write: {cause}. Free some space, or set TMPDIR.")
        _fail(
            CRASHED,
            f"justright failed with {type(error).__name__}: {str(error).rstrip('.')}. "
            "Please report it, with the details that JUSTRIGHT_DEBUG=1 shows.",
        )


def _disk_full(error: BaseException) -> str | None:
    """The system's words for it. Libraries wrap the error, and a worker's comes as text."""
    trace = "".join(traceback.format_exception(error))
    return next((os.strerror(code) for code in _DISK_FULL if f"[Errno {code}]" in trace), None)


@contextmanager
def flushing_streams() -> Iterator[None]:
    """Keep the exit status right when a standard stream cannot be written, even for `--help`."""
    for number, name in enumerate(("stdout", "stderr"), 1):
        if getattr(sys, name) is None:  # It was closed before the start, as by `>&-`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), number)
            setattr(sys, name, os.fdopen(number, "w"))
    try:
        yield
    except SystemExit as ended:
        # Typer answers a closed pipe with 1, which here means a failed gate.
        raise SystemExit(
            0 if isinstance(ended.__context__, BrokenPipeError) else ended.code
        ) from None
    except OSError as error:
        _fail(BAD_INPUT, f"Cannot write to standard output: {error.strerror}.")
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                _discard(stream)


def _discard(stream: IO[str]) -> None:
    """Python would try the unwritten bytes again at exit, and end with status 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def gc_paused() -> Iterator[None]:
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
    notify(f"Error: {message}")
    raise SystemExit(status)


@contextmanager
def _interruptible() -> Iterator[None]:
    """End the process on a stop signal, without waiting for the fits that are under way.

    Python handles a signal only between the main thread's instructions, and a fit in C can hold
    that thread for minutes. So a second thread hears of the signal through the wake-up socket.
    """
    received: list[int] = []
    # Exit handlers do not run after an interrupt, so temporary files are kept in one place.
    try:
        outer, temporary = tempfile.tempdir, tempfile.mkdtemp(prefix="justright-")
    except OSError as error:
        raise InputError(f"Cannot make temporary files: {error.strerror}.") from error
    tempfile.tempdir = temporary
    # joblib's tracker frees what stopped workers leave behind, and need not say so.
    filters = os.environ.get("PYTHONWARNINGS", "")
    os.environ["PYTHONWARNINGS"] = f"ignore:resource_tracker,{filters}".rstrip(",")

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def watch() -> None:
        with receiver:
            while numbers := receiver.recv(1):
                if numbers[0] in STOP_SIGNALS:
                    time.sleep(GRACE_SECONDS)
                    _terminate(numbers[0], temporary)

    receiver, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    earlier_wakeup = signal.set_wakeup_fd(wakeup.fileno())
    # A signal that is ignored stays so: that is how `nohup` works.
    handled = [one for one in STOP_SIGNALS if signal.getsignal(one) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, interrupt) for number in handled}
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        # Asked of the handler, because a library may have swallowed or reworded the exception.
        if received:
            _terminate(received[0], temporary)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_wakeup)
        wakeup.close()
        tempfile.tempdir = outer
        shutil.rmtree(temporary, ignore_errors=True)


def _terminate(signal_number: int, temporary: str) -> NoReturn:
    try:
        if multiprocessing := sys.modules.get("multiprocessing"):
            for worker in multiprocessing.active_children():
                worker.terminate()
        shutil.rmtree(temporary, ignore_errors=True)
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
        with redirect_stdout(sys.stderr):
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
        _discard(sys.stdout)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error
