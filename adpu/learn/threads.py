"""Independent tasks, each on cores of its own.

Threads that share one operation all wait for the slowest, so a core that another user has taken
holds up the rest many times a step. Threads with a task each never wait.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import TypeVar

import torch

from adpu.learn.hardware import Hardware

Item = TypeVar("Item")
Step = TypeVar("Step")


def one_core_each(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Do the work on every item, on as many at a time as torch has threads."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads, "adpu", torch.set_num_threads, (1,)) as pool:
        list(pool.map(work, items))
    torch.set_num_threads(threads)


def side_by_side(
    tasks: Sequence[Iterator[Step]], report: Callable[[Step], None], hardware: Hardware, most: int
) -> None:
    """Step through the tasks in threads, reporting each step in the caller's.

    An error or Ctrl-C begins no further step. The tasks share torch's random numbers, so their
    results must not depend on those.
    """
    threads = torch.get_num_threads()
    workers = min(threads, len(tasks), most)
    if workers < 2 or hardware.device.type != "cpu" or hardware.processes.size > 1:
        for one in chain(*tasks):
            report(one)
        return
    pool = ThreadPoolExecutor(workers, "adpu", torch.set_num_threads, (threads // workers,))
    waiting = iter(tasks)
    running: dict[Future[Step | None], Iterator[Step]] = {}
    try:
        with torch.random.fork_rng([]), pool:
            while True:
                for task in islice(waiting, workers - len(running)):
                    running[pool.submit(next, task, None)] = task
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    task = running.pop(future)
                    if (step := future.result()) is not None:
                        report(step)
                        running[pool.submit(next, task, None)] = task
    finally:
        torch.set_num_threads(threads)  # a worker's choice is also what later threads start with
