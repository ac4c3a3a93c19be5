"""Golden and forged files of version 2. `PATCHICA_FUZZ` multiplies the number of random cases."""

import contextlib
import hashlib
import os
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from commands import run
from forging import changed_chunks, sealed, with_true_checks

from patchica import InputError, compress, decompress, pica_info
from patchica.codec.format.container import pack_numbers
from patchica.codec.format.headers import ImageHeader
from patchica.codec.format.predictive.parts import Alphabet, pack_part
from patchica.codec.format.predictive.planes import Plan
from patchica.images.formats.files import read_stored

GOLDEN = Path(__file__).parent / "golden" / "pica-2"
ROUNDS = int(os.environ.get("PATCHICA_FUZZ", "1"))
ORIGINALS = sorted(path for path in GOLDEN.iterdir() if path.suffix not in (".pica", ".npz"))


def test_golden_arrays_decode_for_ever():
    with np.load(GOLDEN / "arrays.npz") as expected:
        assert len(expected) >= 8
        for name in expected:
            decoded = decompress((GOLDEN / f"{name}.pica").read_bytes())
            np.testing.assert_array_equal(decoded, expected[name], strict=True)


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda path: path.name)
def test_golden_files_give_back_their_metadata_for_ever(original, tmp_path):
    assert not run(f"decompress {original}.pica -o {tmp_path / original.name}").stderr
    pairs = zip(read_stored(original), read_stored(tmp_path / original.name), strict=True)
    for before, after in pairs:
        assert after.metadata == before.metadata
        np.testing.assert_array_equal(after.array(), before.array(), strict=True)


def test_the_first_weights_are_those_of_the_specification():
    weights = resources.files("patchica") / "codec/format/models/predictive.npy"
    page = (Path(__file__).parents[1] / "docs/pica.md").read_text()
    assert hashlib.sha256(weights.read_bytes()).hexdigest()[:12] in page


def test_a_file_of_several_images_needs_an_index():
    data = (GOLDEN / "pyramid.ome.tif.pica").read_bytes()
    with pytest.raises(InputError, match=r"holds 2 images\. Choose with index"):
        decompress(data)
    assert decompress(data, index=1).shape == pica_info(data, index=1)["shape"] == (2, 8, 10)


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_random_streams_and_plans_read_as_the_page_says(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 4)), int(rng.integers(1, 9)), int(rng.integers(1, 22)), 2)
    tops = rng.choice([0, 1, 2, 255, 3000, 65535], rng.integers(1, 3)).tolist()
    lags = tuple(rng.integers(1, 4, rng.integers(4)).tolist())
    plan = Plan(int(rng.choice([0, 0, 1, 40, 65535])), lags, tuple(tops))
    stream = [rng.bytes(3000), bytes(9), b"\xff" * 3000, rng.bytes(5)][seed % 4]
    header = ImageHeader(shape, "khwc", np.dtype("i2"), 65535, 0, shape[0], shape[1:3])
    part = pack_part(None, plan, [Alphabet(0, top) for top in tops], stream)
    data = compress(rng.integers(0, 9, (40, 40), np.uint8))
    forged, expected = with_true_checks(changed_chunks(data, {b"I": header.pack(), b"P": part}))
    np.testing.assert_array_equal(decompress(forged), expected, strict=True)


@pytest.mark.parametrize("name", ["stack", "colours", "levels", "packed", "no-data", "palette.png"])
def test_damage_under_a_valid_checksum_gives_an_error_or_the_same_samples(name):
    data, rng, refused = (GOLDEN / f"{name}.pica").read_bytes(), np.random.default_rng(0), 0
    samples = np.sort(decompress(data), axis=None)
    for _ in range(150 * ROUNDS):
        forged = bytearray(data)
        for place in rng.integers(11, rng.choice([50, len(data) - 4]), size=rng.integers(1, 3)):
            forged[place] = rng.choice([0, 1, 255, rng.integers(256)])
        refused += 1
        with contextlib.suppress(InputError):
            # A changed header may still name other axes, or another sign.
            decoded = np.sort(decompress(sealed(forged)), axis=None).astype(int)
            np.testing.assert_array_equal(np.diff(decoded), np.diff(samples.astype(int)))
            refused -= 1
    assert refused > 100 * ROUNDS


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ((1, 0, 1, 1, 64, 64, 2, 60_000, 60_000), "250 megapixels"),
        ((1, 0, 1, 1, 64, 64, 2, 15_000, 15_000), "chunks don't match"),
        ((1, 0, 1, 1, 9000, 4000, 2, 9000, 4000), "header is invalid"),
        ((9, 0, 1, 1, 8, 8, 2, 8, 8), "header is invalid"),
    ],
)
def test_sizes_are_refused_from_the_header(numbers, message):
    data = (GOLDEN / "levels.pica").read_bytes()
    with pytest.raises(InputError, match=message):
        decompress(changed_chunks(data, {b"I": pack_numbers(*numbers) + b"hw"}))
