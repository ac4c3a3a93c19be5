"""Tasks on forks. Each case has a process of its own, as the command line does."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")

START = """
import os, signal, time, warnings
from functools import partial
from pathlib import Path
from threadpoolctl import threadpool_limits
import numpy
from patchica.common.forks import allow_forks, run_on_forks

threadpool_limits(2)
parent = os.getpid()

def run(in_child):
    def task(number):
        if os.getpid() != parent:
            Path("child").touch()
            in_child()
        while number < 2 and forking and not Path("child").exists():
            time.sleep(0.01)
        Path(f"{number}.txt").write_text(str(os.getpid() == parent))
    run_on_forks([partial(task, number) for number in range(6)], lambda _: None)
    print(sorted({Path(f"{number}.txt").read_text() for number in range(6)}))
"""


def output_of(code, folder):
    command = [sys.executable, "-c", START + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    return done.stdout + done.stderr


def test_a_library_call_does_not_fork(tmp_path):
    assert output_of("forking = False; run(print)", tmp_path) == "['True']\n"


@pytest.mark.parametrize(
    ("in_child", "by_parent"),
    [
        ("None", "['False', 'True']"),
        ("1 / 0", "['True']"),
        ("warnings.warn('odd')", "['True']"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "['True']"),
    ],
)
def test_what_a_child_leaves_undone_is_done_here(tmp_path, in_child, by_parent):
    code = f"forking = True; allow_forks(); run(lambda: time.sleep(0.2) or {in_child})"
    assert output_of(code, tmp_path) == by_parent + "\n"


def test_an_error_here_leaves_no_child(tmp_path):
    code = """
        allow_forks()
        def task():
            return 1 / 0 if os.getpid() == parent else time.sleep(100)
        try:
            run_on_forks([task] * 4, lambda _: None)
        except ZeroDivisionError:
            os.wait()
    """
    assert "No child processes" in output_of(code, tmp_path)


@pytest.mark.slow
def test_a_report_is_the_same_on_one_core_and_on_several(tmp_path, monkeypatch):
    for threads in "12":
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
        options = f"analyze --sample --patch-size 5 --patches 5000 -o {tmp_path / threads}"
        subprocess.run([sys.executable, "-m", "patchica", *options.split()], check=True)
    one, several = (
        {
            file.name: file.read_bytes()
            for file in (tmp_path / each).rglob("*.*")
            if file.suffix != ".npz"
        }
        for each in "12"
    )
    assert len(one) > 30
    assert one == several
