import json

import numpy as np
import pandas as pd
import pytest

import patchica
from patchica.common.settings import Reading
from patchica.images.cutting import Cutting
from patchica.images.sampling import draw_sample
from patchica.images.sources import gather_sources
from patchica.images.splitting import split_sample
from patchica.principal.letters import draw_events, letters


def test_folder_and_ranked_basis(photographs, patches, tmp_path):
    patchica.rank(photographs, patches=20_000, components=24, order="entropy").save(tmp_path)
    written = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")]
    assert sorted(written) == sorted(patchica.Ranks.output_files())

    basis, table = (
        patchica.load_basis(tmp_path / "basis.npz"),
        pd.read_csv(tmp_path / "components.csv"),
    )
    assert table["entropy"].is_monotonic_decreasing
    assert table["probability"].isna().all()
    np.testing.assert_allclose(table["energy"], np.square(basis.basis).sum((1, 2)))
    responses = basis.transform(patches)
    np.testing.assert_allclose(np.cov(responses.T, ddof=0), np.eye(24), atol=1e-4)
    rebuilt = responses @ basis.basis.reshape(24, 64) + basis.mean.ravel()
    error = pd.read_csv(tmp_path / "truncation.csv")["energy"].iloc[-1]
    assert np.square(rebuilt - patches).mean() == pytest.approx(error, rel=1e-3)
    rates = json.loads((tmp_path / "results.json").read_text())["rate_distortion"]
    assert f"{rates['rate_against_pca']['ica']:+.1%}" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("count", "parted_by"), [(1, "regions"), (4, "images")])
def test_held_out_patches_share_no_pixel_with_the_others(count, parted_by):
    numbered = list(np.arange(count * 3000.0).reshape(count, 50, 60))
    sample = draw_sample(
        gather_sources([*numbered, np.zeros((50, 60))], Reading()),
        Cutting(shape=(5, 5), patches=3000),
    )
    training, held_out, how = split_sample(sample, 5, np.random.default_rng(0))
    assert how == parted_by
    assert min(training.sum(), held_out.sum()) > 500
    assert set(sample.patches[training].flat) & set(sample.patches[held_out].flat) <= {0}


def test_one_small_image_and_small_patches(photographs, tmp_path):
    image = patchica.read_image(photographs[0])[100:190, 180:270]
    found = patchica.rank(image, patch_size=3, patches=5000)
    assert found.results["rate_distortion"]["held_out"] == "regions"
    assert set(found.quantization["k"]) == {2, 3}
    found.save(tmp_path)


@pytest.mark.filterwarnings("ignore:The patches have rank 16")
def test_pictures_of_events_are_ranked_by_probability(tmp_path):
    present = draw_events(np.linspace(0.1, 0.9, 16), np.random.default_rng(0))[:1000]
    pictures = list((present @ letters()).reshape(-1, 8, 8))
    found = patchica.rank(pictures, patches=1000, order="probability")
    np.testing.assert_allclose(found.components["probability"], np.sort(present.mean(0))[::-1])
    assert "probability" in found.truncation
    found.save(tmp_path)


def test_flat_images_are_refused():
    with pytest.raises(patchica.InputError, match="Every patch is flat"):
        patchica.rank([np.zeros((99, 99)), np.ones((99, 99))], patches=5000)


@pytest.mark.slow
def test_orthogonal_ica_beats_pca_on_kodak(test_data):
    found = patchica.rank(test_data / "images/kodak", patches=50_000)
    rates = found.results["rate_distortion"]["rate_against_pca"]
    assert rates["orthogonal_ica"] < -0.03 < 0.1 < rates["ica"]
