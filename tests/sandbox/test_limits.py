"""Each program here is bounded, so that a broken guard fails a test and harms nothing."""

import os
import subprocess
import sys
import time

import pytest

from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Outcome, Sandbox

SECONDS = 0.3
TOO_SLOW = "TimeoutError: the program ran for more than 0.3 s"
TOO_BIG = "MemoryError: the program needed more than 64 MiB"
# Some builds of Python have no `os.memfd_create`.
MEMORY_FILE = """import ctypes
if ctypes.CDLL(None, use_errno=True).memfd_create(b"store", 0) < 0:
    raise OSError(ctypes.get_errno(), "refused")"""
SPIN = "import time\nend = time.time() + 30\nwhile time.time() < end: pass"


@pytest.fixture(scope="module")
def tight():
    with Sandbox(Programs(seconds=SECONDS, memory_mib=64), workers=1) as sandbox:
        sandbox.start()
        yield sandbox


@pytest.mark.parametrize(
    ("program", "error"),
    [
        (SPIN, TOO_SLOW),
        (
            "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n" + SPIN,
            TOO_SLOW,
        ),
        ("import os\nos.closerange(0, 64)\n" + SPIN, TOO_SLOW),
        ("9 ** 9 ** 8", TOO_SLOW),
        ("import time\ntime.sleep(30)", TOO_SLOW),
        ("import time\nfor _ in range(30_000): time.sleep(0.001)", TOO_SLOW),
        ("import threading\nthreading.Event().wait(30)", TOO_SLOW),
        ("blocks = [bytes(1 << 20) for _ in range(256)]", TOO_BIG),
        ("import numpy\nnumpy.zeros(1 << 25)", TOO_BIG),
        ("import mmap\nmmap.mmap(-1, 256 << 20)", "OSError: [Errno 12]"),
        (MEMORY_FILE, "PermissionError"),
        ("import os\nfor _ in range(3): os.fork()", "PermissionError"),
        ("import subprocess\nsubprocess.run(['true'])", "PermissionError"),
        ("import os\nos.execv('/bin/true', ['true'])", "PermissionError"),
        ("import threading\nthreading.Thread(target=print).start()", "RuntimeError: can't start new thread"),
        ("for _ in range(10_000): print('x' * 1000)", "OutputError: the program printed more than 1 MiB"),
        ("def f(): f()\nf()", "RecursionError"),
        (
            "import ctypes\nctypes.string_at(0)",
            "Crash: the program was ended by a signal (Segmentation fault)",
        ),
    ],
)
def test_a_runaway_ends_quickly_and_the_next_program_runs(tight, program, error):
    start = time.monotonic()
    runaway, following = tight.run([program, "ans = 1"])
    assert time.monotonic() - start < 10
    assert runaway.error.startswith(error) and len(runaway.output) <= 1000
    assert following == Outcome("", answer="1")


def test_tests_have_the_same_limits(tight):
    assert [outcome.error for outcome in tight.passes([(SPIN, ""), ("", SPIN)])] == [TOO_SLOW] * 2


def test_the_libraries_do_not_count_as_memory(tight):
    assert tight.run(["len(bytes(56 << 20)) >> 20"])[0].answer == "56"


def test_waiting_for_a_busy_processor_is_not_counted(tight):
    server = int(tight.run(["import os\nos.getppid()"])[0].answer)
    cores = os.sched_getaffinity(server)
    rivals = [subprocess.Popen([sys.executable, "-S", "-c", SPIN]) for _ in range(4)]
    try:
        for process in (server, *(rival.pid for rival in rivals)):
            os.sched_setaffinity(process, {min(cores)})
        start = time.monotonic()
        (outcome,) = tight.run(["import time\nwhile time.process_time() < 0.2: pass"])
        elapsed = time.monotonic() - start
    finally:
        os.sched_setaffinity(server, cores)
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert outcome.error is None and elapsed > SECONDS
