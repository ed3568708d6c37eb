"""Gathering the crops of several threads into one batch, which a GPU needs to be busy."""

import threading
from collections import deque
from concurrent.futures import Future

import numpy as np

from zoo.prediction.pipeline import Network

_LARGEST_BATCH = 16  # so that it fits a small GPU


def batched(network: Network) -> Network:
    """The thread whose turn it is takes along those that wait. So no crop is held back for a batch to fill."""
    waiting: deque[tuple[np.ndarray, Future[np.ndarray]]] = deque()
    turn = threading.Lock()

    def run_those_waiting() -> None:
        parts, answers = zip(*(waiting.popleft() for _ in range(min(len(waiting), _LARGEST_BATCH))), strict=True)
        try:
            maps = np.split(network(np.concatenate(parts)), np.cumsum(list(map(len, parts)))[:-1])
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, own in zip(answers, maps, strict=True):
                answer.set_result(own)

    def call(images: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        waiting.append((images, answer))
        with turn:
            while not answer.done():
                run_those_waiting()
        return answer.result()

    return call
