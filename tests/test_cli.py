import contextlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from commands import run
from PIL import Image

import patchica

pytestmark = pytest.mark.usefixtures("undrawn")

SMALL = "--patch-size 6 --patches 8000"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, photographs):
    monkeypatch.chdir(tmp_path)
    for name in ("photos", "empty", "broken", "taken", "taken/figures"):
        (tmp_path / name).mkdir()
    for name in ("photos/a.png", "broken/a.png", "taken/figures/link.png"):
        shutil.copy(photographs[0], name)
    (tmp_path / "broken/b\x1b[31m.png").write_bytes(photographs[0].read_bytes()[:5000])
    noise = np.random.default_rng(0).integers(0, 255, (30, 30), np.uint8)
    Image.fromarray(noise).save("small.png")
    Image.fromarray(noise[:8, :8]).save("tiny.png")
    Image.new("L", (300, 300), 90).save("flat.png")


def test_analyze_twice_into_the_input_folder(tmp_path):
    first = run(
        f"analyze photos -o photos/out {SMALL} --downscale 2 --log --stretch --threshold 2.5"
    )
    assert first.exit_code == 0
    # So small an image may give few sound Gabor fits, which is the only fair warning.
    assert all("Gabor fits" in line for line in first.stderr.splitlines())
    results = json.loads((tmp_path / "photos/out/results.json").read_text())
    assert f"{results['activation']['coverage']:.1%} of patches at threshold 2.5" in first.stdout
    assert results["settings"].items() >= {"downscale": 2, "log": True, "stretch": True}.items()

    assert run(f"analyze photos -o photos/out {SMALL} --no-normalize --force").exit_code == 0
    results = json.loads((tmp_path / "photos/out/results.json").read_text())
    assert [image["name"] for image in results["inputs"]] == ["a.png"]
    assert results["settings"]["normalize"] is False


def test_learn_and_info():
    assert run(f"learn --sample -o b.npz {SMALL} --components 9 --solver fastica").exit_code == 0
    described = run("info b.npz").stdout
    assert "9 of 6×6 pixels" in described
    assert "solver=fastica" in described


def test_rank_and_info():
    ranked = run(f"rank photos -o ranks {SMALL} --order probability --components 9")
    assert "orthogonal ICA against PCA    -" in ranked.stdout
    assert "9 of the 9 sources are not two-valued" in ranked.stderr
    assert "order=probability" in run("info ranks/basis.npz").stdout


def test_reproduce_names_its_own_folder(tmp_path):
    assert "holds" in run("reproduce arlt-brause photos --patch-size 5 --patches 900").stdout
    assert (tmp_path / "out/arlt-brause/report.html").exists()
    assert "already exists" in run("reproduce arlt-brause").stderr


def test_warnings_go_to_standard_error():
    result = run(f"learn photos tiny.png -o b.npz {SMALL} --downscale 2")
    assert result.stderr == "Warning: No patch fits into the visible part of tiny.png.\n"
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message", "early"),
    [
        ("analyze -o out", "No images given", True),
        ("analyze photos --sample -o out", "not both", True),
        ("analyze empty -o out", "No images found in empty", True),
        ("analyze 'photos/*.jpg' -o out", "nothing exists at photos/*.jpg", True),
        ("analyze broken -o out", "Cannot read broken/b\\x1b[31m.png", True),
        ("analyze tiny.png -o out", "smaller than a 12×12 patch", True),
        ("analyze flat.png -o out", "Every patch is flat", True),
        ("analyze small.png -o out", "at least 1,430, and the images have 361", True),
        ("analyze broken -o out --patches 100", "--patches asks for 100", True),
        ("analyze broken -o out --threshold 12", "No patch can reach --threshold 12", True),
        ("analyze broken -o out --threshold nan", "--threshold must be", True),
        ("analyze broken -o out --patch-size 3", "Too few components", True),
        ("analyze broken -o out --patch-size 100", "from 2 to 64", True),
        ("analyze broken -o out --components 144", "have 143 dimensions", True),
        ("analyze broken -o out --downscale half", "--downscale", True),
        ("analyze broken -o out --seed -1", "--seed", True),
        ("analyze broken -o out --memory lots", "--memory takes a size", True),
        ("analyze broken -o out --memory 100MB", "--memory 100MB is too little", True),
        ("analyze broken -o out --axes xyz", "--axes takes a letter", True),
        ("learn broken -o b.npz --device cuda --scheduler x", "only one of", True),
        ("learn broken -o b.npz --device cuda", "pip install 'patchica[gpu]'", True),
        ("learn broken -o b.npz --scheduler x", "pip install 'patchica[dask]'", True),
        ("analyze broken -o taken", "taken already exists. Pass --force", True),
        ("analyze broken -o flat.png --force", "not a folder", True),
        ("analyze broken -o flat.png/out", "not a folder", True),
        ("analyze taken/figures/link.png -o taken --force", "one of the inputs", True),
        ("learn broken -o flat.png", "already exists", True),
        ("learn broken -o taken --force", "is a folder", True),
        ("learn photos -o photos/a.png --force", "one of the inputs", True),
        ("info flat.png", "not a patchica basis", True),
        ("info taken", "not a file", True),
        (f"analyze photos -o out {SMALL} --threshold 5.9", "No patch reaches --threshold", False),
        (f"analyze photos -o out {SMALL} --threshold 5.2", "too few to model", False),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(
    tmp_path, monkeypatch, capfd, arguments, message, early
):
    def state():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    monkeypatch.setattr("patchica.blocks.backends.find_spec", lambda module: None)
    if early:
        monkeypatch.setattr("patchica.jobs.learning.separating.solver_for", None)
    before, result = state(), run(arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line
    assert capfd.readouterr() == ("", "")  # Nor a word from a decoder's C code.
    assert state() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_bars_show_on_a_terminal():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "patchica", "learn", "photos", "-o", "b.npz", *SMALL.split()]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ) as job:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux reports the end as an error.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert job.returncode == 0
    assert b"Learning components" in shown


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "patchica", "analyze", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in result.stderr
    assert "numpy" not in result.stderr


def test_every_public_name_loads():
    assert all(getattr(patchica, name).__name__ == name for name in patchica.__all__)
    assert run("--version").stdout == f"patchica {patchica.__version__}\n"
