"""Times the commands that should feel instant, on a small project and a large one. Exits with 1 on a miss."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("mathmill")


def seconds(*arguments: str, runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def write_project(datasets: int, rows: int) -> None:
    Path("rows.jsonl").write_text(
        "".join(json.dumps({"question": f"{n} + 1?", "answer": n + 1}) + "\n" for n in range(rows))
    )
    envelope = {"apiVersion": "mathmill.dev/v1alpha1", "kind": "Dataset"}
    spec = {"type": "problems", "source": {"uri": "rows.jsonl"}}
    manifests = (
        envelope | {"metadata": {"name": f"d{n}"}, "spec": spec | {"select": {"skip": n}}}
        for n in range(datasets)
    )
    Path("project.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))


def main() -> int:
    missed = False

    def report(name: str, measured: float, target: float | None = None) -> None:
        nonlocal missed
        missed |= target is not None and measured > target
        print(f"{name:52} {measured:7.2f} s" + (f"  (target {target} s)" if target else ""), flush=True)

    report("--help", seconds("--help"), 0.3)
    for datasets, rows in ((1, 500_000), (6, 1000), (200, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["MATHMILL_HOME"] = f"{folder}/home"
            write_project(datasets, rows)
            size = f"{datasets} × {rows:,} rows"
            report(f"{size}: first run", seconds("run", "project.yaml", runs=1))
            report(f"{size}: run again", seconds("run", "project.yaml"), 2.0)
            for command in (
                ["plan", "project.yaml"],
                ["get"],
                ["lineage", "Dataset/d0"],
                ["pull", "Dataset/d0", "out"],
            ):
                report(f"{size}: {command[0]}", seconds(*command))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
