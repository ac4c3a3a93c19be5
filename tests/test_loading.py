"""A saved analysis opens whole, and any result draws its figures where the user wants them."""

import json
import shutil
from dataclasses import fields, is_dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import patchica
from patchica import InputError, load_analysis

GOLDEN = Path(__file__).parent / "golden"


def assert_same(found, expected):
    assert type(found) is type(expected) or np.isscalar(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    elif is_dataclass(expected):
        for name in {each.name for each in fields(expected)} - {"input_files"}:
            assert_same(getattr(found, name), getattr(expected, name))
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        for key, value in expected.items():
            assert_same(found[key], value)
    else:
        assert found == expected


def test_all_that_analyze_returned_comes_back(analysis, folder):
    loaded = load_analysis(folder)
    assert_same(loaded, analysis)
    for name in ("mean_patches", "all_pairs", "results"):
        assert_same(getattr(loaded, name), getattr(analysis, name))
    descriptors = analysis.shape_models.shapes.matrix(np.arange(5), np.arange(5, 10))
    for name, model in analysis.shape_models.best.items():
        assert_same(loaded.shape_models.best[name].predict(descriptors), model.predict(descriptors))


@pytest.mark.slow
def test_what_was_loaded_saves_the_same_files_with_every_option(photographs, tmp_path):
    found = patchica.analyze(photographs, patch_size=5, patches=12_000, full=True, runs=2)
    found.save(tmp_path / "first")
    loaded = load_analysis(tmp_path / "first")
    assert_same(loaded, found)
    loaded.save(tmp_path / "second")
    absent = {f"figures/{name}" for name in ("correlation", "maps", "distance")}
    for name in (each for each in found.output_files() if each.partition(".")[0] not in absent):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_format_1_opens_as_its_tables_were_written():
    folder = GOLDEN / "analysis-1"
    loaded = load_analysis(folder)
    written = json.loads((folder / "results.json").read_text())
    plain = {"method": "ica", "subspace_size": 4, "grid": None, "overcompleteness": 2.0}
    assert loaded.results == written | {
        "format_version": 2,
        "settings": written["settings"] | plain,
    }
    pd.testing.assert_frame_equal(loaded.all_pairs, pd.read_csv(folder / "all_pairs.csv"))
    descriptors = loaded.pairs[["width", "orientation", "collinearity", "overlap"]].to_numpy()
    predicted = loaded.models["variance"].predict(descriptors)
    np.testing.assert_allclose(predicted, loaded.pairs["variance_product"])
    for name in set(loaded.report.figures) - {"stability", "maps", "distance"}:
        assert loaded.plot(name, Figure().subplots()).axes[0].has_data()


def test_a_folder_of_release_0_1_opens_with_what_it_has(tmp_path):
    folder = GOLDEN / "analysis-0.1.0"
    old = load_analysis(folder)
    assert repr(old) == "<Analysis of 15 components and 90 pairs>"
    assert old.results == json.loads((folder / "results.json").read_text())
    for name in ("features", "pairs"):
        stored = pd.read_csv(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(getattr(old, name), stored, check_dtype=False)
    for name in ("filters", "features", "gabor_fits", "tuning", "tiling", "orientation", "phase"):
        assert old.plot(name).axes[0].has_data()
    assert not hasattr(old, "conditionals")
    assert old._repr_html_() is None
    for missing in (
        lambda: old.mean_patches,
        lambda: old.plot("curves"),
        lambda: old.save(tmp_path),
    ):
        with pytest.raises(InputError, match="saved by an early release"):
            missing()


def edit_results(folder, **changes):
    path = folder / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def plant_pickle(folder):
    with np.load(folder / "analysis.npz") as stored:
        arrays = dict(stored) | {"conditionals.mean": np.array([print], object)}
    np.savez(folder / "analysis.npz", **arrays)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f / "results.json").unlink(), "Name the folder"),
        (lambda f: (f / "analysis.npz").unlink(), "analysis.npz is missing"),
        (lambda f: cut_short(f / "analysis.npz"), "analysis.npz is not a patchica analysis"),
        (lambda f: cut_short(f / "results.json"), "results.json is missing or damaged"),
        (lambda f: edit_results(f, tuning=None), "results.json is missing or damaged"),
        (lambda f: edit_results(f, format_version=3), "analysis format 3.*Upgrade"),
        (lambda f: edit_results(f, claims=[]), "another job"),
        (lambda f: shutil.copy(GOLDEN / "basis-1.npz", f / "basis.npz"), "not those of one"),
        (plant_pickle, "not a patchica analysis"),
    ],
)
def test_a_spoilt_folder_gets_one_message(spoil, message, tmp_path):
    folder = shutil.copytree(GOLDEN / "analysis-1", tmp_path / "out")
    spoil(folder)
    with pytest.raises(InputError, match=message):
        load_analysis(folder)


def test_no_saved_array_holds_objects(folder):
    with ZipFile(folder / "analysis.npz") as archive, np.load(folder / "analysis.npz") as arrays:
        assert len([arrays[name] for name in arrays]) == len(archive.namelist()) > 100


def test_each_saved_figure_is_drawn_within_the_users_axes(analysis, folder):
    names = {path.stem for path in (folder / "figures").iterdir()}
    assert names >= {"orientation", "phase", "responses", "bow_ties"}
    for name in names:
        figure = Figure()
        left, right = figure.subplots(1, 2)
        start = right.get_position().x0
        assert analysis.plot(name, ax=right) is figure
        assert right.has_data()
        assert not left.has_data()
        assert all(
            each.get_position().x0 > start - 1e-6 for each in figure.axes if each is not left
        )
    assert not pyplot.get_fignums()


def test_a_figure_of_panels_takes_axes_for_each_or_a_new_figure(analysis):
    figure = Figure()
    panels = figure.subplots(1, 4)
    analysis.plot("curves", panels)
    assert figure.axes == list(panels)
    assert len({axes.get_ylim() for axes in panels}) == 1
    assert len(analysis.plot("link", Figure().add_axes((0.1, 0.1, 0.5, 0.5))).axes) == 2
    assert analysis.plot("curves") is pyplot.gcf()


@pytest.mark.parametrize(
    ("name", "ax", "message"),
    [
        ("curve", None, "one of filters, features"),
        ("stability", None, "it takes `runs`"),
        ("curves", Figure().subplots(3), "4 panels, and `ax` has 3"),
        ("curves", Figure(), "takes Matplotlib axes"),
    ],
)
def test_bad_plots(analysis, name, ax, message):
    with pytest.raises(InputError, match=message):
        analysis.plot(name, ax)
    assert not pyplot.get_fignums()


def test_the_histograms_are_those_of_the_responses(analysis, patches):
    y = analysis.basis.transform(patches)
    y = y[y.any(1), 7]
    expected, _ = np.histogram([y, -y], analysis.histograms.edges, density=True)
    np.testing.assert_allclose(analysis.histograms.densities[7], expected, atol=1e-3)
    for name in ("orientation", "phase"):
        counts = analysis.plot(name).axes[0].patches[0].get_data().values
        assert counts.sum() == analysis.features["reliable"].sum()
