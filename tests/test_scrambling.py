"""Scrambled phases: what they keep of an image, and of the dependencies."""

import numpy as np
import pytest
from planted import disc_images, gaussian_image, gaussian_images
from scipy.ndimage import gaussian_filter
from scipy.stats import kurtosis

import patchica
from patchica.images.scrambling import scrambled

pytestmark = pytest.mark.filterwarnings("ignore:Too few Gabor fits", "ignore:At `threshold")


@pytest.fixture
def only_the_control(monkeypatch):
    """The other parts of `full` take most of its time."""
    monkeypatch.setattr("patchica.jobs.analysis.run.validate_perceptrons", lambda *_: {})
    monkeypatch.setattr("patchica.jobs.analysis.run.vary_threshold", lambda *_: None)


def steps(picture, axis):
    found = np.diff(picture, axis=axis)
    return found[np.isfinite(found)]


@pytest.mark.parametrize("shape", [(64, 64), (61, 47)])
def test_a_picture_without_a_seam_keeps_its_spectrum_exactly(shape):
    rng = np.random.default_rng(0)
    picture = np.pad(rng.laplace(size=np.subtract(shape, 2)), 1) + 5
    spectra = np.fft.fft2([picture, scrambled(picture, rng)])
    np.testing.assert_allclose(abs(spectra[1]), abs(spectra[0]), atol=1e-3)
    assert abs(np.exp(1j * np.angle(spectra[1] / spectra[0])).mean()) < 0.1


def test_edges_go_and_neither_borders_nor_masks_add_detail():
    rng = np.random.default_rng(0)
    picture = disc_images(1, 160)[0] + np.linspace(0, 10, 160)
    picture[40:100, 50:120] = np.nan
    found = scrambled(picture, rng)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(picture))
    assert kurtosis(steps(picture, 0)) > 5 > 0.3 > abs(kurtosis(steps(found, 0)))
    for axis in (0, 1):
        assert steps(found, axis).std() == pytest.approx(steps(picture, axis).std(), rel=0.1)


def test_dead_pixels_add_no_fine_detail_to_a_smooth_picture():
    rng = np.random.default_rng(0)
    smooth = gaussian_filter(rng.standard_normal((160, 160)), 2, mode="wrap")
    smooth += 0.003 * smooth.std() * rng.standard_normal(smooth.shape)
    holed = np.where(rng.random(smooth.shape) < 0.01, np.nan, smooth)
    clean, found = (np.nanstd(np.diff(scrambled(each, rng), 3)) for each in (smooth, holed))
    assert found == pytest.approx(clean, rel=0.1)


def test_channels_stay_related(photo):
    found = scrambled(photo[:128, :128] / 255, np.random.default_rng(0))
    before, after = (
        np.corrcoef(np.diff(each, axis=0).reshape(-1, 3).T)
        for each in (photo[:128, :128] / 255, found)
    )
    np.testing.assert_allclose(after, before, atol=0.01)


def test_the_seed_decides_the_phases(photo):
    first, again, other = (
        patchica.sample_patches(photo[:20, :20], 20, 1, seed, scramble=True) for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def survival(images, patches=20_000, **options):
    found = patchica.analyze(images, full=True, patch_size=6, patches=patches, **options)
    return found, found.summary.scrambling


@pytest.mark.usefixtures("only_the_control", "undrawn")
def test_all_survives_in_gaussian_images_with_different_spectra(tmp_path):
    found, shares = survival(gaussian_images(24, 128), 100_000)
    for each in shares.values():
        assert each.share.value == pytest.approx(1, abs=0.15)
        assert each.left.value == 1 - each.share.value
    assert found.all_pairs[["variance", "variance_scrambled"]].corr().iloc[0, 1] > 0.9
    found.save(tmp_path)
    sentence = f"{shares['variance'].share.value:.0%} ("
    assert f"in the variance, {sentence}" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("only_the_control")
@pytest.mark.parametrize(
    ("scramble", "patches"), [(False, 20_000), pytest.param(True, 200_000, marks=pytest.mark.slow)]
)
def test_nothing_survives_in_edges_with_one_spectrum(scramble, patches):
    """In the basis of scrambled images the dependencies are faint, and take more patches."""
    _, shares = survival(disc_images(6, 192), patches, scramble=scramble)
    for each in shares.values():
        assert each.share.value == pytest.approx(0, abs=0.1)


@pytest.mark.usefixtures("only_the_control")
def test_no_share_is_given_of_mere_noise():
    rng = np.random.default_rng(0)
    _, shares = survival([gaussian_image(128, rng) for _ in range(6)])
    assert [each.share for each in shares.values()] == [None, None]


@pytest.mark.filterwarnings("ignore:.*partly fit noise")  # The faintest are near that limit.
@pytest.mark.parametrize("by_option", [True, False])
def test_textures_give_their_sparse_components_and_not_noise(photographs, by_option):
    """From a random start the solver ends at components that are flatter than a Gaussian."""
    X = patchica.sample_patches(photographs, 8, 20_000, scramble=True)
    options = {"images": photographs, "patch_size": 8, "patches": 20_000, "scramble": True}
    basis = patchica.learn(**options) if by_option else patchica.learn(patches=X)
    assert np.mean(kurtosis(basis.transform(X)) > 0) > 0.8
