"""Runs an adpu command again and again, with SIGKILL at a random write, until it gets through.

Each try is a fork of this process, so that torch is imported only once. It prints the kind of
file that was being written at each kill.
"""

import itertools
import os
import random
import signal
import sys
from pathlib import Path

from adpu.cli import main
from adpu.learn import cross_fit
from adpu.workflows import train  # noqa: F401


def die_at_write(number, before):
    writes, replace = itertools.count(1), Path.replace

    def dying(partial, target):
        dies = next(writes) == number
        if not (dies and before):
            replace(partial, target)
        if dies:
            print(Path(target).suffix, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    Path.replace = dying


if __name__ == "__main__":
    cross_fit.SECONDS_BETWEEN_CHECKPOINTS = 0
    generator = random.Random(0)
    for attempt in itertools.count():
        # Later tries live longer, since each one first rewrites the files that describe the run.
        number, before = generator.randint(1, 14 + attempt), generator.random() < 0.5
        if (child := os.fork()) == 0:
            die_at_write(number, before)
            os._exit(main(sys.argv[1:]))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            sys.exit(status)
