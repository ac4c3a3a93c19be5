"""Folders as people have them, stacks of images, and damaged files."""

import json
from pathlib import PureWindowsPath

import h5py
import numpy as np
import pytest
import tifffile
from commands import run
from PIL import Image
from scipy.io import savemat

import patchica
from patchica import DataWarning, InputError, sample_patches
from patchica.common.settings import Reading
from patchica.images.cutting import Cutting
from patchica.images.finding import find_images
from patchica.images.sampling import draw_sample
from patchica.images.sources import gather_sources, names_below_root

pytestmark = pytest.mark.usefixtures("undrawn")

STACK = np.random.default_rng(0).integers(0, 65535, (6, 40, 56), np.uint16)
COLORS = np.stack([STACK, STACK[::-1], STACK[:, ::-1]], axis=3)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1)).save(folder / name, "PNG")


def names(images):
    return [source.name for source in gather_sources(images, Reading()).sources]


def patches_of(images, **reading):
    return sample_patches(images, size=4, count=600, **reading)


def test_folder_gives_its_images_in_order_and_nothing_else(tmp_path, folder):
    trip = tmp_path / "trip [1]"
    touch(trip, "b.PNG", "a é.jpg", "deep/c.iml", "figures/mine.png", "report.html", "notes.txt")
    touch(trip, "._b.PNG", ".DS_Store", "Thumbs.db", ".cache/d.png", "@eaDir/b.PNG/small.jpg")
    (trip / "out").symlink_to(folder)
    for loop in ("deep/loop", "deep/again"):
        (trip / loop).symlink_to(trip)
    assert names(trip) == ["a é.jpg", "b.PNG", "deep/c.iml", "figures/mine.png"]
    assert names(f"{trip}/**/*.[pP][nN][gG]") == ["b.PNG", "figures/mine.png"]


def test_patterns_expand_and_a_file_counts_once(tmp_path):
    touch(tmp_path, "x/a.png", "x/a.txt", "y/z/b.png", "c.jpg")
    found = names([tmp_path / "c.jpg", f"{tmp_path}/**/*.png", f"{tmp_path}/x/*"])
    assert found == ["c.jpg", "x/a.png", "y/z/b.png"]


def test_names_do_not_give_away_where_files_lie(tmp_path, monkeypatch):
    touch(tmp_path, "secret/work/x/a.png", "secret/b.png")
    monkeypatch.chdir(tmp_path / "secret/work")
    assert names(["x", "../b.png"]) == ["work/x/a.png", "b.png"]


def test_each_drive_has_a_root_of_its_own():
    paths = [r"C:\Users\me\x\a.png", r"D:\scans\a.png", r"C:\Users\me\b.png", r"\\nas\lab\c.png"]
    found = names_below_root(list(map(PureWindowsPath, paths)))
    assert found == ["C:/x/a.png", "D:/a.png", "C:/b.png", r"\\nas\lab/c.png"]


def test_identical_images_count_once_however_they_come(tmp_path):
    first, second = (STACK[:2] >> 8).astype(np.uint8)
    Image.fromarray(first).save(tmp_path / "a.png")
    Image.fromarray(first).convert("RGB").save(tmp_path / "b.bmp")
    tifffile.imwrite(tmp_path / "c.tif", np.stack([first, second]).astype("u2") * 257)
    images = [tmp_path, *[second / 255] * 70]
    with pytest.warns(DataWarning, match=r"count once: b.bmp repeats a.png, c.tif\[0\].*67 more"):
        np.testing.assert_array_equal(patches_of(images), patches_of([first, second]))
    sample = draw_sample(gather_sources(images, Reading()), Cutting(shape=(4, 4), patches=10**6))
    assert [use.name for use in sample.images] == ["a.png", "c.tif[1]"]
    assert set(sample.origins[:, 0]) == {0, 3}
    assert len(sample.patches) == 2 * 37 * 53


@pytest.mark.parametrize("name", ["scene.IMC", "imk00152.tif"])
def test_van_hateren_s_files_ask_for_the_logarithm(tmp_path, name):
    if name.endswith("tif"):
        tifffile.imwrite(tmp_path / name, STACK[0])
    else:
        np.resize(STACK, (1024, 1536)).tofile(tmp_path / name)
    with pytest.warns(DataWarning, match=f"Pass `log=True` .*{name}"):
        patches_of(tmp_path)
    patches_of(tmp_path, log=True)


@pytest.mark.parametrize("command", ["compress", "decompress"])
def test_a_missing_input_is_named_before_the_output(tmp_path, command):
    result = run(f"{command} {tmp_path}/missing -o {tmp_path}")
    assert "missing is not a file" in result.stderr


def test_what_a_folder_leaves_out_is_named(tmp_path):
    touch(tmp_path, "a.jpg", "a.NEF", "labels.npy")
    files, notes = find_images(tmp_path)
    assert files == [tmp_path / "a.jpg"]
    assert [note.rpartition(": ")[2] for note in notes] == ["a.NEF.", "labels.npy."]


@pytest.mark.parametrize(
    ("files", "where", "message"),
    [
        ([], "missing", "nothing exists at"),
        (["a.txt"], ".", "No images found in"),
        (["a.dng"], ".", "Camera RAW.*a.dng"),
    ],
)
def test_no_images(tmp_path, files, where, message):
    touch(tmp_path, *files)
    with pytest.raises(InputError, match=message):
        find_images(tmp_path / where)


def save_matlab_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("IMAGES", data=array.T).attrs["MATLAB_class"] = np.bytes_("uint16")


def save_tiff_with_thumbnails(path, pages):
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page[::4, ::4], subfiletype=1)
            file.write(page)


@pytest.mark.parametrize(
    ("name", "save", "array", "images"),
    [
        ("a.npy", np.save, STACK, STACK),
        ("a.npy", np.save, STACK.transpose(1, 2, 0).astype(">u2"), STACK),
        ("a.npy", np.save, STACK[:, None], STACK),
        ("a.npy", np.save, STACK[0], STACK[:1]),
        ("a.npy", np.save, COLORS[0], COLORS[:1]),
        ("a.npy", np.save, COLORS, COLORS),
        ("a.npy", np.save, COLORS.transpose(0, 3, 1, 2), COLORS),
        ("a.mat", lambda p, a: savemat(p, {"IMAGES": a, "n": 6}), STACK.transpose(1, 2, 0), STACK),
        ("a.mat", lambda p, a: savemat(p, {"x": a}), COLORS.transpose(1, 2, 3, 0), COLORS),
        ("a.MAT", save_matlab_73, STACK.transpose(1, 2, 0), STACK),
        ("a.tif", tifffile.imwrite, STACK, STACK),
        ("a.tif", lambda p, a: tifffile.imwrite(p, a, imagej=True), STACK, STACK),
        ("a.tif", lambda p, a: tifffile.imwrite(p, a, bigtiff=True), COLORS, COLORS),
        ("a.tif", save_tiff_with_thumbnails, STACK, STACK),
    ],
)
def test_a_stack_gives_the_patches_of_its_images(tmp_path, name, save, array, images):
    save(tmp_path / name, array)
    np.testing.assert_array_equal(patches_of(tmp_path), patches_of(list(images)))


@pytest.mark.parametrize(
    ("shape", "choices"),
    [((20, 20, 20), ["khw", "hwk"]), ((30, 40, 4), ["hwc", "hwk"]), ((3, 30, 40), ["chw", "khw"])],
)
def test_an_ambiguous_stack_names_the_option_that_settles_it(tmp_path, shape, choices):
    array = np.random.default_rng(0).random(shape)
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=" or ".join(f"`axes={each!r}`" for each in choices)):
        patches_of(tmp_path)
    axes = choices[-1]
    images = list(np.moveaxis(array, axes.index("k"), 0))
    np.testing.assert_array_equal(patches_of(tmp_path, axes=axes), patches_of(images))
    with pytest.raises(InputError, match="`axes='hw'` does not fit"):
        patches_of(tmp_path, axes="hw")


def test_several_stacks_in_a_file_take_a_key(tmp_path):
    savemat(tmp_path / "a.mat", {"raw": STACK.T, "white": STACK})
    with pytest.raises(InputError, match=r"`key`: raw \(56, 40, 6\), white"):
        patches_of(tmp_path)
    np.testing.assert_array_equal(patches_of(tmp_path, key="white"), patches_of(list(STACK)))


@pytest.mark.parametrize(
    ("shape", "message"), [((10**5, 10**5), "250 megapixels"), ((10**7, 32, 32), "200,000 images")]
)
def test_a_huge_array_is_refused_from_its_header(tmp_path, shape, message):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=message):
        patches_of(tmp_path)


def test_a_pickle_is_not_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.full((9, 9), None))
    with pytest.raises(InputError, match="no plain array"):
        patches_of(tmp_path)


@pytest.mark.parametrize(
    ("name", "save"),
    [("b.tif", tifffile.imwrite), ("b.npy", np.save), ("b.mat", lambda p, a: savemat(p, {"x": a}))],
)
def test_a_truncated_stack_is_named_or_skipped_whole(tmp_path, name, save):
    path = tmp_path / name
    save(path, STACK)
    path.write_bytes(path.read_bytes()[: STACK.nbytes // 2])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        patches_of([STACK[0], path])
    with pytest.warns(DataWarning, match=f"Skipped as damaged: {name}"):
        found = patches_of([path, STACK[0]], skip_damaged=True)
    np.testing.assert_array_equal(found, patches_of(STACK[0]))
    with pytest.raises(InputError, match="All the files are damaged"):
        patches_of(path, skip_damaged=True)


def test_a_broken_link_and_an_empty_file_can_be_skipped(tmp_path):
    (tmp_path / "a.hdr").symlink_to(tmp_path / "gone")
    (tmp_path / "b.png").touch()
    with pytest.raises(InputError, match="it is empty"):
        patches_of(tmp_path / "b.png")
    with pytest.warns(DataWarning, match=r"Skipped as damaged: a\.hdr, b\.png"):
        patches_of([tmp_path, STACK[0]], skip_damaged=True)


def test_the_report_lists_skipped_files_and_keeps_names_as_text(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "=<script>$\\frac$.png")
    (tmp_path / "<script>alert(1).jpg").write_bytes(b"\xff\xd8\xff")
    command = f"analyze {tmp_path} -o {tmp_path}/out --patch-size 5 --patches 9000"
    assert "pass --skip-damaged" in run(command).stderr
    assert "Skipped as damaged: <script>alert(1).jpg" in run(f"{command} --skip-damaged").stderr
    page = (tmp_path / "out/report.html").read_text()
    assert "Skipped as damaged: &lt;script&gt;alert(1).jpg" in page
    assert "=&lt;script&gt;$\\frac$.png" in page
    assert len(json.loads((tmp_path / "out/results.json").read_text())["inputs"]) == 1


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@pytest.mark.parametrize("kind", ["clipped", "posterised", "half blank", "beside a grid"])
def test_flat_and_graphic_areas_leave_the_basis_sound(photo, kind):
    grey, grid = photo[..., 1], np.full((200, 200), 255, np.uint8)
    grid[::20] = grid[:, ::20] = 0
    images = {
        "clipped": np.clip(grey, 60, 140),
        "posterised": grey // 32 * 32,
        "half blank": np.hstack([grey, np.full_like(grey, 255)]),
        "beside a grid": [grey, grid],
    }[kind]
    basis = patchica.learn(images, patch_size=6, patches=20_000)
    features, filters = basis.basis.reshape(35, -1), basis.filters.reshape(35, -1)
    np.testing.assert_allclose(filters @ features.T, np.eye(35), atol=1e-6)
    assert np.linalg.cond(features) < 300
