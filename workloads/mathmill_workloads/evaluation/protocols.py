"""How two reports' protocols differ."""

import json
from collections.abc import Iterator, Sequence

from mathmill.api.base import Json
from mathmill.api.kinds.evaluation import EvalSettings

_SHOWN_CHARACTERS = 60


def differences(first: Json, other: Json, benchmarks: Sequence[str]) -> list[str]:
    before, after = (_settings(protocol, benchmarks) for protocol in (first, other))
    # An older report says nothing of each benchmark but that it had no examples.
    is_detailed = "benchmarks" in first and "benchmarks" in other
    names = [name for name in before | after if is_detailed or (name in before and name in after)]
    pairs = {name: (before.get(name, "null"), after.get(name, "null")) for name in names}
    return [f"{name} is {_contrast(new, old)}" for name, (old, new) in pairs.items() if old != new]


def _settings(protocol: Json, benchmarks: Sequence[str]) -> dict[str, str]:
    """Flat, and as JSON. A setting that is newer than the report had its default."""
    details = protocol.get("benchmarks", {name: {"shots": 0} for name in benchmarks})
    stated = protocol | {"benchmarks": {name: details[name] for name in benchmarks}}
    defaults = EvalSettings().model_dump(exclude={"prompt"})
    return dict(_flat(defaults)) | dict(_flat(stated))


def _flat(settings: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        # The default prompts are one setting, to set against a user's own.
        if isinstance(value, dict) and prefix + name != "prompt":
            yield from _flat(value, f"{prefix}{name}.")
        else:
            is_whole = isinstance(value, float) and value.is_integer()
            yield prefix + name, json.dumps(int(value) if is_whole else value, ensure_ascii=False)


def _contrast(new: str, old: str) -> str:
    """Long texts are shown from just before they part."""
    is_long = max(len(new), len(old)) > _SHOWN_CHARACTERS
    parting = next((at for at, (one, other) in enumerate(zip(new, old, strict=False)) if one != other), 0)
    start = max(0, parting - _SHOWN_CHARACTERS // 4) if is_long else 0
    end = start + _SHOWN_CHARACTERS
    return ", not ".join("…" * bool(start) + text[start:end] + "…" * (len(text) > end) for text in (new, old))
