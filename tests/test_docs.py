"""Each page's examples run in order, in a folder with the files that they name."""

import re
from pathlib import Path

import numpy as np
import pytest
from commands import run
from PIL import Image, ImageFilter
from safetensors.numpy import save_file

import patchica

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def workplace(tmp_path, monkeypatch, photo, photographs):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Image.fromarray(photo[:160, 140:300]).save("photos/a.png")
    Image.fromarray(patchica.read_image(photographs[2])[100:260, 180:340]).save("photos/b.png")
    Image.fromarray(patchica.read_image(photographs[4])[100:260, 180:340]).save("photos/c.png")
    Path("blurred").mkdir()
    for path in Path("photos").iterdir():
        with Image.open(path) as image:
            image.filter(ImageFilter.GaussianBlur(1)).save(Path("blurred", path.name))
    weights = np.random.default_rng(0).standard_normal((16, 3, 7, 7), np.float32)
    save_file({"conv1.weight": weights}, "model.safetensors")


@pytest.mark.usefixtures("undrawn", "workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_examples_run(page):
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for arguments in re.findall(r"^patchica ([^#\n]*)", code, re.MULTILINE):
            result = run(arguments)
            assert (result.exit_code, "Error" in result.stderr) == (0, False), result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
