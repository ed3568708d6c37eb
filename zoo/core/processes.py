"""Worker processes that get their work once, and never outlive the command."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.core.machine import keep_freed_memory

_work: Callable[[Any], Any]


@contextmanager
def processes_for(work: Callable[[Any], Any], workers: int) -> Iterator[Callable[[Any], Future[Any]]]:
    """Gives the function that submits an item. Only the main thread may use this, as it handles Ctrl-C."""
    os.environ["PYTHONSAFEPATH"] = "1"  # Or a user's select.py would be imported in place of Python's.
    with tempfile.TemporaryDirectory() as folder:
        # Through a pipe, each worker would keep the next one waiting until it had read all of it.
        (file := Path(folder, "work")).write_bytes(pickle.dumps(work))
        # A fork is unsafe once libraries have started threads, and Windows has none.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (file,))
        try:
            with _on_ctrl_c(signal.SIG_IGN):  # The workers inherit that, and leave a Ctrl-C to the command.
                for _ in range(workers):
                    pool.submit(int)  # The pool starts a worker only when it is handed something to do.
            yield lambda item: pool.submit(_do, item)
        finally:
            with _on_ctrl_c(signal.SIG_DFL):  # A second one ends the command at once, and its workers with it.
                pool.shutdown(cancel_futures=True)


@contextmanager
def _on_ctrl_c(handler: signal.Handlers) -> Iterator[None]:
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _start(file: Path) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it is not inherited.
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    keep_freed_memory()
    _work = pickle.loads(file.read_bytes())


def _do(item: Any) -> Any:
    return _work(item)


def _end_with_the_command() -> None:
    if command := multiprocessing.parent_process():
        command.join()
        os._exit(1)
