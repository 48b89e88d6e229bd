"""A worker process: it takes calls, and sends back results, logs, warnings and prints."""

import io
import logging
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from typing import Any

import cloudpickle

from metaopt.core.errors import InputError
from metaopt.garbage import collect_less_often

log = logging.getLogger("metaopt")

_parent: Any = None
_kept: Any = None
_sending = threading.Lock()


def tell_parent(*news: Any) -> None:
    """From within a call in a worker process, pass these to the caller's `listener`."""
    _send("news", *news)


def _send(kind: str, *contents: Any) -> None:
    message = cloudpickle.dumps((kind, contents))
    with _sending:
        _parent.send_bytes(message)


class _LogToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send("log", record.levelno, record.getMessage())


class _PrintToParent(io.TextIOBase):
    def write(self, text: str) -> int:
        _send("print", text)
        return len(text)


def serve(parent: Any) -> None:
    """Take calls from the parent's pipe until it closes."""
    import multiprocessing

    global _parent
    _parent, calls = parent, queue.SimpleQueue[bytes]()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    multiprocessing.current_process().daemon = False  # so a fitness may start its own
    collect_less_often()
    log.addHandler(_LogToParent())
    log.setLevel(logging.INFO)
    log.propagate = False
    sys.stdout = _PrintToParent()
    warnings.showwarning = lambda text, *where: _send("warning", str(text), *where[:3])

    def listen() -> None:
        # The pipe closes when the parent ends, however it does.
        with suppress(EOFError, OSError):
            while True:
                calls.put(parent.recv_bytes())
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while call := calls.get():
        try:
            function, arguments = pickle.loads(call)
            value = function(_kept, *arguments)
            _send("returned", value)
        except Exception as error:
            if not isinstance(error, InputError):
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            _send("raised", error)


def unpack(_: Any, parcel: bytes) -> None:
    """The call that replaces what this process keeps."""
    global _kept
    _kept = None
    build, parts = pickle.loads(parcel)
    _kept = build(*parts)
