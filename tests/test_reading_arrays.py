"""Arrays in NumPy and MATLAB files, and arrays that are no images."""

import struct
from itertools import product

import h5py
import numpy as np
import pytest
from image_files import SIDES, assert_cuts_are_noticed, assert_pictures, assert_refused, noise
from scipy.io import savemat
from scipy.sparse import csc_array
from sklearn.feature_extraction.image import extract_patches_2d

import patchica
from patchica import InputError, read_image, sample_patches

CLASSES = {"?": "logical", "f4": "single", "f8": "double"}
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def save_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            kind = CLASSES.get(array.dtype.str[1:].replace("b1", "?"), array.dtype.name)
            if array.dtype.kind == "c":
                kind, array = "double", array.view([("real", "f8"), ("imag", "f8")])
            stored = array.view("u1") if kind == "logical" else array
            dataset = file.create_dataset(name, data=stored.T, compression="gzip")
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def matlab_object(name, kind):
    """As MATLAB saves a string or table: no shape, three names, and a matrix of references."""
    references = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1))
    references += element(1, b"") + element(6, bytes(4))
    names = element(1, name) + element(1, b"MCOS") + element(1, kind)
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, references))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_in_every_container(tmp_path, dtype):
    stack = noise(2, *SIDES, dtype=dtype)
    for order, byte_order in product("CF", "<>"):
        np.save(tmp_path / "a.npy", stack.astype(stack.dtype.newbyteorder(byte_order), order))
        assert_pictures(tmp_path / "a.npy", stack)
    for compressed in (False, True):
        savemat(tmp_path / "a.mat", {"x": stack}, do_compression=compressed)
        assert_pictures(tmp_path / "a.mat", stack)
    save_73(tmp_path / "a.mat", x=stack)
    assert_pictures(tmp_path / "a.mat", stack)
    np.testing.assert_array_equal(read_image(tmp_path / "a.mat"), stack[0], strict=True)


@pytest.mark.parametrize("version", ["4", "5", "7.3"])
def test_complex_and_truncated_matlab_files(tmp_path, version):
    def save(array):
        return (
            save_73(path, x=array)
            if version == "7.3"
            else savemat(path, {"x": array}, format=version)
        )

    path, image = tmp_path / "a.mat", noise(*SIDES, dtype="f8")
    save(image * 1j)
    assert_refused(path, "complex")
    save(image)
    assert_pictures(path, [image])
    assert_cuts_are_noticed(path)


def test_other_matlab_variables_beside_the_images_do_not_matter(tmp_path):
    path, stack = tmp_path / "a.mat", noise(2, *SIDES)
    others = {"links": csc_array(np.eye(30)), "near": csc_array(np.eye(30, dtype=bool))}
    others |= {"settings": {"gain": 2}, "names": np.array(["a", 2], object), "title": "text"}
    savemat(path, others | {"images": stack})
    data = path.read_bytes()
    objects = matlab_object(b"label", b"string") + matlab_object(b"trials", b"table")
    path.write_bytes(data[:128] + objects + data[128:])
    assert_pictures(path, stack)
    with pytest.raises(InputError, match=r"near \(sparse\)"):
        sample_patches(path, key="near")
    savemat(path, {"images": np.array([stack[0], stack[1, :9]], object), "count": 2})
    assert_refused(path, r"images \(cell\)")


def test_a_large_matlab_73_stack_is_read_a_page_at_a_time(tmp_path, monkeypatch):
    stack = noise(6, *SIDES, 3)
    save_73(tmp_path / "a.mat", x=stack.transpose(1, 2, 3, 0)[:, :, None])
    with h5py.File(tmp_path / "b.mat", "w") as file:
        file.create_dataset("x", data=stack.transpose(1, 2, 3, 0).T, chunks=(1, 3, 8, 8))
    monkeypatch.setattr("patchica.images.arrays.MAX_VALUES", 1000)
    assert_pictures(tmp_path / "b.mat", stack)
    monkeypatch.setattr("patchica.images.stacks.MAX_VALUES", 1000)
    assert_pictures(tmp_path / "a.mat", stack)


@pytest.mark.parametrize("kind", ["sampled", "in columns", "scanned", "colour", "whitened"])
def test_a_matrix_of_patches_is_not_taken_for_an_image(tmp_path, photo, patches, kind):
    matrix = {
        "sampled": patches,
        "in columns": patches.T,
        "scanned": extract_patches_2d(photo[:80, 200:280, 1], (12, 12)).reshape(-1, 144),
        "colour": extract_patches_2d(photo[:80, 200:280], (4, 4)).reshape(-1, 48),
        "whitened": np.random.default_rng(0).laplace(size=(5000, 144)),
    }[kind]
    with pytest.raises(InputError, match=r"flattened patches.*patches=.*ICA\(\)\.fit"):
        patchica.learn(matrix)
    np.save(tmp_path / "a.npy", matrix)
    assert_refused(tmp_path / "a.npy", "flattened patches.*`axes='hw'`")
    np.testing.assert_array_equal(
        sample_patches(tmp_path / "a.npy", 4, 50, axes="hw"),
        sample_patches(matrix[..., None], 4, 50),
    )


def test_the_cure_for_a_matrix_of_patches_works(patches):
    rows = patches[np.ptp(patches, axis=1) > 0][np.arange(300) % 250]
    found = sample_patches(list(rows.reshape(-1, 8, 8)), 8, len(rows))
    assert sorted(found.tolist()) == sorted(rows.tolist())


@pytest.mark.parametrize("width", [64, 144, 256])
def test_a_line_scan_is_an_image(photo, width):
    scan = np.vstack([photo[:, start : start + width, 1] for start in range(0, 256, 32)])
    assert len(sample_patches(scan, 4, 50)) == len(sample_patches(scan.T, 4, 50)) == 50
