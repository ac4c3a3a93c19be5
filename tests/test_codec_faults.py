"""Damaged files and models. `PATCHICA_FUZZ` multiplies the number of random cases."""

import contextlib
import io
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import plain_decoder
import pytest
from forging import changed_chunks, sealed, with_true_checks

from patchica import InputError, Model, compress, decompress, load_model
from patchica.codec.format.model import read_model, shipped_model
from patchica.codec.format.transform.header import PictureHeader

GOLDEN = Path(__file__).parent / "golden"
ROUNDS = int(os.environ.get("PATCHICA_FUZZ", "1"))


@pytest.fixture(scope="module")
def data(photo):
    return compress(np.dstack([photo, photo[..., 0]])[100:120, 200:236], quality=50, exif=b"II")


def test_every_truncation_and_every_flipped_bit_is_named(data):
    for length in range(1, len(data)):
        with pytest.raises(InputError, match="truncated"):
            decompress(data[:length])
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << (bit % 8)
        with pytest.raises(InputError, match="magic number" if bit < 32 else "damaged"):
            decompress(flipped)


def test_what_a_later_version_may_add(data):
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        decompress(sealed(data[:4] + b"\3" + data[5:]))
    with pytest.raises(InputError, match="needs a newer patchica, for its chunk X"):
        decompress(sealed(data[:-4] + b"X\1!...."))
    np.testing.assert_array_equal(decompress(sealed(data[:-4] + b"x\1!....")), decompress(data))


def test_dimensions_are_refused_from_the_header():
    golden = (GOLDEN / "grey-8.pica").read_bytes()
    with pytest.raises(InputError, match="250 megapixels"):
        decompress(sealed(golden[:15] + b"\xff" * 4 + golden[19:]))
    with pytest.raises(InputError, match="chunks don't match"):
        decompress(sealed(golden[:15] + b"\x3a" * 4 + golden[19:]))


def test_a_file_names_its_model(photo):
    own = Model({**shipped_model().arrays, "rate": np.array([7], np.int16)})
    data = compress(photo[:16, :16], quality=75, model=own)
    with pytest.raises(InputError, match=f"needs the model {own.id}"):
        decompress(data)
    with pytest.raises(InputError, match="Wrong model"):
        decompress(data, model=shipped_model())
    embedded = compress(photo[:16, :16], quality=75, model=own, embed_model=True)
    np.testing.assert_array_equal(decompress(embedded), decompress(data, model=own))


def test_damage_under_a_valid_checksum_never_crashes():
    data = (GOLDEN / "rgba-16.pica").read_bytes()  # Version 1 has no check of its samples.
    rng, pictures = np.random.default_rng(0), 0
    for _ in range(300 * ROUNDS):
        forged = bytearray(data)
        for place in rng.integers(15, rng.choice([56, len(data)]), size=rng.integers(1, 4)):
            forged[place] = rng.choice([0, 1, 255, rng.integers(256)])
        with contextlib.suppress(InputError):
            pictures += decompress(sealed(forged)).size > 0
    assert pictures > 30 * ROUNDS


def extreme_model(rng):
    """Valid, but with random shapes, and values at the limits."""

    def values(shape, low, high):
        return np.where(
            rng.random(shape) < 0.5, rng.choice([low, high]), rng.integers(low, high + 1, shape)
        )

    arrays = dict(shipped_model().arrays)
    for level in range(4):
        side, modes = 4 << level, 1 << rng.integers(4)
        n, depth, reach = side**2, rng.integers(1, 3), rng.integers(side + 1)
        k = rng.integers(1, min(n, 128) + 1)
        own = {
            "border": [depth, reach],
            "predictors": values((modes, k, depth * (depth + 2 * side + reach)), -32768, 32767),
            "bases": values((modes, k, k), -16384, 16384),
            "dct": values((side, side), -16384, 16384),
            "frequencies": rng.permutation(n),
            "order": [rng.permutation(n) for _ in range(modes)],
            "partners": values((modes, n, 12), 0, n - 1),
            "weights": values((modes, n, 20), 0, 32767) >> rng.integers(12),
        }
        arrays |= {f"{name}_{level}": array for name, array in own.items()}
    states = rng.integers(1, 17)
    arrays["states"] = rng.integers(0, [states, states, 2], (states, 3))
    arrays["slopes"], arrays["rate"] = values(16, -256, 256), values(1, 0, 1024)
    arrays["logits"] = rng.integers(-16384, 16385, arrays["logits"].shape) >> rng.integers(9)
    arrays = {name: array for name, array in arrays.items() if "layer" not in name}
    for planes, name in enumerate(("luma", "chroma"), 1):
        stride, window, hidden = rng.choice([2, 4]), rng.choice([4, 10]), rng.choice([4, 20, 256])
        arrays[f"{name}_window"] = [stride, window]
        arrays[f"{name}_layer_0"] = values((hidden, planes * window**2 + 13), -4095, 4095)
        arrays[f"{name}_layer_1"] = values((stride**2, hidden + 1), -4095, 4095) >> rng.integers(9)
    return Model({name: np.array(array, np.int16) for name, array in arrays.items()})


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_random_streams_and_extreme_models_read_as_the_page_says(data, photo, seed):
    rng = np.random.default_rng(seed)
    model = extreme_model(rng)
    header = replace(
        PictureHeader.unpack(dict(plain_decoder.read_chunks(data[11:-4]))[b"L"]),
        model_id=model.id,
        step=1 << int(rng.choice([8, 14, 20, 28])),
        gains=tuple(rng.integers(256, size=3)),
        axes=tuple(rng.integers(-32768, 32768, 9) >> rng.integers(16)),
    )
    forged = changed_chunks(data, {b"L": header.pack(), b"T": rng.bytes(rng.integers(4000))})
    forged, expected = with_true_checks(forged, model.arrays)
    np.testing.assert_array_equal(decompress(forged, model=model), expected)
    assert decompress(compress(photo[:9, :40], quality=75, model=model), model=model).shape == (
        9,
        40,
        3,
    )


def test_damaged_tables_are_refused_or_safe(photo):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60 * ROUNDS):
        arrays = dict(shipped_model().arrays)
        name = rng.choice(sorted(arrays))
        array = arrays.pop(name).copy()
        array.flat[rng.integers(array.size)] = rng.choice([-32768, -1, 0, 1024, 32767])
        variants = [array, array, array[:-1], array[..., 1:], array[0], array.astype(np.int32)]
        arrays[rng.choice([name] * 5 + ["other"])] = np.asarray(variants[rng.integers(6)])
        try:
            model = Model(arrays)
        except InputError:
            refused += 1
        else:
            decompress(compress(photo[:32, :32], quality=75, model=model), model=model)
    assert 30 * ROUNDS < refused < 60 * ROUNDS


def test_damaged_model_files(analysis, tmp_path):
    whole = shipped_model().to_bytes()
    for damaged in (whole[:-100], whole[:5000] + b"?" + whole[5001:], b""):
        with pytest.raises(InputError, match="not a patchica codec model, or it is damaged"):
            read_model(io.BytesIO(damaged), "m.npz")
    analysis.basis.save(tmp_path / "basis.npz")
    with pytest.raises(InputError, match="another kind of file"):
        load_model(tmp_path / "basis.npz")
    np.savez(tmp_path / "new.npz", meta='{"format": "patchica-model", "format_version": 2}')
    with pytest.raises(InputError, match=r"model format 2.*Upgrade"):
        load_model(tmp_path / "new.npz")
    np.savez_compressed(tmp_path / "big.npz", logits=np.zeros(20_000_000, np.int16))
    with pytest.raises(InputError, match="more than 32 MB"):
        load_model(tmp_path / "big.npz")
