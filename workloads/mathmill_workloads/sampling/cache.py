"""The fast sampler's attention cache. A prompt's keys are stored, and read, once for all of its rows."""

import numpy as np
import torch
from torch import Tensor

from mathmill_workloads.models.device import to_device
from mathmill_workloads.models.prefix_tree import Indices


class SharedKeys:
    """Keys and values that rows have in common: one padded stretch of a prefix tree for each owner."""

    def __init__(self, stretches: list[Indices], device: torch.device) -> None:
        lengths = np.array([len(stretch) for stretch in stretches])
        length = int(lengths.max())
        padded = np.stack([np.pad(stretch, (0, length - len(stretch))) for stretch in stretches])
        is_padding = np.arange(length) >= lengths[:, None]
        self._device = device
        self._nodes = to_device(padded, device)
        self._mask = to_device(np.where(is_padding, -np.inf, 0).astype(np.float32), device)
        self._owners, self._seated = np.arange(len(stretches)), np.arange(0)
        # For each layer, [keys and values, owners, heads, length, width].
        self._layers: list[Tensor] = []

    def add_layer(self, states: Tensor) -> None:
        """Takes its stretches from a whole tree's [keys and values, heads, nodes, width]."""
        self._layers.append(states[:, :, self._nodes].transpose(1, 2).contiguous())

    def seat(self, owners: Indices) -> None:
        """Seats each row at its owner's table, so that one product serves all of an owner's rows."""
        if np.array_equal(owners, self._seated):
            return
        present, self._seated = np.unique(owners), owners
        if len(present) <= 0.75 * len(self._owners):
            kept = to_device(np.searchsorted(self._owners, present), self._device)
            for layer, states in enumerate(self._layers):
                self._layers[layer] = states[:, kept]
            self._mask, self._owners = self._mask[kept], present
        tables = np.searchsorted(self._owners, owners)
        order = tables.argsort(kind="stable")
        seats = np.empty_like(tables)
        seats[order] = np.arange(len(tables)) - np.searchsorted(tables[order], tables[order])
        heads, self._seats = self._layers[0].shape[2], int(seats.max()) + 1
        # Where each (row, head) sits in [owners, heads, seats], and who sits in each place.
        places = ((tables[:, None] * heads + np.arange(heads)) * self._seats + seats[:, None]).ravel()
        sitters = np.zeros(len(self._owners) * heads * self._seats, dtype=np.int64)
        sitters[places] = np.arange(len(places))
        self._places, self._sitters = (to_device(one, self._device) for one in (places, sitters))
        self._score_mask = self._mask.repeat_interleave(heads, 0)[:, None]

    def scores(self, layer: int, queries: Tensor, scale: float) -> Tensor:
        keys = self._layers[layer][0].flatten(0, 1)
        return self._by_row(_scores(self._by_table(queries), keys, scale, self._score_mask), queries)

    def mix(self, layer: int, weights: Tensor) -> Tensor:
        return self._by_row(torch.bmm(self._by_table(weights), self._layers[layer][1].flatten(0, 1)), weights)

    def _by_table(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self._sitters).view(-1, self._seats * rows.shape[1], rows.shape[2])

    def _by_row(self, tables: Tensor, like: Tensor) -> Tensor:
        return tables.view(-1, like.shape[1], tables.shape[2]).index_select(0, self._places)


class DecodingAttention:
    """Attention for one new token a row, over the shared keys and the row's own.

    The cache is in `dtype`, but scores are always fp32: bf16 would round large ones by a whole unit, and
    the trainer's fused kernel does not.
    """

    def __init__(
        self, shared: list[SharedKeys], most_rows: int, most_tokens: int, dtype: torch.dtype
    ) -> None:
        self._shared, self._dtype = shared, dtype
        self._capacity = most_rows, most_tokens
        # For each layer, [keys and values, rows, heads, tokens, width].
        self._own: list[Tensor] = []
        self._layer = self._length = 0

    def begin_token(self, parents: Indices) -> None:
        """Row i goes on from the last token's row `parents[i]`."""
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        if self._own and len(moved):
            targets, sources = (to_device(rows, self._own[0].device) for rows in (moved, parents[moved]))
            for own in self._own:
                written = own[:, :, :, : self._length]
                written.index_copy_(1, targets, written[:, sources])
        self._layer = 0
        self._length += 1

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        with torch.autocast(query.device.type, enabled=False):
            return self._attend(query.to(self._dtype), key, value, scale).to(value.dtype)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        layer, (rows, heads, _, width) = self._layer, key.shape
        self._layer += 1
        if layer == len(self._own):
            shape = 2, self._capacity[0], heads, self._capacity[1], width
            self._own.append(query.new_empty(shape))
        own_keys, own_values = self._own[layer][:, :rows, :, : self._length].flatten(1, 2)
        own_keys[:, -1], own_values[:, -1] = key.reshape(-1, width), value.reshape(-1, width)

        # The query heads that share a key head go through one product.
        queries = query.reshape(rows * heads, -1, width)
        scores = [
            _scores(queries, own_keys, scale),
            *(part.scores(layer, queries, scale) for part in self._shared),
        ]
        all_weights = torch.cat(scores, 2).softmax(2).to(self._dtype)
        own_weights, *shared_weights = all_weights.split([one.shape[2] for one in scores], 2)
        mixed = torch.bmm(own_weights, own_values)
        for part, weights in zip(self._shared, shared_weights, strict=True):
            mixed += part.mix(layer, weights)
        return mixed.view(rows, 1, -1, width)


def _scores(queries: Tensor, keys: Tensor, scale: float, mask: Tensor | None = None) -> Tensor:
    if keys.dtype == torch.float32:
        queries = queries * scale
        return torch.bmm(queries, keys.mT) if mask is None else torch.baddbmm(mask, queries, keys.mT)
    # Only CUDA has this product. It is scaled afterwards, so that the queries are not rounded again.
    scores = torch.bmm(queries, keys.mT, out_dtype=torch.float32)
    return scores.mul_(scale) if mask is None else torch.add(mask, scores, alpha=scale)
