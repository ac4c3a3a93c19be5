"""The report's explorer, in headless Chromium."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(params=[1280, 360])
def page(request, browser, folder):
    page = browser.new_page(viewport={"width": request.param, "height": 800}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda failed: faults.append(failed.url))
    page.goto((folder / "report.html").as_uri())
    page.wait_for_selector("#explorer:not([hidden])")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") == request.param
    assert not faults
    page.close()


def shown_values(page):
    labels = page.locator("[data-part=mosaic] button").evaluate_all("all => all.map(b => b.title)")
    return [float(label.split()[-1]) if "," in label else np.nan for label in labels]


def test_a_click_shows_that_features_dependencies(page, analysis):
    tiles, own = page.locator("[data-part=mosaic] button"), np.where(np.arange(63) == 20, np.nan, 1)
    tiles.nth(20).click()
    observed = analysis.conditionals.variance[20] * own
    np.testing.assert_allclose(shown_values(page), observed, rtol=0.06)
    partner = np.nanargmax(observed)
    first = page.locator("[data-part=partners] li").first
    assert f"Feature {partner}: variance {observed[partner]:.1f}"[:-1] in first.inner_text()
    assert re.search(r"--tint: rgb\(213 94 0", tiles.nth(partner).get_attribute("style"))

    pixels = page.locator("[data-part=feature]").evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(0, 0, 8, 8).data]"
    )
    assert np.corrcoef(pixels[::4], analysis.basis.basis[20].ravel())[0, 1] > 0.999

    page.get_by_label("Mean", exact=True).check()
    page.get_by_label("Predicted", exact=True).check()
    predicted = analysis.shape_models.predicted["mean"][20]
    np.testing.assert_allclose(shown_values(page), predicted, rtol=0.06, atol=0.002)


def test_the_keyboard_reaches_everything(page, analysis):
    page.get_by_label("Observed", exact=True).focus()
    for key in ("Tab", "Home", "ArrowLeft", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    assert page.locator("[data-part=title]").inner_text() == "Feature 9"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    partner = analysis.partners.components[9, 0, 0]
    assert page.locator("[data-part=title]").inner_text() == f"Feature {partner}"
