"""The report's explorer, in headless Chromium."""

import csv
import math
import re
from dataclasses import replace

import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect

import patchica

TILES = "[data-part=mosaic] button"
COLUMNS = {
    ("Variance", "Observed"): "variance",
    ("Variance", "Predicted"): "variance_best_held_out",
    ("Mean", "Observed"): "mean",
    ("Mean", "Predicted"): "mean_best_held_out",
}


@pytest.fixture
def url(folder):
    return (folder / "report.html").as_uri()


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def digits(text):
    return f"{float(text):z.2f}" if text else "–"


def choose(page, *labels):
    for label in labels:
        page.get_by_label(label, exact=True).check()


def colours_of(canvases):
    """(canvases, pixels, 3)"""
    pixels = canvases.evaluate_all(
        "all => all.map(c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data])"
    )
    return np.reshape(pixels, (len(pixels), -1, 4))[..., :3]


def warmth(colours):
    """Positive for orange, negative for blue, and 0 for any grey."""
    return colours[..., 0] - colours[..., 2]


def assert_numbers_are_the_exported_ones(page, folder, chosen):
    pairs = [row for row in rows_of(folder / "all_pairs.csv") if row["i"] == str(chosen)]
    exported = {row["j"]: {name: digits(row[name]) for name in COLUMNS.values()} for row in pairs}
    page.locator(TILES).nth(chosen).click()
    for labels, column in COLUMNS.items():
        choose(page, *labels)
        tips = page.locator(TILES).evaluate_all("all => all.map(tile => tile.title)")
        shown = dict(re.findall(r"Feature (\d+), .* (\S+)", "\n".join(tips)))
        assert shown == {j: row[column] for j, row in exported.items() if row[column] != "–"}

        name = labels[0].lower()
        partners = page.locator("[data-part=partners] li:visible").all_inner_texts()
        strongest = sorted((row for row in pairs if row[name]), key=lambda row: -float(row[name]))
        assert [re.findall(r"[\d.]+|–", text) for text in partners] == [
            [row["j"], digits(row[name]), digits(row[f"{name}_best_held_out"])]
            for row in strongest[:3]
        ]

    table = page.locator("[data-part=pairs] tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert sorted(table) == sorted([j, *row.values()] for j, row in exported.items())


def test_every_number_is_in_a_file_to_the_digit(visit, url, folder, analysis):
    page, features = visit(url), rows_of(folder / "features.csv")
    selected = analysis.features["selected"]
    for chosen in (int(selected.idxmax()), int(selected.idxmin())):
        assert_numbers_are_the_exported_ones(page, folder, chosen)

    facts = page.locator(TILES).evaluate_all(
        """all => all.map(tile => {
            tile.click();
            return document.querySelector("[data-part=facts]").textContent;
        })"""
    )
    for text, row in zip(facts, features, strict=True):
        assert re.findall(r"-?\d[\d,]*(?:\.\d+)?(?<!,)", text) == [
            f"{int(row['set_size']):,}",
            *(digits(row[name]) for name in ("r2", "x", "y")),
            f"{math.degrees(float(row['orientation'])):z.0f}",
            f"{float(row['frequency']):.3f}",
            *(digits(row[name]) for name in ("width", "length")),
        ]


@pytest.mark.usefixtures("undrawn")
def test_missing_and_huge_values_are_shown_as_they_are(visit, analysis, tmp_path):
    observed = analysis.conditionals
    variance, mean = observed.variance.copy(), observed.mean.copy()
    variance[0] = np.geomspace(1e-4, 1e6, len(variance))
    variance[1] = mean[1] = np.nan
    strongest = analysis.partners.components.copy()
    strongest[0, 0] = [62, 61, 60]
    replace(
        analysis,
        conditionals=replace(observed, variance=variance, mean=mean),
        partners=replace(analysis.partners, components=strongest),
    ).save(tmp_path)
    page = visit((tmp_path / "report.html").as_uri())
    for chosen in (0, 1):
        assert_numbers_are_the_exported_ones(page, tmp_path, chosen)


@pytest.mark.parametrize("statistic", ["Variance", "Mean"])
def test_the_colour_bar_reads_the_tint(visit, url, analysis, statistic):
    page = visit(url + "#component-20")
    choose(page, statistic)
    ticks = page.locator("[data-part=ticks] span").evaluate_all(
        "all => all.map(tick => [eval(tick.textContent), parseFloat(tick.style.left) / 100])"
    )
    scale = np.log if statistic == "Variance" else np.asarray
    tick_values, tick_places = np.transpose(sorted(ticks))
    pairs = analysis.all_pairs.query("i == 20")
    places = np.interp(scale(pairs[statistic.lower()]), scale(tick_values), tick_places)

    (bar,) = colours_of(page.locator("[data-part=bar]"))
    expected = bar[np.minimum(places * len(bar), len(bar) - 1).astype(int)]
    # A tile has the bar's hue wherever its feature is near 0.
    sizes = np.abs(analysis.basis.basis.reshape(63, -1))
    blank, has_blank = sizes.argmin(1), (sizes.min(1) < 0.02 * sizes.max(1))[pairs["j"]]
    assert has_blank.mean() > 0.5
    tints = colours_of(page.locator(f"{TILES} canvas"))[np.arange(63), blank][pairs["j"]]
    assert np.ptp(warmth(expected)) > 100
    np.testing.assert_allclose(warmth(tints[has_blank]), warmth(expected[has_blank]), atol=4)


def test_the_chosen_component_is_drawn(visit, url, analysis):
    page, basis = visit(url + "#component-20"), analysis.basis
    patches = {"filter": basis.filters, "feature": basis.basis, "mean": analysis.mean_patches}
    for part, values in patches.items():
        (pixels,) = colours_of(page.locator(f"[data-part={part}]"))
        assert np.corrcoef(pixels[:, 0], values[20].ravel())[0, 1] > 0.999


def test_the_tint_is_printed_without_backgrounds(visit, url):
    page = visit(url)
    page.add_style_tag(content="body > :not(#explorer), #explorer details { display: none }")
    page.add_style_tag(content=".choices, .colour-bar { visibility: hidden }")
    sheet = pypdfium2.PdfDocument(page.pdf(format="A4", print_background=False))[0]
    pixels = np.asarray(sheet.render().to_pil().convert("RGB"), int)
    tile_area = 25**2  # in points, and somewhat less
    assert (warmth(pixels) > 60).sum() > tile_area
    assert (warmth(pixels) < -60).sum() > tile_area


def test_the_keyboard_reaches_everything(visit, url, analysis):
    page = visit(url)
    title = page.locator("[data-part=title]")
    page.get_by_label("Observed", exact=True).focus()
    for key in ("Tab", "Home", "ArrowLeft", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    expect(title).to_have_text("Feature 9")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    partner = analysis.partners.components[9, 0, 0]
    expect(title).to_have_text(f"Feature {partner}")

    # Past the three partners lies the table, which has all that the tooltips do.
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(title).to_have_text(f"Feature {analysis.partners.components[partner, 0, 0]}")


def test_arrow_keys_go_on_from_a_partner(visit, url):
    page = visit(url)
    page.locator("[data-part=partners] button").first.click()
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[data-part=title]")).to_have_text("Feature 61")


def test_a_finger_follows_a_link_from_a_table_and_back(visit, url):
    page = visit(url, width=360, has_touch=True)
    title = page.locator("[data-part=title]")
    page.locator("[data-part=pairs] summary").tap()
    link = page.locator("[data-part=pairs] [href='#component-5']")
    for _ in range(2):  # The second time, the address stays as it is.
        link.tap()
        expect(title).to_have_text("Feature 5")
        expect(page.locator(TILES).nth(5)).to_be_in_viewport()
        page.keyboard.press("ArrowRight")
        expect(title).to_have_text("Feature 6")
    page.locator("[data-part=pairs] [href='#component-7']").tap()
    page.go_back()
    expect(title).to_have_text("Feature 5")


def test_the_table_of_fits_links_into_the_explorer(visit, url):
    page = visit(url)
    table = page.locator("details:not([data-part]):has([href='#component-40'])").first
    table.locator("summary").click()
    table.get_by_role("link", name="40", exact=True).click()
    expect(page.locator("[data-part=title]")).to_have_text("Feature 40")
    expect(page.locator(TILES).nth(40)).to_be_in_viewport()


@pytest.mark.usefixtures("undrawn")
def test_links_stay_in_a_notebooks_frame(visit, analysis, tmp_path):
    (tmp_path / "notebook.html").write_text(analysis._repr_html_(), "utf-8-sig")
    frame = visit((tmp_path / "notebook.html").as_uri()).frame_locator("iframe")
    frame.locator("[data-part=pairs] summary").click()
    frame.locator("[data-part=pairs] [href='#component-5']").click()
    expect(frame.locator("[data-part=title]")).to_have_text("Feature 5")


@pytest.mark.usefixtures("undrawn")
@pytest.mark.filterwarnings("ignore:Too few Gabor fits")
def test_colour_features_keep_their_colours(visit, photographs, tmp_path):
    found = patchica.analyze(photographs[0], color=True, components=16, patch_size=6, patches=6000)
    found.save(tmp_path)
    tiles = colours_of(visit((tmp_path / "report.html").as_uri()).locator(f"{TILES} canvas"))
    framed = tiles.reshape(16, 8, 8, 3)
    for inside, feature in zip(framed[:, 1:-1, 1:-1], found.basis.basis, strict=True):
        assert np.corrcoef(inside.ravel(), feature.ravel())[0, 1] > 0.999
    assert np.ptp(warmth(framed[:, 0, 0])) > 100
