"""Symbolic comparison by math-verify. It can run for ever, so only workers import it."""

from functools import lru_cache
from typing import Any

from latex2sympy2_extended import NormalizationConfig, normalize_latex
from math_verify import verify
from math_verify.parser import parse_latex_cached
from sympy import Expr
from sympy.core.random import seed

from mathmill_workloads.grading.values import DECIMAL_DIGITS

# Units are already gone, and math-verify's own rule for them would read 4t as 4.
_NORMALIZATION = NormalizationConfig(units=False, malformed_operators=True, nits=True, boxed="none")


def symbolically_equal(gold: str, answer: str) -> bool:
    seed(0)  # SymPy tests some identities at random points.
    parsed = [_parse(gold), _parse(answer)]
    if any(expression is None for expression in parsed):
        return False
    verified = verify(*parsed, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True)
    return bool(verified) and not _differ_in_size(*parsed)


def _differ_in_size(first: Any, second: Any) -> bool:
    """math-verify rounds tiny differences away, and so finds any two tiny numbers equal."""
    if not all(isinstance(value, Expr) and value.is_number and value.is_finite for value in (first, second)):
        return False
    sizes = [abs(value.doit().evalf()) for value in (first, second)]
    if not all(size.is_Float and size.is_comparable for size in sizes):
        return False
    return bool(abs(sizes[0] - sizes[1]) * DECIMAL_DIGITS > max(sizes))


@lru_cache(maxsize=1024)
def _parse(latex: str) -> Any:
    # math_verify.parse would settle for any fragment that parses; an answer must parse whole.
    try:
        return parse_latex_cached(normalize_latex(latex.replace("%", r"\%"), _NORMALIZATION))
    except (MemoryError, RecursionError):
        raise
    except Exception:  # The parser reports bad syntax as a plain Exception.
        return None
