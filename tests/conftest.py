import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

import patchica

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


SLOW_GROUPS = (
    "codec",
    "exact",
    "analysis",
    "test_reproduce",
    "test_analysis",
    "test_cluster",
    "test_rank",
)


def group_of(item):
    """Tests that share something slow to make, such as the compiled codec, go to one worker."""
    name = "analysis" if {"analysis", "report"} & {*item.fixturenames} else item.path.stem
    if name.startswith("test_exact"):
        return "exact"
    return "codec" if "codec" in name or name in ("test_docs", "test_docstrings") else name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Slow groups start first, so that the workers end together."""
    items.sort(key=lambda item: group_of(item) not in SLOW_GROUPS)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.fixture(autouse=True)
def _close_figures():
    """pyplot keeps each figure of `plot` until it is closed."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of the time that a report takes."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("matplotlib.figure.Figure.get_layout_engine", lambda _: None)


@pytest.fixture(scope="session")
def test_data():
    """The folder with `images/kodak` and `formats`, which the repository does not hold."""
    if "PATCHICA_TEST_DATA" not in os.environ:
        pytest.skip("PATCHICA_TEST_DATA is not set")
    return Path(os.environ["PATCHICA_TEST_DATA"])


@pytest.fixture(scope="session")
def photographs():
    return patchica.sample_photographs()


@pytest.fixture(scope="session")
def patches(photographs):
    """20,000 raw patches of 8×8, read-only."""
    sample = patchica.sample_patches(photographs, size=8, count=20_000)
    sample.flags.writeable = False
    return sample


@pytest.fixture(scope="session")
def analysis(photographs):
    """The analysis of the `patches`."""
    return patchica.analyze(photographs, patch_size=8, patches=20_000)


@pytest.fixture(scope="session")
def folder(analysis, tmp_path_factory):
    """Where the `analysis` is saved."""
    path = tmp_path_factory.mktemp("analysis") / "new" / "out"
    analysis.save(path)
    return path


@pytest.fixture(scope="session")
def photo(photographs):
    """512×512 RGB, read-only."""
    pixels = patchica.read_image(photographs[0])
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It ends with the module, as its event loop would get in Dask's way."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page without a network, and fails the test if its script or a request does."""
    pages, faults = [], []

    def visit(url, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 640}, offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("requestfailed", lambda failed: faults.append(failed.url))
        page.goto(url)
        page.wait_for_selector("#explorer[hidden]", state="detached")
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults
