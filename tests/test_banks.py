"""Filter banks as users have them, and their tuning."""

from contextlib import suppress

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from planted import gabor
from safetensors.numpy import save_file
from scipy.io import savemat
from typer.testing import CliRunner

import patchica
from patchica import InputError, fit_gabors
from patchica.cli.app import app
from patchica.jobs.banks.run import open_bank
from patchica.jobs.banks.settings import BankSettings

ANGLES = np.linspace(0.2, 2.9, 7)
COLOR = np.array([1, -0.5, 0.25])


def bank(shape=(11, 11), angles=ANGLES):
    return np.array([gabor(shape, 4.5, 5.5, angle, 0.2, 1, 2, 1.5, 2) for angle in angles])


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")


def save_tensors(path, arrays):
    save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)


GREY, WIDE = bank(), bank((10, 14))
RGB = GREY[..., None] * COLOR
NETWORK = {"deep": np.ones((8, 8, 3, 3)), "bias": np.ones(7)}


@pytest.mark.parametrize(
    ("name", "save", "content", "options"),
    [
        ("a.npy", np.save, GREY, {}),
        ("a.npy", np.save, np.asfortranarray(GREY.astype(">f4")), {}),
        ("a.npy", np.save, GREY.transpose(1, 2, 0), {}),
        ("a.npy", np.save, GREY.reshape(7, -1), {}),
        ("a.npy", np.save, RGB, {}),
        ("a.npy", np.save, RGB.transpose(1, 2, 3, 0), {}),
        ("a.npy", np.save, RGB.transpose(0, 3, 1, 2).reshape(7, -1), {"axes": "k,chw"}),
        ("a.npy", np.save, WIDE, {"axes": "khw"}),
        ("a.npy", np.save, WIDE.reshape(7, -1).T, {"shape": (10, 14)}),
        ("a.npz", lambda p, a: np.savez(p, **a), {"a": GREY, "b": WIDE, "c": "x"}, {"key": "a"}),
        ("A.MAT", savemat, {"A": GREY.T.reshape(-1, 7), "rate": 0.1, "note": "text"}, {}),
        ("a.mat", save_v73, {"A": GREY.transpose(1, 2, 0)}, {}),
        ("a.safetensors", save_tensors, NETWORK | {"first": RGB.transpose(0, 3, 1, 2)}, {}),
        ("a.safetensors", save_tensors, {"w": GREY[:, None].astype(ml_dtypes.bfloat16)}, {}),
    ],
)
def test_every_way_to_save_a_bank_gives_its_gabors(tmp_path, name, save, content, options):
    save(tmp_path / name, content)
    table = fit_gabors(tmp_path / name, **options)
    np.testing.assert_allclose(table["orientation"], ANGLES, atol=0.01)
    np.testing.assert_allclose(table[["x", "y", "amplitude"]], [[4.5, 5.5, 2]] * 7, atol=0.02)
    if "red" in table:
        np.testing.assert_allclose(table[["red", "green", "blue"]], [COLOR] * 7, atol=1e-6)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"a": np.ones((8, 8, 8))}, {}, "`axes='k,h,w'` or `axes='h,w,k'`"),
        ({"a": np.ones((144, 100))}, {}, "`axes='k,hw'` or `axes='hw,k'`"),
        ({"a": np.ones((64, 3, 3, 3))}, {}, "`axes='k,h,w,c'` or `axes='k,c,h,w'`"),
        ({"a": np.ones((7, 140))}, {}, "`shape` if flattened"),
        ({"a": GREY, "b": GREY}, {}, r"`key`: a \(7, 11, 11\), b"),
        ({"a": GREY}, {"key": "z"}, "no array z"),
        ({"a": GREY}, {"axes": "kchw"}, "doesn't fit `axes='k,c,h,w'`"),
        ({"a": GREY}, {"axes": "kkw"}, "must name h and w"),
        ({"a": GREY * 1j}, {}, "not real numbers"),
        ({"a": np.array([[{}]])}, {}, "no plain array"),
    ],
)
def test_what_is_ambiguous_names_its_option(tmp_path, arrays, options, message):
    np.savez(tmp_path / "bank.npz", **arrays)
    with pytest.raises(InputError, match=message):
        fit_gabors(tmp_path / "bank.npz", **options)


@pytest.mark.parametrize("shape", [(9, 11), (16, 28), (40, 16), (36, 64), (27, 30), (9, 25)])
@pytest.mark.parametrize("angle", [0, 0.8, np.pi / 2])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_one_field_is_not_cut_into_many_filters(tmp_path, shape, angle, noise):
    height, width = shape
    field = gabor(shape, width / 2, height / 2, angle, 0.25, 1, 2, min(shape) / 4, min(shape) / 3)
    field += noise * np.random.default_rng(0).normal(size=shape)
    np.save(tmp_path / "a.npy", field)
    for source in (field, tmp_path / "a.npy"):
        with pytest.raises(InputError, match="`axes='h,w'` or"):
            fit_gabors(source)


def test_a_learned_bank_of_a_field_s_shape_needs_no_axes(photographs):
    """A few coarse features hold most variance. If they are alike by chance, the user is asked."""
    opened = []
    for seed in range(10):
        basis = patchica.learn(photographs, patch_size=8, patches=20_000, seed=seed)
        assert open_bank(basis.filters.reshape(63, 64), BankSettings()).origin == "axes k,hw"
        with suppress(InputError):
            opened.append(open_bank(basis.basis.reshape(63, 64), BankSettings()).origin)
    assert opened.count("axes k,hw") == len(opened) >= 4


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".safetensors"])
def test_damaged_files_are_named(tmp_path, suffix):
    (tmp_path / f"bank{suffix}").write_bytes(bytes(range(200)))
    with pytest.raises(InputError, match=f"bank{suffix}: it is damaged"):
        fit_gabors(tmp_path / f"bank{suffix}")


def test_bandwidths_are_those_of_the_spectrum():
    pattern = gabor((64, 64), 31, 31, 0, 0.2, 0, 1, 3, 5)
    row = fit_gabors(pattern[None]).iloc[0]
    spectrum = np.abs(np.fft.rfft2(pattern, (4096, 4096)))
    band = np.flatnonzero(spectrum[0] >= spectrum.max() / 2)
    assert row["frequency_bandwidth"] == pytest.approx(np.log2(band[-1] / band[0]), rel=0.01)
    assert row[["aspect_ratio", "nx", "ny"]].tolist() == pytest.approx([5 / 3, 0.6, 1], rel=1e-3)


def test_a_filter_of_two_colours_fits_only_in_part():
    two = GREY[0, ..., None] * [2, 0, 0] + GREY[3, ..., None] * [0, 0, 1]
    assert fit_gabors(two[None])["r2"][0] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("good", [GREY[:5], RGB, GREY[:0]])
def test_the_command_flags_bad_filters_and_draws_the_rest(tmp_path, monkeypatch, good):
    monkeypatch.chdir(tmp_path)
    blank = np.zeros((2, *good.shape[1:]))
    np.save("<b>.npy", np.concatenate([blank, blank + np.nan, good]))
    command = ["gabor", "<b>.npy", "-o", "f.csv", "--report", "page"]
    assert "2 not finite" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    expected = ["constant"] * 2 + ["not finite"] * 2 + ["ok"] * len(good)
    assert pd.read_csv("f.csv")["status"].tolist() == expected
    assert "&lt;b&gt;.npy" in (tmp_path / "page/report.html").read_text()
    assert "already exists" in CliRunner().invoke(app, command).stderr


def test_our_own_basis_needs_no_option(analysis, tmp_path):
    analysis.basis.save(tmp_path / "basis.npz")
    table = fit_gabors(tmp_path / "basis.npz")
    pd.testing.assert_frame_equal(table, analysis.features[table.columns])
