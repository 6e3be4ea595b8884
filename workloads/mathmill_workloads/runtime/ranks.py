"""The processes that run one step together. Most steps have only one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

# Two threads cannot share one.
Channel = Literal["work", "uploads"]


@dataclass
class Ranks:
    index: int = 0
    count: int = 1
    is_launched: bool = False
    """Whether torchrun started this process."""
    channels: dict[Channel, Any] = field(default_factory=dict)

    @property
    def leads(self) -> bool:
        """The first rank reports, keeps the journals and writes the model."""
        return self.index == 0

    def share[ItemT](self, items: Sequence[ItemT]) -> Sequence[ItemT]:
        """This rank's run of some items. The shares, in rank order, make up the whole."""
        return items[len(items) * self.index // self.count : len(items) * (self.index + 1) // self.count]

    def gather[ItemT](self, item: ItemT, channel: Channel = "work") -> list[ItemT]:
        """Every rank's item. Each must call this at the same point."""
        items = [item] * self.count
        if self.count > 1:
            from torch import distributed  # Steps that run no model do not load torch.

            distributed.all_gather_object(items, item, self.channels[channel])
        return items
