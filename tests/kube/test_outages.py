"""Crashes and outages delay results, and lose or repeat none."""

import time
from collections import Counter
from contextlib import ExitStack

import pytest

from mathmill.lineage.database import Database
from mathmill.lineage.ledger import Ledger
from support.manifests import dataset, grpo, model
from support.platform.api import eventually
from support.platform.installation import SPY

FAIL_ONCE = """
CREATE SEQUENCE inserts;
CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF nextval('inserts') = 1 THEN
        PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(1);
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER fail_once BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION fail_once()
"""


def test_an_operator_killed_after_every_write_makes_no_second_job_and_no_second_row(
    team, platform, operator, tmp_path
):
    journal, alone = tmp_path / "writes.txt", {"watchAllNamespaces": False, "tenants": [team.name]}
    group = {"steps": {"import": {"nodes": 2}}}
    with operator.outage(), platform.operator(alone, release="chosen", command=[SPY, "kill", journal]):
        team.held.add("resolve")  # Or a step may end before its status is written.
        team.apply(model(compute=group)).wait("Model/base", "Running")
        team.held.clear()
        team.wait("Model/base", "Succeeded")
        eventually(lambda: "Succeeded" in journal.read_text())
    writes = Counter(line.split()[0] for line in set(journal.read_text().splitlines()))
    assert min(writes["_call"], writes["write"], writes["commit"]) >= 5
    assert team.outcomes() == ["succeeded"] * 2
    assert (len(team.jobs()), len(team.api.items(team.name, "pods"))) == (2, 3)
    assert journal.read_text().count("/jobs'") == 2
    assert len(team.api.items(team.name, "services")) == 1
    rebuilt = Ledger(Database(f"sqlite:///{tmp_path}/rebuilt.db"), team.name, team.store)
    eventually(lambda: rebuilt.synchronise() or rebuilt.history() == team.ledger.history())
    eventually(lambda: not any(name.endswith("step.json") for name in team.store.sizes("steps")))


@pytest.mark.parametrize("service", ["postgres", "minio", "plane"])
def test_an_outage_delays_a_result_and_loses_nothing(team, platform, service):
    team.held.add("resolve")
    (pod,) = team.apply(model(retry=0)).pods("resolve")
    team.wait("Model/base", "Running")
    workload = team.workload(pod)
    with ExitStack() as outage:
        with team.kubelet.paused():
            team.held.clear()
            assert workload.poll() == 0
            outage.enter_context(getattr(platform, service).outage())
        if service != "plane":
            team.apply(dataset()).wait("Dataset/sums", "Queued", "cannot use its database")
        time.sleep(2)
    team.apply(dataset(), grpo()).wait("GRPORun/tuned", "Succeeded")
    assert team.outcomes() == ["succeeded"] * 5 and len(team.jobs()) == 5


def test_a_lost_database_is_rebuilt_from_the_store_and_nothing_reruns(
    team, platform, operator, postgres_url, monkeypatch
):
    team.held.add("train")
    (pod,) = team.apply(model(), dataset(), grpo()).pods("train")
    team.wait("GRPORun/tuned", "Running")
    monkeypatch.setattr(platform, "database_url", postgres_url)
    with (
        operator.outage(),
        platform.operator({"watchAllNamespaces": False, "tenants": [team.name]}, release="chosen"),
    ):
        team.held.clear()
        team.wait("GRPORun/tuned", "Succeeded")
        assert len(team.jobs()) == 5 and team.workload(pod).poll() == 0
    history = Ledger(Database(postgres_url), team.name, team.store).history()
    assert [len(attempts) for attempts in history.attempts.values()] == [1] * 5


def test_a_commit_that_fails_halfway_is_made_again_at_once(team, platform):
    team.held.add("resolve")
    team.apply(model()).wait("Model/base", "Running")
    with platform.database.engine.begin() as connection:
        connection.exec_driver_sql(FAIL_ONCE)
    team.held.clear()
    team.wait("Model/base", "Succeeded")
    with platform.database.engine.begin() as connection:
        assert connection.exec_driver_sql("SELECT last_value FROM inserts").scalar() > 1
        connection.exec_driver_sql("DROP TRIGGER fail_once ON outbox")
    assert team.outcomes() == ["succeeded"] * 2 and len(team.jobs()) == 2


def test_a_store_that_lost_its_records_is_refused_until_the_database_is_emptied(
    team, platform, operator, postgres_url, monkeypatch
):
    monkeypatch.setattr(platform, "database_url", postgres_url)
    alone = platform.operator(
        {"watchAllNamespaces": False, "tenants": [team.name]}, release="chosen", resyncSeconds=0.3
    )
    with operator.outage(), alone:
        team.apply(model()).wait("Model/base", "Succeeded")
        time.sleep(0.5)
        team.store.delete("lineage")
        eventually(lambda: "has 0 of the database's" in alone.log.read_text())
        team.apply(dataset()).wait("Dataset/sums", "Queued", "cannot use its database")
        assert team.store.sizes("lineage") == {}
        with Database(postgres_url).engine.begin() as connection:
            connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        team.wait("Dataset/sums", "Succeeded")
        team.wait("Model/base", "Succeeded")
