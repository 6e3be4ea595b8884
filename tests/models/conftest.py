"""The GPU's code on a CPU. Only the kernels that a CPU lacks are stood in for, by their definitions."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from mathmill_workloads.models import flash
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.fusion import Fused

H100 = SimpleNamespace(total_memory=80 << 30)


class LikeAGpu(Placement):
    on_cpu = False


def flash_kernel(query, key, value, starts, key_starts, longest, most_keys, *, scale, **options):
    assert options == {"dropout_p": 0.0, "is_causal": True, "return_debug_mask": False}
    assert starts.dtype == key_starts.dtype == torch.int32
    assert query.dtype == key.dtype == value.dtype
    assert all(part.is_contiguous() for part in (query, key, value, starts, key_starts))
    assert (starts[-1], key_starts[-1]) == (len(query), len(key))
    assert (longest, most_keys) == (starts.diff().max(), key_starts.diff().max())
    parts = [
        scaled_dot_product_attention(
            *(one.float().transpose(0, 1) for one in (query[a:b], key[c:d], value[c:d])),
            causal_lower_right(b - a, d - c)._materialize(),
            scale=scale,
            enable_gqa=True,
        )
        for (a, b), (c, d) in zip(pairwise(starts.tolist()), pairwise(key_starts.tolist()), strict=True)
    ]
    return torch.cat(parts, 1).transpose(0, 1).to(query.dtype).contiguous()


@pytest.fixture
def like_a_gpu(monkeypatch):
    """Makes placements. Fused functions run uncompiled, and `calls` counts those of the flash kernel."""

    def attend(*arguments, **options):
        place.calls += 1
        return [flash_kernel(*arguments, **options)]

    def place(dtype=torch.float32):
        return LikeAGpu(torch.device("cpu"), dtype)

    place.calls = 0
    monkeypatch.setattr(flash, "flash_kernel", attend)
    monkeypatch.setattr(flash, "can_use_flash_attention", lambda _: True)
    monkeypatch.setattr(Fused, "has_failed", True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: H100)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("bmm.dtype", lambda left, right, dtype: left.to(dtype) @ right.to(dtype), "CPU")
        yield place


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    if request.param == "stand-in":
        yield request.getfixturevalue("like_a_gpu")
    else:
        torch._dynamo.reset()
        yield lambda dtype=torch.float32: Placement(torch.device("cuda"), dtype)
        assert not Fused.has_failed
