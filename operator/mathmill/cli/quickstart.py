"""`mathmill init`: a first project, on word problems that are generated here."""

import json
import random
import shlex
from importlib.resources import files
from itertools import product
from pathlib import Path

from mathmill.api.errors import InputError

PROBLEMS = 600
_NAMES = ("Ana", "Ben", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "June")
_THINGS = ("apples", "books", "coins", "marbles", "pencils", "shells", "stamps", "stickers")
_STORIES = (
    "{name} has {} {things} and gets {} more. How many {things} does {name} have now?",
    "{name} has {} {things} and gives away {}. How many {things} are left?",
    "{name} has {} boxes with {} {things} in each. How many {things} is that in all?",
)


def write_quickstart(folder: Path) -> None:
    contents = {
        folder / "quickstart.yaml": (files(__package__) / "quickstart.yaml").read_bytes(),
        folder / "problems.jsonl": _problems().encode(),
    }
    for file, content in contents.items():
        if file.exists() and file.read_bytes() != content:
            raise InputError(f"{file} exists and differs from the quickstart's. Choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in contents.items():
        file.write_bytes(content)
        print(f"Wrote {file}")
    print(f"Next: mathmill run {shlex.quote(str(folder / 'quickstart.yaml'))}")


def _problems() -> str:
    """No two share their story and numbers, so a held-out problem is never a training one renamed."""
    chance = random.Random(0)
    sums = [
        (story, numbers, answer)
        for a, b in product(range(2, 21), range(2, 13))
        for story, numbers, answer in zip(
            _STORIES, [(a, b), (a + b, b), (b, a)], [a + b, a, a * b], strict=True
        )
    ]
    lines = []
    for story, numbers, answer in chance.sample(sums, PROBLEMS):
        question = story.format(*numbers, name=chance.choice(_NAMES), things=chance.choice(_THINGS))
        lines.append(json.dumps({"question": question, "answer": str(answer)}) + "\n")
    return "".join(lines)
