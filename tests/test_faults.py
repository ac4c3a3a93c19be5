"""Signals and a full disk, on the real program."""

import os
import signal
import subprocess
import sys

import pytest
from commands import run
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

LEARN = "learn a.png -o out/b.npz --patch-size 6 --patches 8000"

# The signal comes when the new file is written, and before it is moved into place.
SIGNALLED = """
import pathlib, signal
write = pathlib.Path.write_bytes
pathlib.Path.write_bytes = lambda *both: (write(*both), signal.raise_signal({number}))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"


@pytest.fixture(autouse=True)
def earlier(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.png")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/b.npz").write_text("earlier")
    return tmp_path / "out/b.npz"


def learn_after(preamble):
    code = f"{preamble}\nfrom patchica.cli.app import main; main()"
    command = [sys.executable, "-B", "-c", code, *LEARN.split(), "--force"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_leaves_no_trace(earlier, name):
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    result = learn_after(restore + SIGNALLED.format(number=int(signal.Signals[name])))
    assert (result.returncode, "Traceback" in result.stderr) == (130, False)
    assert (list(earlier.parent.iterdir()), earlier.read_text()) == ([earlier], "earlier")


@pytest.mark.usefixtures("undrawn")
def test_a_killed_run_leaves_nothing_in_the_way(earlier):
    assert learn_after(SIGNALLED.format(number=9)).returncode == -9
    assert earlier.read_text() == "earlier"
    earlier.unlink()
    assert [path.name[0] for path in earlier.parent.iterdir()] == ["."]
    assert run("rank a.png -o out --patch-size 3 --patches 2000").exit_code == 0


def test_a_full_disk_gets_one_message(earlier):
    result = learn_after(FULL_DISK)
    assert result.returncode == 1
    assert result.stderr == f"Error: Cannot write out/b.npz: {os.strerror(27)}.\n"
    assert (list(earlier.parent.iterdir()), earlier.read_text()) == ([earlier], "earlier")
