"""An MLflow run, which later attempts find again by a tag."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException, RestException

from mathmill.api.errors import InputError, TransientError
from mathmill_workloads.tracking.journal import Ending, Row, Run

RUN_TAG = "mathmill.run"
_STATUS = {"succeeded": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
_CREDENTIALS = "Set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class Tracker:
    def __init__(self, run: Run) -> None:
        assert run.tracking.mlflow
        # Its own retries would hide an outage for minutes.
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        self._url, name = run.tracking.mlflow.url, run.tracking.mlflow.experiment
        self._client = client = MlflowClient(self._url, registry_uri=self._url)
        with self._explained():
            known = client.get_experiment_by_name(name)
            experiment = known.experiment_id if known else client.create_experiment(name)
            earlier = client.search_runs([experiment], f"tags.`{RUN_TAG}` = '{run.id}'", max_results=1)
            own = earlier[0] if earlier else client.create_run(experiment, None, {RUN_TAG: run.id}, run.name)
            self._id = own.info.run_id
            self._last_step = own.data.metrics.get("step", -1)
            client.update_run(self._id, "RUNNING")
            # MLflow refuses to change a parameter.
            new = [one for one in _flattened(run.parameters) if one.key not in own.data.params]
            client.log_batch(self._id, params=new, synchronous=True)

    def send(self, rows: Sequence[Row]) -> None:
        """MLflow would show a repeated step twice, so its first values stay."""
        metrics = [
            Metric(_allowed(name), value, int(row.time * 1000), row.step)
            for row in rows
            if row.step > self._last_step
            for name, value in (row.metrics | {"step": row.step}).items()
        ]
        with self._explained():
            self._client.log_batch(self._id, metrics, synchronous=True)

    def close(self, ending: Ending) -> None:
        with self._explained():
            self._client.set_terminated(self._id, _STATUS[ending])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MlflowException as error:
            status = error.get_http_status_code()  # type: ignore[no-untyped-call]
            # The client drops the status of a refusal that a gateway words in JSON of its own.
            is_gateways = isinstance(error, RestException) and "error_code" not in error.json
            if status in (401, 403) or is_gateways:
                raise InputError(f"{self._url} refused access. {_CREDENTIALS}. It says: {error}") from error
            # Two runs may make one experiment at the same moment.
            if status >= 500 or status == 429 or error.error_code == "RESOURCE_ALREADY_EXISTS":
                raise TransientError(error.message) from error
            raise


def _flattened(value: object, path: str = "") -> Iterator[Param]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(inner, f"{path}.{key}" if path else str(key))
    else:
        yield Param(_allowed(path), str(value))


def _allowed(name: str) -> str:
    return re.sub(r"[^/\w.\- ]", "_", name)
