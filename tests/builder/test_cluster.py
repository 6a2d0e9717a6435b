"""Builds on a real Dask scheduler with worker processes, on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest
from distributed import Client, LocalCluster

from tests.helpers import hashes, street
from weathersyn import WeathersynError, build, load_recipe
from weathersyn._utils import cluster
from weathersyn.render import library_versions


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def test_a_worker_is_killed_and_the_bytes_are_a_local_builds(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    recipe, journal = load_recipe("realistic"), tmp_path / "spread/.weathersyn/staging/journal.jsonl"
    street(tmp_path / "source", 150)
    victim, _ = client.run(os.getpid).values()
    with ThreadPoolExecutor() as background:
        spread = background.submit(build, recipe, "source", out="spread", scheduler=client.scheduler.address)
        while not (journal.exists() and journal.stat().st_size):
            assert not spread.done(), spread.result()
            sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        assert not spread.done()
        assert hashes(spread.result().out) == hashes(build(recipe, "source", out="local").out)


def test_a_worker_with_other_versions_is_refused(client, tmp_path, monkeypatch):

    monkeypatch.setitem(library_versions(), "numpy", "0.0")
    with pytest.raises(WeathersynError, match=r"a worker has numpy .*, not 0\.0"):
        build("bgvp", street(tmp_path / "source", 4), out=tmp_path / "out", scheduler=client.scheduler.address)


def test_a_worker_must_see_the_shared_disk(client, tmp_path):
    with pytest.raises(WeathersynError, match="must be on a shared disk"):
        list(cluster.Cluster(client, [str(tmp_path / "unmounted")]).map(abs, [1]))


def test_an_address_where_nothing_answers(tmp_path, monkeypatch):
    import socket

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(WeathersynError, match="no Dask scheduler answers"):
            build(
                "bgvp",
                street(tmp_path / "source", 4),
                out=tmp_path / "out",
                scheduler=f"127.0.0.1:{unused.getsockname()[1]}",
            )
    assert not (tmp_path / "out").exists()


def test_a_scheduler_without_weathersyn_gets_one_line(tmp_path):
    script = (
        "import sys; sys.modules['weathersyn'] = None; from distributed import LocalCluster; "
        "local = LocalCluster(n_workers=0, host='127.0.0.1', dashboard_address='127.0.0.1:0'); "
        "print(local.scheduler_address, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:
        address = other.stdout.readline().strip()
        with pytest.raises(WeathersynError, match="must be installed for the Dask scheduler"):
            build("bgvp", street(tmp_path / "source", 3), out=tmp_path / "out", scheduler=address)
        other.kill()
