"""The worker process. It reads one JSON comparison a line, and answers each with two JSON lines:
null when it starts, then true, false or the text of an error.
"""

import fcntl
import json
import logging
import os
import platform
import resource
import signal
import sys
import warnings
from contextlib import suppress

from mathmill_workloads.grading.equality import Comparison, decide

_MEMORY_LIMIT = 1 << 30


def serve(lifeline: int) -> None:
    if platform.system() == "Linux":
        _die_with_parent(lifeline)
        _limit_memory()
    else:  # macOS ignores SIGIO by default, and refuses so small an address space.
        _poll_parent(lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()
    warnings.simplefilter("ignore")
    replies, sys.stdout = sys.stdout, sys.stderr

    from mathmill_workloads.grading.symbolic import symbolically_equal

    # The first comparison builds the parser's tables and finishes SymPy's imports: that is start-up too.
    symbolically_equal("x+1", "x")
    for request in sys.stdin:
        print("null", file=replies, flush=True)
        outcome: bool | str
        try:
            outcome = decide(Comparison(*json.loads(request)), symbolically_equal)
        except Exception as error:
            # Only the type: printing a SymPy expression can itself take for ever.
            outcome = f"comparison failed with {type(error).__name__}"
        print(json.dumps(outcome), file=replies, flush=True)


def _die_with_parent(lifeline: int) -> None:
    """Has the kernel end this process, by SIGIO, when the parent's end of the pipe closes.

    A watching thread would starve while a huge power holds the interpreter lock, and
    PR_SET_PDEATHSIG fires as soon as the parent's starting thread ends.
    """
    fatal = (signal.SIGIO, signal.SIGPIPE)
    for number in fatal:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(lifeline, 1)
    except BlockingIOError:
        return
    sys.exit()  # The parent went before the signal was set up.


def _poll_parent(lifeline: int) -> None:
    """Checks the pipe every second. Unlike a thread, a signal handler runs even during a huge power."""

    def check(*_: object) -> None:
        with suppress(BlockingIOError):
            os.read(lifeline, 1)
            os._exit(0)

    os.set_blocking(lifeline, False)
    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)


def _limit_memory() -> None:
    current, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    if current == resource.RLIM_INFINITY or current > _MEMORY_LIMIT:
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT, ceiling))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
