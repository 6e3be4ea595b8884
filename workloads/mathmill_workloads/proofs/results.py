"""What Isabelle's server says of a theory."""

import re
from dataclasses import dataclass

from mathmill.api.base import Json
from mathmill_workloads.proofs.errors import Fault

_SUGGESTION = re.compile(r"Try this:\s+(.+?)(?: \(>? ?[\d.]+ m?s(, timed out)?\))?\.?$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Message:
    step: int
    """The index of the proof's line that it is about. It is out of range for the rest of the theory."""
    text: str


@dataclass(frozen=True, slots=True)
class Pass:
    """What one pass over a theory showed."""

    finished: bool
    errors: list[Message]
    output: list[Message]
    seconds: float

    @property
    def suggestions(self) -> list[str]:
        """The proofs that a search found, with any whose replay timed out last."""
        found = [match for message in self.output for match in _SUGGESTION.findall(message.text)]
        return [text for text, _ in sorted(found, key=lambda match: bool(match[1]))]


def read_pass(reply: Json, name: str, first_line: int, seconds: float) -> Pass:
    node = {node["theory_name"].rpartition(".")[2]: node for node in reply["nodes"]}[name]

    def located(message: Json) -> Message:
        line = message.get("pos", {}).get("line", 0)
        return Message(line - first_line, message["message"].replace(r"\<^here>", ""))

    errors = [located(message) for message in node["messages"] if message["kind"] == "error"]
    output = [located(message) for message in node["messages"] if message["kind"] != "error"]
    status = node["status"]
    # `ok` only says that nothing has failed yet: it is also true of a theory that ran out of time.
    finished = status["consolidated"] and not (status["canceled"] or status["running"])
    if not errors and not (status["running"] or status["canceled"]):
        if not (reply["ok"] and status["ok"]):
            why = reply["errors"][0]["message"] if reply["errors"] else "no message"
            raise Fault(f"Isabelle failed outside the proof: {why}")
        if not finished:
            raise Fault("Isabelle's prover stopped working")
    return Pass(finished, sorted(errors, key=lambda error: (error.step < 0, error.step)), output, seconds)
