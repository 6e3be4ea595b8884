"""Compiles small functions of rows into single kernels. Where that fails, they run as they are written."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from mathmill_workloads.runtime.context import log

# Each further thread is a process that loads torch, and mixed orders are chosen by the number of rows.
COMPILER: dict[str, Any] = {"options": {"compile_threads": 1, "triton.mix_order_reduction": False}}
# Each width and type is compiled apart, and a step may hold several models.
MOST_COMPILATIONS = 64


class Fused[ResultT]:
    """The function must leave its arguments unchanged, and nothing is differentiated through it.

    Its first argument has a row for each token. So has every other tensor of several dimensions. That
    number is the only size left open, so lengths never cause a recompilation and widths can be tuned for.
    """

    has_failed = False

    def __init__(self, function: Callable[..., ResultT]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> ResultT:
        # The compiler would tell calls apart by their gradient mode, autocast and strides.
        with torch.no_grad(), torch.autocast(arguments[0].device.type, enabled=False):
            if len(arguments[0]) > 1 and not Fused.has_failed:  # One row would be compiled apart.
                try:
                    result: ResultT = _compiled(self._function)(*map(_with_open_rows, arguments))
                    return result
                except torch.OutOfMemoryError:
                    raise
                except Exception as error:  # Any part of a compiler's tool chain can be missing or broken.
                    Fused.has_failed = True
                    log.warning(
                        "torch.compile failed, so this step is slower and needs more memory: %s", error
                    )
            return self._function(*arguments)


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(function, fullgraph=True, dynamic=False, **COMPILER)
    patient: Callable[..., Any] = torch._dynamo.config.patch(recompile_limit=MOST_COMPILATIONS)(compiled)
    return patient


def _with_open_rows(argument: object) -> object:
    if not isinstance(argument, Tensor):
        return argument
    # Viewed twice, since `contiguous` leaves any stride on a dimension of one.
    rows = argument.contiguous().view(-1).view(argument.shape).detach()
    if rows.ndim > 1:
        torch._dynamo.maybe_mark_dynamic(rows, 0)
    return rows
