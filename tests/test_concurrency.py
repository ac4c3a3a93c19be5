"""Fits beside other threads, forks, signals and tight limits."""

import os
import subprocess
import sys
import textwrap
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from patchica.common.threads import feed_in_order, serial_blas

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX")


def run_python(code, folder):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_blas_is_restored_by_a_thread_that_did_not_limit_it():
    entered, may_leave = threading.Event(), threading.Event()

    def long_fit():
        with serial_blas:
            entered.set()
            may_leave.wait()

    with threadpool_limits(3):
        before, thread = threadpool_info(), threading.Thread(target=long_fit)
        with serial_blas:
            thread.start()
            entered.wait()
        may_leave.set()
        thread.join()
        assert threadpool_info() == before


def test_an_interruption_drops_the_rest_of_a_pass():
    started, main_has_stopped = [], threading.Event()

    def work(item):
        started.append(item)
        if threading.current_thread() is threading.main_thread():
            main_has_stopped.set()
            raise KeyboardInterrupt
        main_has_stopped.wait()
        os.sched_yield()

    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        feed_in_order(work, range(100_000), lambda _: None)
    assert len(started) < 50_000


def test_children_forked_during_a_fit_can_fit(tmp_path):
    code = """
        import os, signal, threading
        import numpy as np
        from threadpoolctl import threadpool_info
        from patchica import ICA

        data, stop = np.random.default_rng(0).laplace(size=(2000, 4)), threading.Event()
        before = [each["num_threads"] for each in threadpool_info()]

        def keep_fitting():
            while not stop.is_set():
                ICA().fit(data)

        ICA().fit(data)
        thread = threading.Thread(target=keep_fitting)
        thread.start()
        statuses = set()
        for _ in range(25):
            if not (child := os.fork()):
                signal.alarm(20)
                ICA().fit(data)
                os._exit([each["num_threads"] for each in threadpool_info()] != before)
            statuses.add(os.waitpid(child, 0)[1])
        stop.set()
        thread.join()
        print(statuses)
    """
    assert run_python(code, tmp_path).stdout == "{0}\n"


def test_a_mapped_array_needs_few_open_files(tmp_path):
    code = """
        import resource
        import numpy as np
        from patchica import ICA

        np.save("x.npy", np.random.default_rng(0).laplace(size=(400_000, 2)))
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        print(ICA().fit(np.load("x.npy", mmap_mode="r")).converged_)
    """
    assert run_python(code, tmp_path).stdout == "True\n"


@pytest.mark.parametrize("drafting", [False, True])
def test_ctrl_c_ends_a_command_that_cannot_answer_unless_it_has_a_draft(tmp_path, drafting):
    code = f"""
        import contextlib, pathlib, signal, time
        from patchica.cli.interrupts import stop_on_signals
        from patchica.common.output import staged

        stop_on_signals()
        signal.signal(signal.SIGINT, lambda *_: None)  # As deaf as a call into LAPACK.
        work = staged(pathlib.Path("out"), False) if {drafting} else contextlib.nullcontext()
        with work as draft:
            signal.raise_signal(signal.SIGINT)
            time.sleep(1.5 if draft else 100)
            draft.write_text("whole")
        time.sleep(100)
    """
    assert run_python(code, tmp_path).returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["out"] * drafting
