"""Reads a conversation, however it was saved, as turns with a role and a text."""

from mathmill.api.errors import InputError
from mathmill_workloads.imports.cells import is_blank, object_of, text_of, unpacked

Turn = dict[str, str]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function", "ipython"), "tool"),
}
MEDIA = ("image", "images", "audio", "audios", "video", "videos")
_CALLS = ("tool_calls", "tool_call", "function_call")
_REASONING = ("reasoning", "reasoning_content", "thinking")
_LOSS_SWITCHES = ("weight", "loss", "train")
_TEXT_PARTS = ("text", "input_text", "output_text")
_AS_TEXT = "Write the call in the turn's text, as a fenced python block"


class UnusableError(Exception):
    """A well-formed row that cannot be trained on as it is. The message says why, and then what to do."""


def turns_of(cell: object, place: str, column: str) -> list[Turn]:
    if not isinstance(items := unpacked(cell), list):
        raise InputError(
            f"{place}: column {column!r} must hold a list of turns, or valid JSON for one, "
            'such as [{"role": "user", "content": "…"}, {"role": "assistant", "content": "…"}]'
        )
    turns = [_turn(item, place, f"turn {at} of column {column!r}") for at, item in enumerate(items, 1)]
    roles = [turn["role"] for turn in turns]
    if "assistant" not in roles:
        raise UnusableError(f"column {column!r} has no assistant turn, so nothing to learn from. Add one")
    if "user" not in roles[: len(roles) - roles[::-1].index("assistant")]:
        raise UnusableError(f"column {column!r} has no user turn for the assistant to answer. Add one")
    return [turn for turn in turns if turn["content"] or turn["role"] != "system"]


def _turn(item: object, place: str, label: str) -> Turn:
    fields = object_of(item) or {}
    if (stated := fields.get("role", fields.get("from"))) is None:
        raise InputError(f"{place}: {label} must be an object with role and content, or from and value")
    name = text_of(stated, place, label).lower()
    _check_is_only_text(name, fields, label)
    if name not in _ROLES:
        raise InputError(
            f"{place}: {label} has the role {name[:60]!r}. It must be system, user, assistant or tool"
        )
    content = next((fields[key] for key in ("content", "value", "text") if key in fields), None)
    if isinstance(content, list):
        content = "".join(_part(part, place, label) for part in content)
    role, text = _ROLES[name], text_of(content, place, label)
    if not text and role in ("user", "assistant"):
        raise UnusableError(f"{label}, the {role}'s, has no content. Fill it in")
    if role == "assistant" and any(fields.get(key, 1) == 0 for key in _LOSS_SWITCHES):
        raise UnusableError(f"{label} is marked as not for training, but every assistant turn is. Remove it")
    return {"role": role, "content": text}


def _check_is_only_text(role: str, fields: dict[str, object], label: str) -> None:
    if role in _CALLS:
        raise UnusableError(f"{label} is a {role}, which cannot be trained on. {_AS_TEXT}")
    for keys, advice in ((_CALLS, _AS_TEXT), (_REASONING, "Move it into the content"), (MEDIA, "Remove it")):
        for key in (key for key in keys if not is_blank(fields.get(key))):
            raise UnusableError(f"{label} has {key}, but only its content can be trained on. {advice}")


def _part(part: object, place: str, label: str) -> str:
    if isinstance(part, str):
        return part
    fields = object_of(part) or {}
    kind = fields.get("type", next((key for key in fields if key != "text"), "text"))
    if kind not in _TEXT_PARTS:
        raise UnusableError(
            f"{label} has a part of type {str(kind)[:60]!r}, but only text can be trained on. Remove it"
        )
    if not isinstance(text := fields.get("text"), str):
        raise InputError(f'{place}: each part of {label} must be like {{"type": "text", "text": "…"}}')
    return text
