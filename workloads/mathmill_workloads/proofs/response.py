"""What the model is asked for, and where in its response that is."""

import re

PROOF_PROMPT = (
    "{question}\n\n"
    "Turn the informal proof into a structured Isabelle/HOL proof of the formal statement. "
    "Follow its steps, and write `sledgehammer` in place of the justification of any step that "
    "automation should prove. Do not change the statement, and do not use `sorry` or `oops`. "
    "Put the proof in one fenced `isabelle` block."
)

_FENCED = re.compile(r"^[ \t]*```[ \t]*([^\s`]*)[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(
    r"^[ \t]*(?:\(\*|(?:theory|theorem|lemma|proof|using|unfolding|apply|by|sledgehammer|sorry|oops)\b)",
    re.MULTILINE,
)


def find_sketch(response: str) -> str | None:
    """The last `isabelle` block, or else the first unfenced Isar, or else the last block of any kind."""
    blocks = [(label.lower(), body.strip()) for label, body in _FENCED.findall(response) if body.strip()]
    if labelled := [body for label, body in blocks if label in ("isabelle", "isar")]:
        return str(labelled[-1])
    unfenced = response.partition("```")[0]
    if opening := _OPENING.search(unfenced):
        return unfenced[opening.start() :].strip()
    return blocks[-1][1] if blocks else None
