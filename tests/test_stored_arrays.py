"""NumPy, MATLAB and van Hateren files, and what all writers of whole stacks promise."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats import fits, numpy_files, tiff, van_hateren
from patchica.images.formats.stored import Metadata, StoredImage

WRITERS = [(numpy_files, "khw"), (numpy_files, "hwk"), (tiff, "khw"), (fits, "khw")]


def noise(shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 2 if dtype == "?" else 127, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2"])
@pytest.mark.parametrize("axes", ["hw", "wh", "chw", "khwc", "kwch", "hwk", "ckhw", "khkwc"])
def test_npy_goes_round(tmp_path, monkeypatch, axes, dtype):
    monkeypatch.setattr(numpy_files, "_BATCH_BYTES", 100)
    array = noise((3, 4, 5, 6, 2)[: len(axes)], dtype)
    assert numpy_files.write(tmp_path / "a.npy", [StoredImage.of(array, axes)]) == []
    mapped = numpy_files.read_array_file(tmp_path / "a.npy")
    assert (type(mapped), mapped.dtype) == (np.memmap, array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(mapped, array)


def test_npy_names_what_it_lacks(tmp_path):
    tags = [(33550, "d", 3, (1, 1, 0)), (42113, "s", 0, "0")]
    tifffile.imwrite(tmp_path / "a.tif", noise((6, 7)), extratags=tags)
    images = tiff.read(tmp_path / "a.tif")
    assert numpy_files.write(tmp_path / "b", images) == ["the no-data value 0", "GeoTIFF tags"]
    with pytest.raises(InputError, match="holds one"):
        numpy_files.write(tmp_path / "b", images * 2)


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="no plain array"):
        numpy_files.read_array_file(tmp_path / "a.npy")


def test_mat_gives_its_only_image(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"image": noise((6, 7)), "gain": 2.0, "name": "text"})
    np.testing.assert_array_equal(numpy_files.read_array_file(path), noise((6, 7)), strict=True)
    savemat(path, {"a": noise((6, 7)), "b": noise((6, 7))})
    with pytest.raises(InputError, match=r"several arrays \(a, b\)"):
        numpy_files.read_array_file(path)


def test_van_hateren(tmp_path):
    path, array = tmp_path / "a.IMC", noise((1024, 1536)) * 300
    array.astype(">u2").tofile(path)
    (image,) = van_hateren.read(path)
    np.testing.assert_array_equal(image.array(), array, strict=True)
    assert image.metadata == Metadata(".imc", "grey")
    assert van_hateren.write(tmp_path / "b", [image]) == []
    assert (tmp_path / "b").read_bytes() == path.read_bytes()
    with pytest.raises(InputError, match=r"as \.tif"):
        van_hateren.write(tmp_path / "b", [StoredImage.of(array[1:], "hw")])
    path.write_bytes(b"short")
    with pytest.raises(DamagedFileError, match="5 bytes"):
        van_hateren.read(path)


@pytest.mark.parametrize(("module", "axes"), WRITERS)
def test_pages_are_taken_once_and_to_their_end(tmp_path, module, axes):
    image, calls = StoredImage.of(noise((5, 6, 7)), axes), []

    def pages():
        calls.append(1)
        yield from image.pages()
        raise DamagedFileError("the checksum is wrong")

    with pytest.raises(DamagedFileError, match="checksum"):
        module.write(tmp_path / "a", [replace(image, pages=pages)])
    assert calls == [1]


@pytest.mark.parametrize(("module", "axes"), WRITERS)
def test_a_full_disk(tmp_path, module, axes):
    resource = pytest.importorskip("resource")
    path, images = tmp_path / "a", [StoredImage.of(noise((5, 20, 30)), axes)]
    module.write(path, images)
    size, limits = path.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for lacking in (1, 100, 3000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - lacking, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                module.write(path, images)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
