"""The codec's commands, on lossy files."""

import io
from pathlib import Path

import numpy as np
import plain_decoder
import pytest
import tifffile
from commands import run
from PIL import Image, ImageCms, ImageOps
from planted import psnr, with_depth

import patchica
import patchica.pillow
from patchica.codec.format.model import shipped_model
from patchica.images.formats.axes import array_image
from patchica.images.formats.files import write_stored

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
OWN_MODEL = Path(__file__).parent / "golden/model-1.npz"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo[:40, 200:260]).save("a.png")


def camera_exif():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker"})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    return exif


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("channels", [[0], [0, 1], [0, 1, 2], [0, 1, 2, 0]])
def test_files_go_round(photo, suffix, bits, channels):
    image = np.squeeze(with_depth(photo[100:130, 200:250, channels], bits))
    write_stored(Path(f"in{suffix}"), Path(f"in{suffix}"), [array_image(image, None, "")])
    np.testing.assert_array_equal(patchica.read_image(f"in{suffix}"), image, strict=True)
    said = run(f"compress in{suffix} -o x.pica --quality 60").stdout
    assert run(f"decompress x.pica -o out{suffix}").exit_code == 0
    decoded, data = patchica.read_image(f"out{suffix}"), Path("x.pica").read_bytes()
    np.testing.assert_array_equal(decoded, patchica.decompress(data), strict=True)
    colors = np.s_[..., : 1 if len(channels) < 3 else 3]
    assert f"{len(data):,} bytes" in said
    assert f"{psnr(np.atleast_3d(image)[colors], np.atleast_3d(decoded)[colors]):.2f} dB" in said
    errors = np.abs(np.atleast_3d(image) - np.atleast_3d(decoded).astype(int))[colors]
    assert f"largest error {errors.max()}, RMS error {np.sqrt(np.mean(errors**2)):.3g}" in said
    assert f"{bits} bits" in run("info x.pica").stdout


@pytest.mark.parametrize("output", ["out.png", "out.tif"])
@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.tif", "in.webp"])
def test_profile_and_exif_are_kept_and_the_orientation_applied(source, output):
    with Image.open("a.png") as image:
        image.save(source, icc_profile=PROFILE, exif=camera_exif().tobytes())
    run(f"compress {source} -o x.pica --quality 75")
    run(f"decompress x.pica -o {output}")
    with Image.open(source) as before, Image.open(output) as after:
        assert after.size == (40, 60)
        assert psnr(np.asarray(ImageOps.exif_transpose(before)), np.asarray(after)) > 36
        assert after.info["icc_profile"] == PROFILE
        exif = after.getexif()
        assert (exif.get(0x0112, 1), exif[0x010F]) == (1, "Maker")
        assert exif.get_ifd(0x8769)[0x9003] == "2020:01:02 03:04:05"


@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_a_picture_that_a_full_disk_cuts_short_is_not_kept(output):
    resource = pytest.importorskip("resource")
    run("compress a.png -o x.pica")
    run(f"decompress x.pica -o {output}")
    whole, limits = Path(output).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for lacking in (1, 10, 60, 200, 1000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - lacking, limits[1]))
        try:
            result = run(f"decompress x.pica -o {output} --force")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert f"Cannot write {output}" in result.stderr
        assert Path(output).read_bytes() == whole


def test_a_model_of_ones_own():
    assert "model was not used" in run(f"compress a.png -o e.pica --model {OWN_MODEL}").stderr
    lossy = f"compress a.png --quality 75 --model {OWN_MODEL}"
    assert "useless without" in run(f"{lossy} -o x.pica").stderr
    assert "needs the model" in run("decompress x.pica -o x.png").stderr
    assert run(f"decompress x.pica -o x.png --model {OWN_MODEL}").exit_code == 0
    assert "useless" not in run(f"{lossy} -o y.pica --embed-model").stderr
    assert run("decompress y.pica -o y.png").exit_code == 0
    assert patchica.load_model(OWN_MODEL).id in run(f"info {OWN_MODEL}").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compress floats.tif -o x.pica", "floats.tif has float32 pixels"),
        ("compress a.png -o b.png", "would be a .pica file"),
        ("compress a.png -o x.pica --max-error -1", "whole number"),
        ("compress notes.txt -o x.pica", "in no format"),
        ("compare a.png -o out --max-error 2", "Pass --exact too"),
        ("compress a.png -o a.png --force", "one of the inputs"),
        ("compress a.png -o x.pica --psnr 30 --quality 5", "only one of"),
        ("decompress a.png -o x.png", "a.png is not a .pica file"),
        ("decompress a.png -o x.jpg", "must end in .png"),
        ("train a.png -o m.npz", "Too little to train on"),
        ("compare floats.tif -o out", "only 8 bits"),
    ],
)
def test_mistakes(arguments, message, tmp_path):
    tifffile.imwrite("floats.tif", np.ones((20, 20), np.float32))
    Path("notes.txt").write_text("a note")
    before, result = set(tmp_path.iterdir()), run(arguments)
    assert (result.exit_code, set(tmp_path.iterdir())) == (1, before)
    assert message in result.stderr


@pytest.mark.filterwarnings("ignore:Glyph")
def test_compare_keeps_a_files_name_as_text():
    Path("a.png").rename("=<b>$x_$.png")
    assert "AVIF" in run("compare . -o out --grey").stdout
    assert "\n'=<b>$x_$.png," in Path("out/curves.csv").read_text()
    assert "=&lt;b&gt;$x_$.png" in Path("out/report.html").read_text()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "I;16"])
def test_pillow_saves_with_loss(mode):
    with Image.open("a.png") as image:
        image = image.convert("L" if mode == "I;16" else mode).convert(mode)
    image.save("x.pica", psnr=90 if mode == "I;16" else 45)
    with Image.open("x.pica") as opened:
        assert (opened.format, opened.mode) == ("PICA", "RGB" if mode == "P" else mode)
        assert psnr(np.asarray(image.convert(opened.mode)), np.asarray(opened)) >= 45


def test_pillow_keeps_metadata_and_takes_a_model():
    with Image.open("a.png") as image:
        image.save("in.jpg", icc_profile=PROFILE, exif=camera_exif())
    file = io.BytesIO()
    with Image.open("in.jpg") as image:
        image.save(file, "PICA", quality=75, model=OWN_MODEL)
    with Image.open(file) as opened:
        opened.model = OWN_MODEL
        assert np.asarray(opened).shape == (60, 40, 3)
        assert (opened.info["icc_profile"], opened.getexif()[0x0112]) == (PROFILE, 1)
    with pytest.raises(ValueError, match="can't hold the mode F"):
        Image.new("F", (4, 4)).save("x.pica")


@pytest.mark.parametrize("option", ["--quality 50", "--psnr 80", "--max-error 3"])
def test_loss_neither_changes_nor_makes_missing_samples(photo, option):
    heights = photo[:64, 200:264, 1].astype(np.int16) - 100
    heights[20:40, :30] = 0
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "0")])
    run(f"compress in.tif -o x.pica {option}")
    run("decompress x.pica -o out.tif")
    decoded = tifffile.imread("out.tif")
    np.testing.assert_array_equal(decoded == 0, heights == 0)
    assert 0 < np.abs(decoded - heights).max() <= (3 if "max" in option else 200)
    expected = plain_decoder.decode(Path("x.pica").read_bytes(), shipped_model().arrays)
    np.testing.assert_array_equal(decoded, expected)


def test_twelve_bits_stay_within_their_range(photo):
    image = np.minimum(photo[:64, 200:264, 1] * np.uint16(30), 4095)
    Path("in.pgm").write_bytes(b"P5 64 64 4095 " + image.astype(">u2").tobytes())
    assert "PSNR 35." in run("compress in.pgm -o x.pica --psnr 35").stdout
    assert patchica.decompress(Path("x.pica").read_bytes()).max() == 4095


@pytest.mark.parametrize("name", ["palette.png", "palette.gif", "palette.tif", "key.png"])
def test_loss_falls_on_colours_and_not_on_their_codes(name):
    with Image.open("a.png") as image:
        if name == "key.png":
            image.save(name, transparency=image.getpixel((3, 3)))
        else:
            image.quantize(200).save(name)
    assert "Coded exactly" in run(f"compress {name} -o e.pica --max-error 5").stderr
    run(f"compress {name} -o x.pica --quality 85")
    run("decompress x.pica -o out.png")
    with Image.open(name) as before, Image.open("out.png") as after:
        expected, decoded = (np.asarray(each.convert("RGBA")) for each in (before, after))
    assert psnr(expected, decoded) > 40
    np.testing.assert_array_equal(decoded[..., 3], expected[..., 3])
