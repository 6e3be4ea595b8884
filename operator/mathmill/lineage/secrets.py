"""Keeps out of lineage the parts of a manifest that may be secret. A hash still shows when one changes."""

from typing import Any

from mathmill.api.base import Json, content_hash


def without_secrets(fields: Json) -> Json:
    return {name: _masked(name, value) for name, value in fields.items()}


def _masked(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return (
            {key: _hidden(text) for key, text in value.items()} if name == "env" else without_secrets(value)
        )
    if name in ("uri", "location") and str(value).startswith("https://") and "?" in value:
        address, _, query = value.partition("?")
        return f"{address}?{_hidden(query)}"
    return value


def _hidden(text: str) -> str:
    return f"hidden-{content_hash(text)[:8]}"
