import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from vgb_core.compiled import thread_count
from vgb_core.errors import InputError
from vgb_core.jobs import Pool, set_time_limit


def ended(pid, seconds=20):
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True


@pytest.fixture(scope="module")
def pool():
    with Pool(2) as pool:
        yield pool


def test_a_job_that_fails_costs_only_itself(pool, tmp_path):
    def work(job):
        print("this is not a reply")
        if job == "raises":
            raise KeyError("two\nlines")
        if job == "exits":
            sys.exit(4)
        if job == "dies":
            os._exit(3)
        if job == "hangs":
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(100)"])
            (tmp_path / "child").write_text(str(child.pid))
            set_time_limit(0.1)
            child.wait()
        return job.upper()

    outcomes = {o.job: o for o in pool.run(work, ["a", "raises", "dies", "b", "hangs", "exits", "c"])}
    assert {job: o.value for job, o in outcomes.items() if o.error is None} == {"a": "A", "b": "B", "c": "C"}
    assert outcomes["raises"].error.startswith("KeyError")
    assert outcomes["exits"].error == "SystemExit: 4"
    assert "exit status 3" in outcomes["dies"].error
    assert [job for job, o in outcomes.items() if o.timed_out] == ["hangs"]
    assert ended(int((tmp_path / "child").read_text()))


def test_a_job_can_lift_its_time_limit(pool):
    def work(lift):
        if lift:
            set_time_limit(None)
        time.sleep(1.2 if lift else 100)

    assert {o.job: o.timed_out for o in pool.run(work, [True, False], time_limit=1)} == {True: False, False: True}


def test_a_worker_that_dies_while_idle_costs_no_job(pool):
    [outcome] = pool.run(lambda _: os.getpid(), [0])
    psutil.Process(outcome.value).kill()
    assert ended(outcome.value)
    assert sorted(o.value for o in pool.run(abs, [-1, -2])) == [1, 2]


def test_jobs_are_read_as_slots_become_free(pool):
    taken = []
    for done, _ in enumerate(pool.run(abs, (taken.append(k) or k for k in range(50))), 1):
        assert len(taken) <= done + 4
    assert len(taken) == 50


def test_jobs_too_large_to_share_the_memory_run_alone_on_all_cores(pool):
    def work(_):
        start = time.time()
        time.sleep(0.05)
        return start, time.time(), thread_count(), os.environ["OPENBLAS_NUM_THREADS"]

    options = {"memory_of": lambda size: size, "memory_budget": 10, "share_cores": True}
    first, second, *small = (o.value for o in pool.run(work, [11, 10, 1, 1], **options))
    assert first[1] <= second[0] and second[1] <= min(start for start, *_ in small)
    assert [value[2:] for value in (first, second, *small)] == [(2, "1"), (2, "1"), (1, "1"), (1, "1")]


def test_workers_do_not_outlive_a_killed_script_that_has_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from vgb_core.jobs import Pool\n"
        "def work(job):\n"
        "    print(os.getpid())\n"
        "    time.sleep(100)\n"
        "list(Pool(1).run(work, [0]))\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stderr=subprocess.PIPE) as script:
        worker = int(script.stderr.readline())
        script.kill()
    assert ended(worker)


def test_a_wrong_worker_count_is_refused():
    with pytest.raises(InputError, match="workers: should be from 1"):
        Pool(0)
