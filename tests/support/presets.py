"""The published benchmarks, read by their presets."""

from functools import cache

from mathmill.api.kinds.dataset import DatasetSettings
from mathmill_workloads.corpus.decontamination import BenchmarkText, Decontaminator, index_of
from mathmill_workloads.imports.dataset import entries_in
from mathmill_workloads.imports.problems import ProblemReader
from mathmill_workloads.imports.solutions import texts_of
from mathmill_workloads.imports.tables.file import DataFile

FILES = {
    "gsm8k": "gsm8k_test",
    "math": "math_test",
    "cmath": "cmath_test",
    "ocw": "ocw",
    "sat": "sat",
    "mmlu": "mmlu_stem",
    "mgsm": "mgsm_zh",
    "gaokao-mathcloze": "gaokao_mathcloze",
    "gaokao-mathqa": "gaokao_mathqa",
    "bbh": "bbh_*",
    "humaneval": "humaneval",
    "mbpp": "mbpp",
    "minif2f": "minif2f_test",
    "svamp": "svamp",
    "asdiv": "asdiv",
    "mawps": "mawps_*",
}


@cache
def stored_rows(data_dir, preset):
    reader = ProblemReader(DatasetSettings(type="problems", preset=preset))
    paths = sorted((data_dir / "benchmarks").glob(f"{FILES[preset]}.jsonl.gz"))
    files = [DataFile(path, str(path), path.parent) for path in paths]
    return [entry.row for file in files for entry in entries_in(file, None, reader)]


def decontaminator_of(rows):
    texts = [
        BenchmarkText(number, text == row["question"], text)
        for number, row in enumerate(rows)
        for text in texts_of(row)
    ]
    return Decontaminator(index_of(texts, strict=False))
