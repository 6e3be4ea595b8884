import os
import subprocess
import sys
import zipfile
from pathlib import Path

from support.manifests import dataset


def test_the_wheel_holds_all_that_the_commands_need(mathmill):
    """Unpacked ahead of the checkout on the path, it must bring its own quickstart and migrations."""
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "-o",
        mathmill.folder,
        Path(__file__).parents[2],
    ]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = mathmill.folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(mathmill.folder / "site")
    mathmill.variables["PYTHONPATH"] = str(mathmill.folder / "site")
    where = [
        sys.executable,
        "-c",
        "import mathmill, mathmill_workloads as w; print(mathmill.__file__, w.__file__)",
    ]
    assert subprocess.check_output(where, env=os.environ | mathmill.variables, text=True).count("/site/") == 2
    mathmill("init")
    assert "rows 600" in mathmill("run", mathmill.write(dataset(uri="problems.jsonl")))
