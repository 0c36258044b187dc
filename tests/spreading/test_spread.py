"""Each scene is a script of its own, with no `__main__` guard: pytest's threads forbid a fork."""

import json
import signal
import subprocess
import sys
import textwrap

import pytest

from support.processes import members_of, on_cores, until_none_is_left

OPENING = """
import json, logging, os, signal, sys, threading, time
from pathlib import Path
from edgediag.atomic import replacing
from edgediag.errors import EdgediagError, UsageError
from edgediag.spreading.capacity import Load, cores
from edgediag.spreading.spread import spread

LONG, PARENT = Load(1e6, 1), os.getpid()

def say(*things):
    print(json.dumps(things), flush=True)

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)
"""


@pytest.fixture
def start(tmp_path):
    def start(scene):
        (tmp_path / "scene.py").write_text(OPENING + textwrap.dedent(scene))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "scene.py"]
        return subprocess.Popen(command, cwd=tmp_path, **on_cores(3), **streams)

    return start


@pytest.fixture
def play(start):
    """What the scene said. It must end well and leave nobody behind."""

    def play(scene):
        with start(scene) as process:
            try:
                said, complaints = process.communicate(timeout=60)
            finally:
                process.kill()
        assert (process.returncode, complaints, members_of(process.pid)) == (0, "", [])
        return list(map(json.loads, said.splitlines()))

    return play


def test_all_comes_in_order_although_the_last_job_ends_first(play):
    said = play("""
        logging.basicConfig(stream=sys.stdout, format='["logged", %(message)s]')

        def work(job, tell):
            if job < 2:
                wait_for(str(job + 1))
            tell(job)
            logging.getLogger("edgediag.reader").warning("%d", job)
            Path(str(job)).touch()
            return job, os.getpid()

        def progress(*counts):
            say("done", *counts)

        with spread(work, range(3), LONG, hear=lambda n: say("told", n), on_progress=progress) as r:
            jobs, workers = zip(*r)
        say(jobs, len({*workers} - {PARENT}))
    """)
    each = [e for job in range(3) for e in (["told", job], ["logged", job], ["done", job + 1, 3])]
    assert said == [*each, [[0, 1, 2], 3]]


def test_thousands_of_jobs(play):
    assert play("""
        with spread(lambda job, tell: 2 * job, range(3000), LONG) as results:
            say(list(results) == list(range(0, 6000, 2)))
    """) == [[True]]


def test_a_job_that_is_far_ahead_waits_rather_than_fill_the_memory(play):
    assert play("""
        def work(job, tell):
            for number in range(12 * job):
                time.sleep(0.06)
                tell(bytes(8 << 20))
                Path(f"told-{number}").touch()
            if not job:
                wait_for("told-1")
                time.sleep(1)
            return len(list(Path().glob("told-*")))

        with spread(work, range(2), LONG) as results:
            say(*results)
    """) == [[2, 12]]


def test_an_error_comes_at_its_turn_with_its_kind_and_settings(play):
    assert play("""
        class Awkward(Exception):
            def __init__(self, first, second):
                super().__init__(first + second)

        for error in UsageError("Wrong.", setting="rate"), Awkward("a", "b"):
            def work(job, tell):
                if job == 1:
                    raise error
                return job

            try:
                with spread(work, range(9), LONG) as results:
                    for result in results:
                        say(result)
            except Exception as caught:
                say(type(caught).__name__, str(caught))
    """) == [[0], ["UsageError", "`rate`: Wrong."], [0], ["RuntimeError", "Awkward: ab"]]


def test_a_dead_worker_is_named_after_the_jobs_before_it_are_done(play):
    *results, (kind, message) = play("""
        def work(job, tell):
            if job == "b.wav":
                Path("dying").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            wait_for("dying")
            time.sleep(0.1)
            return job

        try:
            with spread(work, ["a.wav", "b.wav", "c.wav", "d.wav"], LONG) as results:
                for result in results:
                    say(result)
        except EdgediagError as error:
            say(type(error).__name__, str(error))
    """)
    assert (results, kind) == ([["a.wav"]], "WorkerError")
    assert "b.wav" in message


def test_jobs_stay_in_turn_within_a_job_beside_a_thread_or_with_no_fork_left(play):
    assert play("""
        def is_here(load=LONG):
            with spread(lambda job, tell: os.getpid(), range(4), load) as results:
                return {*results} == {os.getpid()}

        def refuse():
            raise BlockingIOError

        with spread(lambda job, tell: (is_here(), cores()), range(2), LONG) as results:
            say(*results)
        say(is_here(), is_here(None), is_here(Load(0.1, 1)))
        fork, os.fork = os.fork, refuse
        say(is_here())
        os.fork = fork
        threading.Thread(target=wait_for, args=["never"], daemon=True).start()
        say(is_here())
    """) == [[[True, 1], [True, 1]], [False, True, True], [True], [True]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_the_parent_ends_its_workers_tidy_up_and_go(start, tmp_path, number):
    scene = """
        def work(job, tell):
            with replacing(Path(f"{job}.pt")) as scratch:
                scratch.write_text("half")
                os.write(1, b"writing\\n")
                wait_for("never")

        try:
            with spread(work, range(9), LONG) as results:
                next(results)
        except KeyboardInterrupt:
            pass
    """
    with start(scene) as process:
        try:
            assert [process.stdout.readline() for _ in range(3)] == ["writing\n"] * 3
        finally:
            process.send_signal(number)
        assert process.communicate(timeout=60) == ("", "")
    until_none_is_left(process.pid)
    assert [each.name for each in tmp_path.iterdir()] == ["scene.py"]
