"""Gives each namespace a loop of its own, woken by changes in the mirror and by its own timers."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from mathmill.kube import monitoring, watching
from mathmill.kube.agenda import retry_seconds
from mathmill.kube.client import Client
from mathmill.kube.mirror import Mirror
from mathmill.kube.settings import Settings
from mathmill.kube.tenant import Tenant
from mathmill.lineage.database import Database
from mathmill.lineage.ledger import Ledger
from mathmill.plan.planner import Subject
from mathmill.store.s3 import STORE_VARIABLES, S3Store
from mathmill.store.s3_client import s3_client

MOST_PASSES_AT_ONCE = 8
LONGEST_PAUSE_SECONDS = 5


class Controller:
    def __init__(self, settings: Settings, database_url: str) -> None:
        self._settings, self._database_url = settings, database_url
        self._loop = asyncio.get_running_loop()
        self._client, self._s3 = Client(), s3_client(STORE_VARIABLES)
        self._mirror = Mirror(lambda *change: self._loop.call_soon_threadsafe(self._wake, *change))
        self._health = monitoring.Health()
        self._passes = ThreadPoolExecutor(MOST_PASSES_AT_ONCE)
        self._inboxes: dict[str, tuple[dict[Subject, None], asyncio.Event]] = {}
        scopes: list[str | None] = [*settings.namespaces] or [None]
        self._mirrored = {scope: asyncio.Event() for scope in scopes}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        await monitoring.serve(self._settings.listen, self._health, self._mirror)
        self._database = await _insist("the database", lambda: Database(self._database_url))
        await _insist("the store", lambda: S3Store(self._settings.store, self._s3).read("ready"))
        await _insist("the resource definitions", lambda: watching.check_definitions(self._client))
        for scope in self._mirrored:
            self._spawn(self._keep_mirrored(scope))
        self._health.is_ready = True
        await watching.watch(self._mirror, self._settings.namespaces)

    async def _keep_mirrored(self, scope: str | None) -> None:
        while True:
            existing = await _insist(
                "the census", lambda: watching.take_census(self._client, self._mirror, scope)
            )
            # Until the watches have caught up, a wanted Job may look unwanted.
            deadline = time.monotonic() + LONGEST_PAUSE_SECONDS
            while not (is_complete := self._mirror.holds(existing)) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            if is_complete:
                self._mirrored[scope].set()
            if self._mirrored[scope].is_set():
                await asyncio.sleep(self._settings.resync_seconds)

    def _wake(self, namespace: str, subject: Subject) -> None:
        if namespace not in self._inboxes:
            self._inboxes[namespace] = {}, asyncio.Event()
            self._spawn(self._serve(namespace))
        changed, bell = self._inboxes[namespace]
        changed[subject] = None
        bell.set()

    async def _serve(self, namespace: str) -> None:
        await self._mirrored[namespace if self._settings.namespaces else None].wait()
        ledger = Ledger(
            self._database, namespace, S3Store(f"{self._settings.store.rstrip('/')}/{namespace}", self._s3)
        )
        tenant = Tenant(ledger, self._client, self._mirror, self._settings)
        (changed, bell), failures = self._inboxes[namespace], 0
        while True:
            subjects = list(changed)
            changed.clear()
            bell.clear()
            self._health.passes[namespace] = time.monotonic()
            try:
                with monitoring.PASS_SECONDS.time():
                    rest = await self._loop.run_in_executor(self._passes, tenant.reconcile, subjects)
            except Exception as error:
                monitoring.note_error(namespace, error)
                await asyncio.sleep(min(retry_seconds(failures), LONGEST_PAUSE_SECONDS))
                failures += 1
                continue
            finally:
                del self._health.passes[namespace]
            failures = 0
            with suppress(TimeoutError):
                await asyncio.wait_for(bell.wait(), rest)
            # Not at once, or the expiry of each finished Job would load the whole history again.
            if tenant.is_empty and not changed:
                del self._inboxes[namespace]
                return

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)


async def _insist[ResultT](what: str, act: Callable[[], ResultT]) -> ResultT:
    pauses = iter(watching.Pauses())
    while True:
        try:
            return await asyncio.to_thread(act)
        except Exception as error:
            monitoring.note_error(f"waiting for {what}", error)
            await asyncio.sleep(next(pauses))
