"""`mathmill init`: a first project, on word problems that are generated here."""

import json
import random
import shlex
from importlib.resources import files
from pathlib import Path

from mathmill.api.errors import InputError

PROBLEMS = 600
_NAMES = ("Ana", "Ben", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "June")
_THINGS = ("apples", "books", "coins", "marbles", "pencils", "shells", "stamps", "stickers")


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
    stories = []
    for a in range(2, 21):
        for b in range(2, 13):
            stories += [
                (
                    f"{{name}} has {a} {{things}} and gets {b} more. How many {{things}} does {{name}} have now?",
                    a + b,
                ),
                (f"{{name}} has {a + b} {{things}} and gives away {b}. How many {{things}} are left?", a),
                (
                    f"{{name}} has {b} boxes with {a} {{things}} in each. How many {{things}} is that in all?",
                    a * b,
                ),
            ]
    rows = (
        {
            "question": story.format(name=chance.choice(_NAMES), things=chance.choice(_THINGS)),
            "answer": str(answer),
        }
        for story, answer in chance.sample(stories, PROBLEMS)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)
