"""Builds that are killed, interrupted, or run out of disk."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

import weathersyn
from tests.helpers import hashes, street
from weathersyn import WeathersynError, build, load_recipe
from weathersyn._utils import output
from weathersyn.builder import estimate as estimate
from weathersyn.builder import images as rendering
from weathersyn.builder.images import SceneWriter
from weathersyn.detectors.training.data import load_training_data

# Kills its own process at the n-th time that it touches the output folder, which no timer could aim as well.
KILLED_AT = """
import os, signal, sys
import weathersyn.builder.build, weathersyn.effects.kernels.grain, weathersyn.effects.kernels.contrast

def attempt(countdown, recipe, source, out):
    def hook(event, arguments):
        nonlocal countdown
        if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir") and out in str(arguments[0]):
            countdown -= 1
            if countdown == 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)
    weathersyn.build(recipe, source, out=out, workers=2)
    print(-countdown, flush=True)

for line in sys.stdin:
    countdown, *arguments = line.split()
    if not (child := os.fork()):
        attempt(int(countdown), *arguments)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        print("killed", flush=True)
"""
CONDITIONS = "conditions={clear: [], dark: [night], pale: [white_fog]}"


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 12)


def recipe_file(path, conditions):
    path.write_text(conditions.replace("=", ": ", 1))
    return path


def journal(out):
    path = out / ".weathersyn/staging/journal.jsonl"
    return (
        [json.loads(line) for line in path.read_bytes().splitlines(True) if line.endswith(b"\n")]
        if path.exists()
        else []
    )


def test_twenty_kills_lose_nothing_and_change_nothing(source, tmp_path):
    first = recipe_file(tmp_path / "first.yaml", "conditions={clear: [], dark: [night: {intensity: 0.2}], gone: []}")
    second, out = recipe_file(tmp_path / "second.yaml", CONDITIONS), tmp_path / "out"
    earlier, expected = (
        build(first, source, out=tmp_path / "earlier").out,
        hashes(build(second, source, out=tmp_path / "whole").out),
    )
    rng, refused, resumed = random.Random(0), 0, 0
    with subprocess.Popen(
        [sys.executable, "-c", KILLED_AT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as killer:

        def attempt(countdown):
            print(countdown, second, source, out, file=killer.stdin, flush=True)
            return killer.stdout.readline().strip()

        def reset(is_rebuild):
            shutil.rmtree(out, ignore_errors=True)
            if is_rebuild:
                shutil.copytree(earlier, out)

        for is_rebuild in False, True:
            reset(is_rebuild)
            touches = int(attempt(0))
            for tenth in range(10):
                reset(is_rebuild)
                assert attempt(1 + int((tenth + rng.random()) * (touches - 1) / 10)) == "killed"
                if output.is_unfinished(out):
                    refused += 1
                    with pytest.raises(WeathersynError, match="unfinished"):
                        weathersyn.evaluate(out, predictions="none.json")
                elif (out / "manifest.jsonl").exists():
                    assert weathersyn.verify(out)
                done = len(journal(out))
                resumed += done
                assert build(second, source, out=out).written <= (24 if is_rebuild else 36) - done
                assert hashes(out) == expected
    assert refused >= 15
    assert resumed > 100


def test_a_full_disk_leaves_half_an_image_that_is_never_taken_for_whole(source, tmp_path, monkeypatch):
    recipe, out, room = load_recipe("published", [CONDITIONS]), tmp_path / "out", iter(range(40, -1, -1))

    def fill_up(path, data):
        if not next(room, 0):
            output.write_file(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        output.write_file(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(rendering, "write_file", fill_up)
        with pytest.raises(WeathersynError, match="no space is left"):
            build(recipe, source, out=out, workers=1)
    with open(out / ".weathersyn/staging/journal.jsonl", "ab") as file:
        file.write(b'{"image":"images/tr')
    for refusing in (
        weathersyn.verify,
        weathersyn.read_dataset,
        load_training_data,
    ):
        with pytest.raises(WeathersynError, match="unfinished"):
            refusing(out)
    assert build(recipe, source, out=out).written == 36 - 18
    assert hashes(out) == hashes(build(recipe, source, out=tmp_path / "whole").out)


def interrupt(recipe, source, out, monkeypatch, after):
    calls, render = iter(range(after)), SceneWriter.__call__
    with monkeypatch.context() as patch:
        patch.setattr(SceneWriter, "__call__", lambda *a: render(*a) if next(calls, None) is not None else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build(recipe, source, out=out, workers=1)


def test_staged_images_that_a_power_cut_emptied_are_made_again(source, tmp_path, monkeypatch):
    recipe, out = load_recipe("published", [CONDITIONS]), tmp_path / "out"
    interrupt(recipe, source, out, monkeypatch, after=5)
    [emptied] = (out / ".weathersyn/staging").glob(f"*/{journal(out)[0]['image']}")
    emptied.write_bytes(b"")
    os.utime(emptied, (0, 0))
    assert build(recipe, source, out=out).written == 36 - 15 + 1
    assert weathersyn.verify(out)


def test_another_recipe_after_an_interruption_takes_only_what_fits(source, tmp_path, monkeypatch):
    out, other = tmp_path / "out", load_recipe("published", [CONDITIONS, "conditions.dark.night.intensity=0.9"])
    interrupt(load_recipe("published", [CONDITIONS]), source, out, monkeypatch, after=5)
    assert build(other, source, out=out).written == 36 - 10
    assert hashes(out) == hashes(build(other, source, out=tmp_path / "whole").out)


def started(tmp_path, source, effect):
    """A slow build in its own process, once it has finished an image."""
    steps = ", ".join([effect] * 40)
    recipe = recipe_file(tmp_path / "slow.yaml", f"conditions={{{', '.join(f'c{n}: [{steps}]' for n in range(8))}}}")
    command = [
        sys.executable,
        "-m",
        "weathersyn",
        "build",
        recipe,
        "--source",
        source,
        "--out",
        tmp_path / "out",
        "--workers=2",
    ]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not journal(tmp_path / "out"):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process, recipe


def test_ctrl_c_stops_a_build_that_a_second_one_could_not_enter(tmp_path):
    source = street(tmp_path / "source", 300)
    process, recipe = started(tmp_path, source, "night")
    with pytest.raises(WeathersynError, match="another weathersyn"):
        build("bgvp", source, out=tmp_path / "out")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode
    assert (
        0 < build(recipe, source, out=tmp_path / "out", dry_run=True).written == 2400 - len(journal(tmp_path / "out"))
    )


def test_a_dead_worker_process_is_a_clear_error(tmp_path):
    pytest.importorskip("albumentations")
    process, _ = started(tmp_path, street(tmp_path / "source", 40), "albumentations: {transform: Blur}")
    next(child for child in psutil.Process(process.pid).children() if "popen_loky" in str(child.cmdline())).kill()
    assert "error: a worker process died" in process.communicate()[1]
    assert journal(tmp_path / "out")


def test_worker_processes_end_with_a_build_that_is_killed(tmp_path):
    pytest.importorskip("albumentations")
    process, _ = started(tmp_path, street(tmp_path / "source", 40), "albumentations: {transform: Blur}")
    process.kill()
    process.communicate(timeout=60)  # which returns once no process holds its pipe
    assert process.returncode == -signal.SIGKILL


def test_too_little_room_is_reported_before_the_work(source, tmp_path, monkeypatch):
    monkeypatch.setattr(estimate, "_free_bytes", lambda out: 100_000)
    with pytest.raises(WeathersynError, match=r"needs about 0\.\d MB, and 0.1 MB are free"):
        build("bgvp", source, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_foretells_the_build_and_writes_nothing(source, tmp_path):
    planned = build("bgvp", source, out=tmp_path / "out", dry_run=True)
    assert not (tmp_path / "out").exists()
    built = build("bgvp", source, out=tmp_path / "out")
    assert (planned.written, planned.counts) == (built.written, built.counts)
    on_disk = sum(path.stat().st_blocks * 512 for path in built.out.rglob("*") if path.is_file())
    assert planned.estimate.bytes == pytest.approx(on_disk, rel=0.3)
    assert build("bgvp", source, out=tmp_path / "out", dry_run=True).written == 0


def test_another_command_does_not_clear_away_an_interrupted_build(source, tmp_path, monkeypatch):
    interrupt(load_recipe("bgvp"), source, tmp_path / "out", monkeypatch, after=3)
    with pytest.raises(WeathersynError, match="built dataset, which would be lost"):
        weathersyn.convert(source, tmp_path / "out", to="yolo")
