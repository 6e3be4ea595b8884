"""The `select` step: keeps the best clean pages, and says where to look next."""

import json
from collections import Counter
from urllib.parse import quote

from mathmill.api.base import Json, Metrics, canonical_json
from mathmill.api.errors import InputError
from mathmill.api.kinds.corpus import SelectSettings
from mathmill_workloads.corpus import collecting, domains, previous, shards
from mathmill_workloads.corpus.benchmarks import read_benchmarks
from mathmill_workloads.corpus.engine import Engine, running
from mathmill_workloads.corpus.exchange import deliveries
from mathmill_workloads.corpus.measuring import Scored, Tools, measure
from mathmill_workloads.corpus.score import scores_name
from mathmill_workloads.corpus.urls import Paths
from mathmill_workloads.corpus.workspace import Blob
from mathmill_workloads.runtime.context import StepContext

CONVERGED, LANGUAGES_SHOWN = 0.98, 3


def run(context: StepContext) -> Metrics:
    settings = context.settings(SelectSettings)
    with running(context) as engine:
        workspace, (pages,), (scores,) = engine.workspace, engine.inputs("pages"), engine.inputs("scores")
        prepared = json.loads(workspace.read(pages[shards.SUMMARY_FILE]))
        scored = [Scored(shard, scores[scores_name(shard.number)]) for shard in shards.shards_in(pages)]
        index, items = read_benchmarks(context, settings.names, strict=settings.strict).noted(workspace)
        measured, end = measure(
            engine, scored, prepared["pages"], settings.keep.resolved(), Tools(_tokenizer(engine), index)
        )

        before = previous.read_previous(engine)
        tasks = [
            collecting.Task(one, blobs, before.recalled.get(one.shard.number))
            for one, blobs in zip(scored, measured, strict=True)
        ]
        bundles, partitions = (
            shards.bundled(tasks, prepared["pages"]),
            shards.partitions_for(prepared["pages"]),
        )
        collected = engine.map(
            "collecting", collecting.collect, bundles, end, items, partitions, writes_outputs=True
        )
        received = [
            one for one in enumerate(deliveries((one.folders for one in collected), partitions)) if one[1]
        ]
        shared = settings.discovery, Paths(settings.paths)
        discovered = engine.map(
            "discovering domains", domains.discover, received, *shared, writes_outputs=True
        )

        counts = sum((Counter(one.counts) for one in collected), Counter[str]())
        languages = sum((Counter(one.languages) for one in collected), Counter[str]())
        if not counts["pages"]:
            raise InputError(
                f"none of {prepared['pages']:,} pages was kept, "
                f"and {counts['removed']:,} were removed as contaminated. "
                "Loosen spec.keep or, for a small seed, raise spec.classifier.epochs and learningRate"
            )
        if (
            settings.keep.resolved().min_score is None
            and counts["pages"] + counts["removed"] == prepared["pages"]
        ):
            context.warn(
                "budget", "the whole crawl fits in spec.keep.tokens, maths or not. Add keep.minScore"
            )
        metrics: Metrics = {name: counts[name] for name in ("pages", "tokens", "removed")}
        metrics |= {
            "crawlPages": prepared["pages"],
            "candidateDomains": sum(one.candidates for one in discovered),
        }
        metrics |= {
            f"language.{name}": count / counts["pages"]
            for name, count in sorted(languages.items(), key=lambda pair: (-pair[1], pair[0]))[
                :LANGUAGES_SHOWN
            ]
        }
        if before.recalled:
            overlap = counts["collectedBefore"] / counts["pages"]
            metrics |= {"overlap": overlap, "converged": overlap >= CONVERGED}
        summary: Json = metrics | {
            "from": previous.pages_digest(engine),
            "languages": languages,
            "preparation": prepared,
        }
        candidates = domains.largest([candidate for one in discovered for candidate in one.largest])
        # So that one digest has one recipe, which a round that pins it inherits.
        summary["fingerprint"] = context.description.fingerprint
        summary["round"] = before.summary.get("round", 0) + 1
        summary["suggested"] = [path.path for candidate in candidates for path in candidate.paths]
        small_files = {
            f"corpus/{shards.SUMMARY_FILE}": canonical_json(summary),
            "domains/_candidates.json": json.dumps(
                [one.stated() for one in candidates], indent=1, ensure_ascii=False
            ).encode(),
            "domains/_next-round.yaml": _next_round(candidates).encode(),
        }
        blobs = [blob for one in collected for blob in one.blobs] + [one.table for one in discovered]
        engine.finish([*blobs, *(workspace.output(name, content) for name, content in small_files.items())])
    return metrics


def _tokenizer(engine: Engine) -> Blob:
    if (tokenizer := engine.inputs("tokenizer")[0].get("tokenizer.json")) is None:
        raise InputError("the model in spec.tokenizer has no tokenizer.json. Save it again with transformers")
    return tokenizer


def _next_round(candidates: list[domains.Candidate]) -> str:
    """Crawled text is written as JSON strings, which can end neither a comment nor a value."""
    lines = []
    for path in (path for candidate in candidates for path in candidate.paths):
        lines += [f"    # {path.collected} of {path.pages} pages were collected. These were not:"]
        lines += [f"    #   {json.dumps(url)}" for url in path.samples]
        lines += [f"    - {json.dumps(quote(path.path, safe='/:'))}"]
    return "\n".join(
        [
            "# For the next round's spec. Keep the paths that hold maths.",
            "positives:",
            "  paths:" + " []" * (not lines),
            *lines,
            "",
        ]
    )
