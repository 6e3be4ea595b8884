"""SymPy programs a second, in the sandbox and in a fresh interpreter each.

    python benchmarks/sandbox.py [--workers N]

Both sides run the same kinds of program, as many at once, and must print the same. No two programs are
alike. The sandbox's start-up is inside its time. Exits with status 1 if the target is missed.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Sandbox

SPEED_UP_TARGET = 10
SANDBOX_PROGRAMS_A_WORKER = 400
FRESH_PROGRAMS_A_WORKER = 24
EXPRESSIONS = (
    "solve(Eq({n} * x + 7, 3 * x + 2 * {n}), x)",
    "solve(x**2 - {n} * x + 3, x)",
    "solve([x + y - {n}, 2 * x - y - 4], [x, y])",
    "simplify((x**2 - {n} ** 2) / (x - {n}))",
    "factor(expand((x + {n}) ** 2 * (x - y)))",
    "integrate(x**2 + {n} * x, (x, 0, 3))",
    "Matrix([[{n}, 2], [3, 4]]).inv()",
    "binomial({n}, 3) * Rational(1, 7) + sqrt({n})",
)


def programs(count: int) -> list[str]:
    expressions = [EXPRESSIONS[number % len(EXPRESSIONS)].format(n=number + 5) for number in range(count)]
    return [f"from sympy import *\nx, y = symbols('x y')\nprint({one})" for one in expressions]


def in_fresh_interpreter(program: str) -> str:
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=min(8, len(os.sched_getaffinity(0))))
    workers = parser.parse_args().workers

    in_fresh_interpreter(programs(1)[0])  # Neither side pays for a cold disk.
    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as threads:
        expected = list(threads.map(in_fresh_interpreter, programs(FRESH_PROGRAMS_A_WORKER * workers)))
    fresh_rate = len(expected) / (time.perf_counter() - start)

    start = time.perf_counter()
    with Sandbox(Programs(), workers) as sandbox:
        sandbox.start()
        start_up = time.perf_counter() - start
        outcomes = sandbox.run(programs(SANDBOX_PROGRAMS_A_WORKER * workers))
    rate = len(outcomes) / (time.perf_counter() - start)
    if any(one.error for one in outcomes) or [one.output for one in outcomes[: len(expected)]] != expected:
        sys.exit("The sandbox's results differ from a fresh interpreter's.")

    missed = rate < SPEED_UP_TARGET * fresh_rate
    print(f"{workers} workers")
    print(f"Fresh interpreters {fresh_rate:7.1f} programs a second ({len(expected)} programs)")
    print(f"Sandbox            {rate:7.1f} programs a second ({len(outcomes)}, start-up {start_up:.1f} s)")
    print(f"Speed-up           {rate / fresh_rate:7.1f}x{'  MISSED' if missed else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
