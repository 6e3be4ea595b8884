"""A Weights & Biases run, which later attempts resume."""

import os
from collections.abc import Sequence
from pathlib import Path

import wandb

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill_workloads.tracking.journal import Ending, Row, Run, writable_folder

# By default it uploads much that describes the machine, and asks a cloud's metadata server for more.
_ONLY_METRICS: Json = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "host": "",
    "program": "mathmill",
    "sagemaker_disable": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    # It must be an address, and nothing can listen on this one.
    "x_stats_coreweave_metadata_base_url": "http://127.0.0.1:0",
}
_A_YEAR = 365 * 86_400


class Tracker:
    def __init__(self, run: Run) -> None:
        section = run.tracking.wandb
        assert section
        offline = section.offline_folder
        folder = writable_folder(Path(offline)) if offline else run.scratch
        # It would add a config-defaults.yaml in the user's folder to the run's parameters.
        os.chdir(run.scratch)
        # With no image named, it would ask Kubernetes for one before it reads `settings`.
        os.environ.update(WANDB_CACHE_DIR=str(run.scratch), WANDB_DOCKER="")
        settings = wandb.Settings(
            mode="offline" if offline else "online",
            silent=True,
            # The step decides how long to wait, and that a run is not stopped from W&B's pages.
            init_timeout=_A_YEAR,
            stop_fn=lambda: None,
            **_ONLY_METRICS | ({"base_url": section.url} if section.url else {}),
        )
        try:
            self._run = wandb.init(
                entity=section.entity,
                project=section.project,
                dir=folder,
                id=run.id,
                name=run.name,
                config=run.parameters,
                resume=None if offline else "allow",
                settings=settings,
            )
        except wandb.Error as error:
            hint = "" if offline else "check the project, and WANDB_API_KEY. "
            raise InputError(f"{hint}W&B says: {error}") from error
        self._last_step = self._run.summary.get("_step", -1)  # type: ignore[no-untyped-call]

    def send(self, rows: Sequence[Row]) -> None:
        """W&B takes no step twice, so a repeated step's first values stay."""
        for row in rows:
            if row.step > self._last_step:
                self._run.log(row.metrics, step=row.step, commit=True)

    def close(self, ending: Ending) -> None:
        if ending == "stopped":
            self._run.mark_preempting()
        self._run.finish(exit_code=int(ending != "succeeded"))
        wandb.teardown()
