"""Files and folders through the commands, judged by their users' own libraries."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from commands import run
from PIL import Image, ImageCms, PngImagePlugin
from scipy.io import savemat

import patchica
from patchica import InputError
from patchica.common.output import staged
from patchica.jobs.coding import compressing

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
RNG = np.random.default_rng(0)
STACK = RNG.integers(670, 865, (2, 3, 2, 12, 17), np.uint16)
GREY, RGB = STACK[0, 0, 0], RNG.integers(0, 256, (12, 17, 3), np.uint8)
GEO_TAGS = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (34735, "H", 4, (1, 1, 0, 0)),
    (42113, "s", 0, "700"),
]
LAYOUT_TAGS = {259, 273, 278, 279, 284, 339}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def go_round(source, output, options=""):
    results = run(f"compress {source} -o x.pica {options}"), run(f"decompress x.pica -o {output}")
    assert [result.exit_code for result in results] == [0, 0], [r.stderr for r in results]
    return results


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (STACK, {"imagej": True, "metadata": {"axes": "TZCYX", "Info": "a\nb", "unit": "um"}}),
        (STACK[0, :, 0], {"imagej": True, "truncate": True}),
        (STACK, {"ome": True, "metadata": {"axes": "TCZYX", "PhysicalSizeX": 0.325}}),
        (GREY, {"bitspersample": 12}),
        (GREY, {"resolution": (30_769, 30_769), "resolutionunit": "centimeter"}),
        (GREY.astype(np.int16) - 800, {"resolution": (300, 600), "extratags": GEO_TAGS}),
        (GREY > 750, {"extratags": [(700, "B", 4, b"<x/>")]}),
        (np.dstack([GREY, GREY]), {"extrasamples": [1], "photometric": 1, "iccprofile": PROFILE}),
        (RNG.integers(-128, 128, (9, 8, 7), np.int8), {"photometric": 1, "planarconfig": 1}),
    ],
)
def test_a_tiff_comes_back_with_its_samples_and_tags(image, options):
    tifffile.imwrite("in.tif", image, **options)
    compressing, decompressing = go_round("in.tif", "out.tif")
    assert ("exact" in compressing.stdout, "Not kept" in compressing.stderr) == (True, False)
    assert not decompressing.stderr
    np.testing.assert_array_equal(
        patchica.decompress(Path("x.pica").read_bytes()), image, strict=True
    )
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        np.testing.assert_array_equal(after.asarray(), image, strict=True)
        assert after.series[0].axes == before.series[0].axes
        for tag in before.pages.first.tags:
            if tag.code not in LAYOUT_TAGS:
                np.testing.assert_equal(after.pages.first.tags[tag.code].value, tag.value)


@pytest.mark.parametrize("cube", [STACK[0, 0], STACK.astype(np.int16) - 800])
def test_a_fits_file_comes_back_byte_for_byte(cube):
    header = fits.Header([("OBJECT", "M 13", "a cluster"), ("HISTORY", "scanned")])
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.5, 2.5])])
    fits.HDUList([fits.PrimaryHDU(cube, header), table, fits.ImageHDU(GREY)]).writeto("in.fits")
    go_round("in.fits", "out.fits")
    assert Path("out.fits").read_bytes() == Path("in.fits").read_bytes()
    assert "FITS header cards" in run("decompress x.pica -o out.tif").stderr


def test_a_png_keeps_its_colour_meaning_text_and_resolution():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    chunks.add_text("Title", "=1+1")
    Image.fromarray(RGB).save("in.png", pnginfo=chunks, dpi=(300, 600), icc_profile=PROFILE)
    go_round("in.png", "out.png")
    with Image.open("in.png") as before, Image.open("out.png") as after:
        assert (after.info, after.tobytes()) == (before.info, before.tobytes())


def test_every_frame_of_an_animation_comes_back():
    frames = [Image.fromarray(RGB + np.uint8(shift)) for shift in range(3)]
    frames[0].save("in.png", save_all=True, append_images=frames[1:])
    go_round("in.png", "out.tif")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), np.stack(frames))


def test_what_a_format_cannot_hold_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("patchica.images.formats.numpy_files._BATCH_BYTES", 500)
    np.save("in.npy", np.moveaxis(STACK[0, :, 0], 0, 2))
    go_round("in.npy", "out.npy", "--axes hwk")
    np.testing.assert_array_equal(np.load("out.npy"), np.load("in.npy"), strict=True)
    assert "3 pages of 17×12 pixels, grey, 16 bits, exact" in run("info x.pica").stdout
    assert "Cannot write out.png. A PNG file" in run("decompress x.pica -o out.png").stderr
    assert not Path("out.png").exists()


@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.tif"])
def test_strip_leaves_out_the_place_and_keeps_the_colours(source):
    exif = Image.Exif()
    exif[0x013B] = "A. Photographer"
    exif.get_ifd(0x8825)[1] = "N"
    Image.fromarray(RGB).save(source, exif=exif.tobytes(), icc_profile=PROFILE)
    go_round(source, "out.png", "--strip")
    with Image.open("out.png") as after:
        assert (dict(after.getexif()), after.info["icc_profile"]) == ({}, PROFILE)


def test_what_is_not_kept_is_named():
    savemat("a.mat", {"image": GREY, "pixel": 0.25, "more": {"image": GREY}})
    tifffile.imwrite("turned.tif", GREY, extratags=[(274, "H", 1, 6)])
    tifffile.imwrite("footer.tif", GREY)
    Path("footer.tif").write_bytes(Path("footer.tif").read_bytes() + b"<pixel>0.25</pixel>")
    names = {
        "a.mat": "the variable pixel; the variable more",
        "turned.tif": "the stored order of rows",
        "footer.tif": "bytes after the last page",
    }
    for source, words in names.items():
        assert f"Not kept of {source}: {words}" in run(f"compress {source} -o {source}.pica").stderr


def test_errors_are_also_given_in_a_fits_files_physical_units():
    image = fits.PrimaryHDU(GREY.astype(np.int16))
    image.header["BSCALE"] = 100
    image.writeto("in.fits")
    assert "up to 200 in physical" in go_round("in.fits", "out.fits", "--max-error 2")[0].stderr
    assert np.abs(fits.getdata("out.fits") - fits.getdata("in.fits")).max() == 200


def test_an_output_that_another_run_wrote_meanwhile_is_not_replaced(monkeypatch):
    def refuse(*_):
        raise PermissionError

    for name in ("with links", "without"):
        with pytest.raises(InputError, match="already exists"), staged(Path(name), False) as draft:  # noqa: PT012
            draft.write_text("ours")
            Path(name).write_text("theirs")
        assert Path(name).read_text() == "theirs"
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with staged(Path("new"), False) as draft:
        draft.write_text("ours")
    assert Path("new").read_text() == "ours"


@pytest.fixture
def collection():
    Path("in/day 1").mkdir(parents=True)
    tifffile.imwrite("in/day 1/cells.ome.TIFF", STACK)
    fits.writeto("in/sky.fits", GREY)
    imagecodecs.imwrite("in/day 1/scan.jp2", GREY, level=0)
    for name in ("a.png", "a.jpg", "b.jpg", "c.bmp", "d.ppm"):
        Image.fromarray(RGB).save(f"in/{name}")


def listing(folder):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.usefixtures("collection")
def test_a_folder_comes_back_in_its_structure_and_formats():
    result = run("compress in -o packed")
    assert "Wrote 8 files in packed" in result.stdout
    assert listing("packed") == {f"{name}.pica" for name in listing("in")}
    assert run("decompress packed -o out").exit_code == 0
    renamed = {"a.jpg": "a.jpg.png", "b.jpg": "b.png"}
    assert listing("out") == {renamed.get(name, name) for name in listing("in")}
    for name in listing("in") - {"sky.fits"}:
        read = tifffile.imread if name.endswith("TIFF") else lambda path: np.array(Image.open(path))
        decoded = read(f"out/{renamed.get(name, name)}")
        np.testing.assert_array_equal(decoded, read(f"in/{name}"), strict=True)
    np.testing.assert_array_equal(fits.getdata("out/sky.fits"), GREY)
    assert "0 files in out; 8 done before" in run("decompress packed -o out").stdout


@pytest.mark.usefixtures("collection")
def test_a_bad_file_is_named_and_costs_no_other(photo):
    Path("in/cut.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    tifffile.imwrite("in/floats.tif", np.ones((9, 9), np.float32))
    Image.fromarray(photo[:99, :99]).save("in/small.jpg", quality=30)
    Path("in/notes.txt").write_text("a note")
    Path("in/loop").symlink_to(".")
    result = run("compress in -o in/packed")
    assert (result.exit_code, len(listing("in/packed"))) == (1, 9)
    for words in (
        "cut.png as an image",
        "floats.tif has float32",
        "small.jpg grew",
        "loop, notes.txt",
    ):
        assert words in result.stderr
    Path("in/packed/a.png.pica").write_bytes(b"PICA")
    result = run("decompress in/packed -o out")
    assert (result.exit_code, len(listing("out"))) == (1, 8)
    assert "a.png.pica is truncated" in result.stderr


@pytest.mark.usefixtures("collection")
def test_an_interrupted_run_resumes_and_takes_no_other_file_for_done(monkeypatch):
    def interrupted(source, *rest, compress=compressing.compress_file):
        if source.name == "d.ppm":
            raise KeyboardInterrupt
        return compress(source, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(compressing, "compress_file", interrupted)
        assert run("compress in -o packed").exit_code == 130
    done = len(listing("packed"))
    assert f"; {done} done before" in run("compress in -o packed").stdout
    assert 4 <= done < len(listing("packed")) == 8

    assert "8 failed" in run("compress in -o packed --max-error 1").stdout
    run("decompress packed -o out")
    for folder in ("in", "out"):
        Image.fromarray(RGB).save(f"{folder}/a.png", dpi=(99, 99))
    for command in ("decompress packed -o out", "compress in -o packed"):
        result = run(command)
        assert (result.exit_code, "7 done before; 1 failed" in result.stdout) == (1, True)
        assert "already exists" in result.stderr
        assert "Wrote 8 files" in run(f"{command} --force").stdout


@pytest.mark.usefixtures("collection")
def test_each_file_of_a_lossy_run_has_its_errors_printed():
    lines = run("compress in -o packed --max-error 2").stdout.splitlines()
    assert sum("largest error 2, RMS error 1." in line for line in lines) == 8


def test_compare_gives_the_sizes_of_real_files(photo):
    stack = np.stack([photo[y : y + 40, 200:250, 1] for y in (100, 101)]).astype(np.int16) - 99
    tifffile.imwrite("=<b>.tif", stack)
    said = run("compare '=<b>.tif' -o out --exact --max-error 3").stdout
    exact, bounded = json.loads(Path("out/results.json").read_text())["tables"]
    shifted = [(page - page.min()).astype(np.uint16) for page in stack]
    theirs = sum(len(imagecodecs.jpegls_encode(page, level=3)) for page in shifted)
    change = len(patchica.compress(stack, max_error=3)) / theirs - 1
    assert bounded["total"]["against"]["JPEG-LS"] == pytest.approx(change)
    assert exact["total"]["bits"]["patchica"] == 8 * len(patchica.compress(stack)) / stack.size
    assert f"{change:+.1%}" in said
    assert "=&lt;b&gt;.tif" in Path("out/report.html").read_text()
    assert "\n'=<b>.tif,JPEG XL,0," in Path("out/sizes.csv").read_text()


@pytest.mark.slow
def test_ordinary_files_come_back_as_other_decoders_see_them(test_data):
    shutil.copytree(test_data / "formats", "in", copy_function=shutil.copyfile)
    failures = [
        line for line in run("compress in -o packed").stderr.splitlines() if "Error" in line
    ]
    assert all("floating-point" in line for line in failures)
    assert run("decompress packed -o out").exit_code == 0
    assert len(listing("out")) + len(failures) == 200
    for name in listing("out"):
        source = Path("in", name if "exif/" not in name else name.replace(".png", ".jpg"))
        before, after = patchica.read_image(source), patchica.read_image(f"out/{name}")
        np.testing.assert_array_equal(after, before, name, strict=True)


@pytest.mark.slow
def test_scientific_images_come_back_exact_and_smaller(test_data):
    folder = test_data / "images/science"
    assert [
        run(f"compress {folder} -o packed").exit_code,
        run("decompress packed -o out").exit_code,
    ] == [0, 0]
    for path in folder.glob("*.tif"):
        decoded = tifffile.imread(f"out/{path.name}")
        np.testing.assert_array_equal(decoded, tifffile.imread(path), strict=True)
    exact, bounded = patchica.compare(folder, exact=True).results["tables"]
    assert max(row["against"]["JPEG XL"] for row in exact["images"]) < 0
    assert exact["total"]["against"]["JPEG XL"] < -0.04
    assert bounded["total"]["against"]["JPEG-LS"] < -0.12


@pytest.mark.slow
def test_kodak_is_smaller_than_with_jpeg_xl(test_data):
    exact, _ = patchica.compare(test_data / "images/kodak", exact=True).results["tables"]
    assert exact["total"]["against"]["JPEG XL"] < -0.05


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stack_streams_through_less_memory_than_it_takes():
    pages = (np.full((2048, 2048), index, np.uint16) for index in range(128))
    tifffile.imwrite("in.tif", pages, shape=(128, 2048, 2048), dtype="u2", compression="zlib")
    code = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    for command in ("compress in.tif -o x.pica", "decompress x.pica -o out.tif"):
        program = [sys.executable, "-c", f"{code}; from patchica.cli.app import main; main()"]
        status = subprocess.check_output([*program, *command.split()], text=True)
        assert int(status.partition("VmHWM:")[2].split()[0]) < 800_000  # kB, of 1,048,576
    assert (tifffile.imread("out.tif", key=127) == 127).all()
