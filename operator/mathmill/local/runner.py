"""The local runner: plans, starts what is ready, collects what has ended, and plans again."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from mathmill import dispatch
from mathmill.api.base import content_hash
from mathmill.api.resource import Key
from mathmill.api.status import Status
from mathmill.api.step import Heartbeat, StepResult
from mathmill.lineage.records import Planned
from mathmill.local.process import StepProcess
from mathmill.local.project import Project
from mathmill.local.statuses import Statuses
from mathmill.plan.decide import Decision
from mathmill.plan.history import History
from mathmill.plan.retries import Work
from mathmill.plan.status import status_of
from mathmill.store.attempts import AttemptFolder

MOST_PROCESSES = 4
POLL_SECONDS, REFRESH_SECONDS = 0.02, 1.0


@dataclass
class Summary:
    statuses: dict[Key, Status] = field(default_factory=dict)
    worked_on: set[Key] = field(default_factory=set)
    """The others were reused, or could not start."""
    rejected: bool = False
    """Whether something failed because of the user's input."""
    stopping: bool = False


class LocalRunner:
    def __init__(self, project: Project, show: Callable[[Summary], None]) -> None:
        self._project, self._home, self._ledger = project, project.home, project.ledger
        self._show = show
        self._statuses = Statuses(project.home)
        self._summary = Summary()
        self._processes: dict[str, StepProcess] = {}
        self._recorded: dict[Key, Planned] = {}
        self._seen: dict[str, Heartbeat | str] = {}
        self._disk_is_full = False
        self._interruptions = 0

    def interrupt(self) -> None:
        """The first time, steps checkpoint and stop. The second time, they are killed."""
        self._interruptions += 1
        self._summary.stopping = True

    def run(self) -> Summary:
        with self._statuses.publishing():
            try:
                while self._reconcile():
                    pass
            finally:
                for process in self._processes.values():
                    process.stop(at_once=True)
        return self._summary

    def _reconcile(self) -> bool:
        """One pass. False once nothing more will happen."""
        history = self._ledger.history()
        decision = self._project.decide(history)
        if self._record(decision) or self._close_abandoned(history):
            return True
        halting = self._interruptions or self._disk_is_full
        self._seen.clear()
        if not halting and [work for work in decision.start if self._start(work, history)]:
            return True
        wanted = [work for plan in decision.plans.values() if plan.claims for work in plan.work]
        self._publish(decision, history, wanted)
        if not self._processes and (halting or all(work.state == "failed" for work in wanted)):
            return False
        # Lineage needs another look only if something other than our own steps can change the plan.
        waits_on_others = any(
            work.state != "failed" and work.fingerprint not in self._processes for work in wanted
        )
        while not self._wait() and not (waits_on_others and not halting) and self._processes:
            self._publish(decision, history, wanted)
        return True

    def _record(self, decision: Decision) -> bool:
        """Records each plan once, so that two runs that disagree about a resource do not take turns."""
        changed = False
        for key, plan in decision.plans.items():
            if (record := dispatch.plan_record(plan)) != self._recorded.get(key):
                changed |= self._ledger.record(record)
                self._recorded[key] = record
        return changed

    def _close_abandoned(self, history: History) -> bool:
        """An open attempt whose lock is free has lost its runner."""
        closed = False
        for fingerprint in history.attempts.keys() - self._processes.keys():
            if (attempt := history.running(fingerprint)) and (
                lock := self._home.try_lock(self._lock_name(fingerprint))
            ):
                with lock:
                    ending = StepResult(outcome="stopped", message="its runner died")
                    self._close(AttemptFolder(fingerprint, attempt.number), ending)
                closed = True
        return closed

    def _start(self, work: Work, history: History) -> bool:
        """Whether lineage changed."""
        if work.not_before > time.time() or len(self._processes) >= MOST_PROCESSES:
            return False
        names = [self._lock_name(work.fingerprint)]
        if work.step.type.runs_model:
            # Models that share cores or a GPU slow each other far more than taking turns does.
            devices = (os.environ | work.step.compute.env).get("CUDA_VISIBLE_DEVICES")
            names.append(f"devices-{content_hash(devices)[:16]}")
        with ExitStack() as held:
            locks = [held.enter_context(lock) for name in names if (lock := self._home.try_lock(name))]
            if len(locks) < len(names):
                self._seen[work.fingerprint] = "waiting for its turn on this machine"
                return False
            if folder := dispatch.begin_attempt(self._ledger, work, history):
                process = StepProcess(self._home, self._ledger.store.root, folder, work.step.compute, locks)
                self._processes[work.fingerprint] = process
                held.pop_all()
        return True

    def _wait(self) -> bool:
        """Waits until a step ends, or it is time to refresh the display. True in the first case."""
        deadline = time.monotonic() + REFRESH_SECONDS
        while time.monotonic() < deadline:
            for fingerprint, process in self._processes.items():
                if self._interruptions:
                    process.stop(at_once=self._interruptions > 1)
                if process.has_ended():
                    self._close(process.folder, process.ending())
                    for lock in self._processes.pop(fingerprint).locks:
                        lock.close()
                    return True
            time.sleep(POLL_SECONDS)
        return False

    def _close(self, folder: AttemptFolder, otherwise: StepResult) -> None:
        shutil.rmtree(self._home.scratch(folder.fingerprint), ignore_errors=True)
        if (log := self._home.live_log(folder)).exists():
            self._ledger.store.upload(folder.log, log)
            log.unlink(missing_ok=True)
        outcome = dispatch.end_attempt(self._ledger, folder, otherwise).outcome
        if folder.fingerprint in self._processes:
            self._summary.rejected |= outcome == "rejected"
            self._disk_is_full |= outcome == "diskFull"

    def _publish(self, decision: Decision, history: History, wanted: list[Work]) -> None:
        store = self._ledger.store
        for work in (work for work in wanted if work.state == "running"):
            if heartbeat := dispatch.read_heartbeat(store, AttemptFolder(work.fingerprint, work.attempt)):
                self._seen[work.fingerprint] = heartbeat
        for key, plan in decision.plans.items():
            status = status_of(plan, history, self._seen, store.uri)
            if status.phase == "Running":
                self._summary.worked_on.add(key)
            if status != self._summary.statuses.get(key):
                self._summary.statuses[key] = status
                self._statuses.publish(plan.resource, status)
        self._show(self._summary)

    def _lock_name(self, fingerprint: str) -> str:
        return f"{self._home.namespace}-{fingerprint}"
