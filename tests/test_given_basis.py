"""`analyze` in a basis that it is given."""

import numpy as np
import pytest
from commands import run
from planted import gabor
from safetensors.numpy import save_file
from scipy.fft import dctn
from sklearn.decomposition import MiniBatchDictionaryLearning

import patchica
from patchica import DataWarning, InputError, analyze
from patchica.blocks.local import LocalBlocks
from patchica.dependence.conditional import conditional_statistics
from patchica.dependence.correlation import (
    beyond_correlation,
    response_correlations,
    summarize_correlations,
)

pytestmark = pytest.mark.filterwarnings("ignore:Too few Gabor fits", "ignore:At `threshold")
PATCHES = 8000
NOISE = np.random.default_rng(0).standard_normal((20, 5, 5))


def unit(stack):
    flat = stack.reshape(len(stack), -1)
    return flat / np.linalg.norm(flat, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def bank():
    """40 Gabors of 5×6 pixels, overcomplete, each with a mean and a scale of its own."""
    rng = np.random.default_rng(0)
    rows = [
        gabor((5, 6), *rng.uniform(1.5, 3, 2), angle, 0.25, rng.uniform(0, 6), 1, 1.2, 1.6)
        for angle in np.linspace(0.1, 3, 40)
    ]
    return np.array(rows) * 10 ** rng.uniform(-9, 9, (40, 1, 1))


@pytest.fixture(scope="module")
def in_bank(photographs, bank):
    return analyze(photographs, basis=bank, patches=PATCHES)


def test_filters_are_only_scaled_and_keep_their_order(in_bank, bank, photographs):
    np.testing.assert_allclose(unit(in_bank.basis.filters), unit(bank), atol=1e-12)
    y = in_bank.basis.transform(in_bank.basis.sample_patches(photographs, PATCHES))
    y = y[y.any(1)]
    np.testing.assert_allclose(np.square(y).mean(0), 1, atol=1e-3)
    np.testing.assert_allclose(in_bank.correlations, y.T @ y / len(y), atol=1e-3)
    np.testing.assert_allclose((abs(y) > 3).sum(0), in_bank.features["set_size"], atol=1)
    assert in_bank.summary.ica is None


def test_an_overcomplete_bank_makes_the_round_trip(in_bank, photographs):
    basis = in_bank.basis
    X = basis.sample_patches(photographs, 100).astype(float)
    back = basis.inverse_transform(basis.transform(X, normalize=False))
    np.testing.assert_allclose(back, X - X.mean(1, keepdims=True), atol=1e-8)
    assert in_bank.summary.correlation.rank <= 29
    together = basis.meta["components"]["explained_together"]
    assert (np.diff(together) > -1e-9).all()
    assert together[-1] == pytest.approx(1, abs=1e-4)


def test_a_banks_pairs_are_described_by_its_own_filters(in_bank):
    angles = np.linspace(0.1, 3, 40)
    expected = np.abs(np.sin(angles[in_bank.pairs["i"]] - angles[in_bank.pairs["j"]]))
    np.testing.assert_allclose(in_bank.pairs["orientation"], expected, atol=0.02)


def test_the_report_says_what_correlation_changes(in_bank, tmp_path, visit):
    in_bank.save(tmp_path)
    page = visit((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    assert "what correlation changes" in text
    assert "overcomplete" in text
    assert "ICA converged" not in text
    assert {"correlation", "variance_linear", "mean_linear"} <= set(in_bank.all_pairs)


def test_correlation_alone_explains_gaussian_responses():
    rng = np.random.default_rng(0)
    mixing = unit(rng.standard_normal((8, 5)))
    responses = LocalBlocks.of(rng.standard_normal((200_000, 5)) @ mixing.T)
    observed, _ = conditional_statistics(responses, 2)
    summary = summarize_correlations(response_correlations(responses), observed)
    assert (summary.rank, round(summary.share_of_means, 2)) == (5, 1)
    rest = beyond_correlation(responses, observed)
    np.testing.assert_allclose(rest.mean, 0, atol=0.05)
    np.testing.assert_allclose(rest.variance, 1, atol=0.06)


def test_a_basis_on_its_own_images_gives_its_own_analysis_and_brings_its_preprocessing(photographs):
    learned = analyze(photographs, patch_size=5, patches=PATCHES, log=True, downscale=2)
    again = analyze(photographs, basis=learned.basis, patches=PATCHES)
    np.testing.assert_allclose(again.basis.filters, learned.basis.filters, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(again.basis.basis, learned.basis.basis, rtol=2e-3, atol=1e-6)
    np.testing.assert_allclose(again.features["set_size"], learned.features["set_size"], atol=1)
    assert again.summary.correlation.largest < 1e-3


@pytest.mark.parametrize("name", ["dct", "pca"])
def test_dct_and_pca_are_what_they_say(name, photographs):
    basis = analyze(photographs, basis=name, patch_size=5, patches=PATCHES, normalize=False).basis
    directions = unit(basis.filters)
    np.testing.assert_allclose(directions @ directions.T, np.eye(24), atol=1e-6)
    assert (np.diff(basis.explained_variance) <= 1e-9).all()
    if name == "dct":
        spectra = dctn(directions.reshape(24, 5, 5), axes=(1, 2), norm="ortho")
        np.testing.assert_allclose(spectra.max((1, 2)), 1)
    else:
        X = patchica.sample_patches(photographs, 5, PATCHES)
        axes = np.linalg.svd(X - X.mean(1, float, keepdims=True), full_matrices=False).Vh[:24]
        np.testing.assert_allclose(np.abs((axes * directions).sum(1)), 1, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_scikit_learn_dictionary(photographs):
    X = patchica.sample_patches(photographs, 5, 600)
    X = (X - X.mean(1, keepdims=True)) / X.std()
    atoms = MiniBatchDictionaryLearning(36, max_iter=2, random_state=0).fit(X).components_
    with pytest.raises(InputError, match="`basis_axes='k,hw'`"):
        analyze(photographs, basis=atoms)
    found = analyze(photographs, basis=atoms, patch_size=5, patches=PATCHES)
    np.testing.assert_allclose(unit(found.basis.filters), unit(atoms), atol=1e-6)


@pytest.mark.usefixtures("undrawn")
def test_a_networks_layer_with_dead_and_repeated_filters(tmp_path):
    weights = np.random.default_rng(0).standard_normal((20, 3, 5, 5), np.float32)
    weights[2], weights[5], weights[7] = 0, 0.5, -weights[6]
    save_file({"a": weights, "b": weights[:4]}, tmp_path / "net.safetensors")
    command = (
        f"analyze --sample --patches {PATCHES} --basis {tmp_path}/net.safetensors -o {tmp_path}/o"
    )
    assert "Choose with --basis-key" in run(command).stderr
    result = run(f"{command} --basis-key a")
    assert "Left out filters 2, 5, for having no response" in result.stderr
    assert "A basis in colour leaves out the grey" in result.stderr
    assert "largest 1.000" in result.stdout
    found = patchica.load_analysis(tmp_path / "o")
    kept = weights[found.features["given_index"]].transpose(0, 2, 3, 1)
    np.testing.assert_allclose(unit(found.basis.filters), unit(kept), atol=1e-6)


def test_the_output_never_replaces_the_basis(analysis, tmp_path):
    analysis.basis.save(tmp_path / "basis.npz")
    said = run(f"analyze --sample --basis {tmp_path}/basis.npz -o {tmp_path} --force").stderr
    assert "basis.npz is one of the inputs" in said


@pytest.mark.parametrize("within_span", [False, True])
def test_a_few_like_filters_are_still_active(photographs, within_span, monkeypatch):
    """Normalised by their own norm, responses that correlate so much would never reach 3."""
    if within_span:
        monkeypatch.setattr("patchica.jobs.analysis.given._MAX_WHOLE_PATCH", 0)
    bank = [gabor((9, 9), 4, 4, angle, 0.15, angle, 1, 2, 2) for angle in np.linspace(0, 3, 24)]
    bank += 0.01 * np.random.default_rng(0).standard_normal((24, 9, 9))
    found = analyze(photographs, basis=bank, patches=PATCHES)
    assert found.summary.correlation.largest > 0.9
    assert found.features["set_size"].min() > 10
    assert found.summary.dependence["variance"].noise_floor < 1
    assert len(found.basis.whitening) == (24 if within_span else 80)
    y = found.basis.transform(found.basis.sample_patches(photographs, PATCHES))
    np.testing.assert_allclose((abs(y) > 3).sum(0), found.features["set_size"], atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "ica"}, "takes dct, pca"),
        ({"basis": NOISE[:5]}, "a basis with more filters"),
        ({"basis": np.tile(NOISE, (100, 1, 1))}, "limit is 1024"),
        ({"basis": np.ones((20, 70, 70))}, "limit is 64 a side"),
        ({"basis": np.tile(NOISE, (10, 10))}, r"smaller than a 50×50 patch.*larger images\.$"),
        ({"basis": np.stack([NOISE] * 3, 3)}, "grey, and the basis is in colour"),
        ({"basis": np.ones((20, 5, 5))}, "Every filter is constant"),
        ({"basis": NOISE[:2].repeat(10, 0)}, "Only 2 of the 20 filters differ"),
        ({"basis": NOISE * np.nan}, "NaN or infinity in filters 0, 1"),
        ({"basis": NOISE, "patch_size": 8}, "Leave out `patch_size`"),
        ({"basis": NOISE, "color": True}, "basis is grey"),
        ({"basis": NOISE, "components": 30}, "the basis has 20"),
        ({"basis": "dct", "runs": 3}, "`runs` is for ICA"),
        ({"basis_key": "conv1"}, "`basis_key` is for a bank"),
    ],
)
def test_a_bad_basis_gets_one_message_before_any_long_work(options, message, photo, monkeypatch):
    monkeypatch.setattr("patchica.jobs.analysis.given._whitened_for", None)
    with pytest.raises(InputError, match=message):
        analyze(photo[:40, :40, 0], **options)


def test_a_basis_of_channels_is_refused(photo):
    with pytest.warns(DataWarning):
        stereo = patchica.learn(photo[:15, :15, :2], channels=True, patch_size=2)
    with pytest.raises(InputError, match="takes grey or RGB"):
        analyze(photo, basis=stereo)
