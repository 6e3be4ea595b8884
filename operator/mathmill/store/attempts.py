"""Where an attempt's files live in its namespace's store."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from mathmill.store import artifacts
from mathmill.store.base import Store

_CHECKPOINT = re.compile(rf"(\d+)/checkpoints/(\d+){re.escape(artifacts.LISTING_SUFFIX)}")


@dataclass(frozen=True)
class AttemptFolder:
    """The one prefix that an attempt writes under."""

    fingerprint: str
    attempt: int

    @property
    def key(self) -> str:
        return f"steps/{self.fingerprint}/{self.attempt}"

    @property
    def description(self) -> str:
        return f"{self.key}/step.json"

    @property
    def heartbeat(self) -> str:
        return f"{self.key}/heartbeat.json"

    @property
    def result(self) -> str:
        return f"{self.key}/result.json"

    @property
    def log(self) -> str:
        return f"{self.key}/log.txt"

    @property
    def outputs(self) -> str:
        return f"{self.key}/outputs"

    @property
    def checkpoints(self) -> str:
        return f"{self.key}/checkpoints"

    @property
    def journal(self) -> str:
        return f"{self.key}/journal"


def has_begun(store: Store, folder: AttemptFolder) -> bool:
    """Whether a workload has ever run as this attempt. Its first act is a heartbeat."""
    return _exists(store, folder, folder.heartbeat)


def is_untidy(store: Store, ended: AttemptFolder) -> bool:
    return _exists(store, ended, ended.description)


def _exists(store: Store, folder: AttemptFolder, key: str) -> bool:
    return PurePosixPath(key).name in store.sizes(folder.key)


def is_checkpoint_of(fingerprint: str, key: str) -> bool:
    before, _, name = key.partition(f"steps/{fingerprint}/")
    return not before and bool(_CHECKPOINT.fullmatch(name + artifacts.LISTING_SUFFIX))


def whole_checkpoints(store: Store, fingerprint: str) -> list[str]:
    """The keys of a step's checkpoints, from any attempt, the furthest first."""
    found = filter(None, map(_CHECKPOINT.fullmatch, store.sizes(f"steps/{fingerprint}")))
    places = sorted(((int(match[2]), int(match[1])) for match in found), reverse=True)
    return [f"{AttemptFolder(fingerprint, attempt).checkpoints}/{position}" for position, attempt in places]


def tidy(store: Store, ended: AttemptFolder, *, accepted: bool) -> None:
    """Frees what no later attempt can use. Only a runner calls this, once the attempt has ended."""
    if not accepted:
        store.delete(ended.outputs)
    whole = [] if accepted else whole_checkpoints(store, ended.fingerprint)
    # An attempt begins from the furthest sound checkpoint, so any that is beyond its own is damaged.
    keep = ([key for key in whole if key.startswith(f"{ended.checkpoints}/")] or whole)[:1]
    for attempt in range(1, ended.attempt + 1):
        folder = AttemptFolder(ended.fingerprint, attempt)
        names = {
            name.split("/")[0].removesuffix(artifacts.LISTING_SUFFIX)
            for name in store.sizes(folder.checkpoints)
        }
        for key in {f"{folder.checkpoints}/{name}" for name in names}.difference(keep):
            artifacts.remove(store, key)
        if accepted:
            store.delete(folder.checkpoints)
            store.delete(folder.journal)
    # It may hold secrets, and lineage has the rest of it. It goes last, to show that tidying is done.
    store.delete(ended.description)
