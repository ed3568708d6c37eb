"""Long work: spreading it over the cores, under one kind of progress bar."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from zoo.core.machine import cores


def in_parallel[T, R](
    work: Callable[[T], R],
    items: Sequence[T],
    title: str,
    *,
    workers: int | None = None,
    processes: bool = False,
    share: Callable[[T], float] = lambda _: 0,
) -> Iterator[R]:
    """Each item's result, in order. After an error or a Ctrl-C, no further item is started.

    Args:
        workers: By default one for each core, up to eight. More threads would only wait for Python's lock.
        processes: Whether the workers are processes, which each get a copy of `work`. Else they are threads.
        share: How much of the memory an item needs. Those in work stay within 1, but one may always work.
    """
    workers = workers or min(cores(), 8)
    start: Callable[..., AbstractContextManager[Callable[[T], Future[R]]]] = _threads_for
    if processes:
        from zoo.core.processes import processes_for as start  # Imported late: most commands need none.

    def results(submit: Callable[[T], Future[R]]) -> Iterator[R]:
        started: deque[tuple[Future[R], float]] = deque()
        for item in items:
            need = share(item)
            # Results must not pile up while the caller is the slower one.
            while started and (len(started) > 8 * workers or need + sum(own for _, own in started) > 1):
                yield started.popleft()[0].result()
            started.append((submit(item), need))
        while started:
            yield started.popleft()[0].result()

    with start(work, workers) as submit:
        yield from _with_a_bar(results(submit), len(items), title)


@contextmanager
def _threads_for[T, R](work: Callable[[T], R], workers: int) -> Iterator[Callable[[T], Future[R]]]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield lambda item: pool.submit(work, item)
    finally:
        pool.shutdown(cancel_futures=True)


def _with_a_bar[R](results: Iterator[R], count: int, title: str) -> Iterable[R]:
    if count < 10:  # Loading the bar would be a noticeable part of so short a wait.
        return results
    from tqdm import tqdm

    pause = 0.2 if sys.stderr.isatty() else 30  # A log file needs only a sign of life.
    return tqdm(results, title, count, leave=False, delay=pause, mininterval=pause, maxinterval=pause)
