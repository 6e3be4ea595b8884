"""What a program can import: the standard library, SymPy, mpmath and NumPy."""

import importlib
import os
import random
import sys
import sysconfig
import warnings
from contextlib import suppress
from pathlib import Path

import mpmath  # type: ignore[import-untyped, unused-ignore]
import numpy
import sympy
import sympy.core.random

from mathmill_workloads.sandbox.answers import written

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_INSTALLED_PACKAGES = {"site-packages", "dist-packages"}
# These are common, or need a system library that a program could not open.
_PRELOADED = (
    "array bisect cmath collections copy dataclasses datetime decimal fractions hashlib heapq mmap "
    "numpy.fft numpy.linalg numpy.polynomial numpy.random socket statistics string sympy.abc typing zlib"
)


def readable_paths() -> list[Path]:
    """Other installed packages stay closed: some ship benchmarks with their answers."""
    standard = [path for path in _STANDARD_LIBRARY.iterdir() if path.name not in _INSTALLED_PACKAGES]
    return [path for path in standard + _library_folders() if path.exists()]


def listable_folders() -> list[Path]:
    return [_STANDARD_LIBRARY, *_library_folders()]


def prepare() -> None:
    """Does once, in the server, what most programs would otherwise wait for."""
    warnings.simplefilter("ignore")
    for name in _PRELOADED.split():
        with suppress(ImportError):  # Python may be built without it.
            importlib.import_module(name)
    numpy.set_printoptions(legacy="1.25")  # 2.5, not np.float64(2.5).
    sys.set_int_max_str_digits(0)
    # NumPy and `uuid` ask for this. The system call would also give away the host's name.
    machine = os.uname_result(("Linux", "sandbox", "", "", os.uname().machine))
    os.uname = lambda: machine
    _fix_seeds()
    _warm_up()
    sys.path[:] = [str(folder) for folder in _standard_folders()]
    sys.argv[:] = ["program"]


def reseed() -> None:
    """Python seeds `random` afresh after a fork."""
    random.seed(0)


def _standard_folders() -> list[Path]:
    extensions = [Path(path) for path in sys.path if path.endswith("lib-dynload")]
    return [_STANDARD_LIBRARY, *(folder for folder in extensions if folder.exists())]


def _library_folders() -> list[Path]:
    return [*_standard_folders()[1:], *(Path(package.__path__[0]) for package in (mpmath, numpy, sympy))]


def _fix_seeds() -> None:
    reseed()
    numpy.random.seed(0)
    # Where `default_rng()` finds a seed when given none.
    vars(numpy.random.bit_generator)["randbits"] = random.Random(0).getrandbits
    sympy.core.random.seed(0)
    sympy.Dummy._base_dummy_index = 1_000_000  # Drawn at import, and part of each dummy's hash.


def _warm_up() -> None:
    """SymPy imports much of itself, and fills its dispatch tables, on first use."""
    x, y = sympy.symbols("x y")
    results = [
        sympy.solve(sympy.Eq(x**2 - 2 * x, 1), x),
        sympy.solve([x + y / 2 - 3, x - 0.5 * y - 1], [x, y]),
        sympy.solveset(x**2 < 4, x, sympy.Reals),
        sympy.simplify(sympy.sin(x) ** 2 + sympy.cos(x) ** 2 + (x**2 - 1) / (x - 1)),
        sympy.factor(sympy.expand((x + y) ** 3)),
        sympy.integrate(x * sympy.exp(x), (x, 0, 1)),
        sympy.limit(sympy.sin(x) / x, x, 0),
        sympy.summation(x**2, (x, 1, y)),
        sympy.Matrix([[1, 2], [3, 4]]).inv(),
        sympy.sqrt(8).evalf(),
        numpy.linalg.solve(numpy.eye(2), numpy.ones(2)),
    ]
    for result in results:
        written(str(result))
