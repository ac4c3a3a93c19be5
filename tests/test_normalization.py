import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from patchica import ICA, DataWarning, InputError, PatchNormalizer


@pytest.fixture(scope="module")
def textured(patches):
    return patches[np.ptp(patches, axis=1) > 0]


def eigenvalues(rows):
    return np.linalg.eigvalsh(rows.astype(float).T @ rows / len(rows))


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@parametrize_with_checks([PatchNormalizer()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("components", [None, 20])
def test_patches_are_white_and_of_one_norm_at_once(textured, components):
    normalized = PatchNormalizer(components).fit_transform(textured)
    d = components or 63
    assert normalized.shape == (len(textured), d)
    np.testing.assert_allclose(np.square(normalized).sum(1), d, rtol=1e-5)
    np.testing.assert_allclose(eigenvalues(normalized), 1, atol=1e-6)


def test_result_is_that_of_the_papers_loop(textured):
    plain = textured - textured.mean(1, dtype=float, keepdims=True)
    for _ in range(40):
        variances, axes = np.linalg.eigh(plain.T @ plain / len(plain))
        plain = plain @ (axes / np.sqrt(np.abs(variances)))[:, -63:]
        plain *= np.sqrt(63) / np.linalg.norm(plain, axis=1, keepdims=True)
    ours = PatchNormalizer().fit(textured).transform(textured[:300])
    np.testing.assert_allclose(ours @ ours.T, plain[:300] @ plain[:300].T, atol=1e-3)


def test_without_normalisation_it_only_whitens(textured):
    normalizer = PatchNormalizer(normalize=False).fit(textured)
    white = normalizer.transform(textured)
    np.testing.assert_allclose(eigenvalues(white), 1, atol=1e-5)
    centered = textured - textured.mean(1, keepdims=True)
    np.testing.assert_allclose(normalizer.inverse_transform(white), centered, atol=1e-5)


def test_training_patches_get_random_signs_and_new_ones_keep_theirs(textured):
    lit_from_above = textured * np.sign(textured[:, :1] - textured[:, -1:] + 1e-9)
    normalizer = PatchNormalizer(random_signs=True)
    signed = normalizer.fit_transform(lit_from_above)
    own = normalizer.transform(lit_from_above)
    np.testing.assert_array_equal(np.abs(signed), np.abs(own))
    assert np.abs(signed.mean(0)).max() < 0.04 < 0.2 < np.abs(own.mean(0)).max()
    np.testing.assert_array_equal(normalizer.transform(-lit_from_above), -own)


def test_brightness_and_contrast_have_no_effect(textured):
    normalizer, some = PatchNormalizer().fit(textured), textured[:100].astype(float)
    found = normalizer.transform(some * 1e-3 + 5)
    np.testing.assert_allclose(found, normalizer.transform(some), atol=1e-6)


def test_flat_patches_are_left_out_counted_and_become_zeros(textured):
    with_flat = np.vstack([np.full((500, 64), 0.3, np.float32), textured])
    normalizer = PatchNormalizer().fit(with_flat)
    normalized = normalizer.transform(with_flat)
    assert normalizer.n_flat_ == 500
    assert not normalized[:500].any()
    np.testing.assert_allclose(eigenvalues(normalized[500:]), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("share", "directions", "noise"),
    [(0.0165, 1, 0), (0.02, 1, 0), (0.3, 1, 0), (0.3, 7, 0), (0.1, 1, 1e-5)],
)
def test_patches_that_crowd_into_few_directions_do_not_distort_the_matrix(
    textured, share, directions, noise
):
    rng, count = np.random.default_rng(0), int(share / (1 - share) * len(textured))
    horizontal_edges = np.repeat(np.tri(8)[:directions], 8, axis=1)
    crowd = rng.standard_normal((count, directions)) @ horizontal_edges / 10
    crowd += noise * rng.standard_normal(crowd.shape)
    with pytest.warns(DataWarning, match="repeat a few patterns"):
        normalizer = PatchNormalizer().fit(np.vstack([textured, crowd]))
    assert 0.99 * count <= normalizer.n_repeated_ <= count + 0.01 * len(textured)
    clean = PatchNormalizer().fit(textured)
    assert np.linalg.cond(normalizer.components_ @ clean.mixing_) < 1.2


def test_patches_that_are_nothing_but_crowds_are_refused():
    rng = np.random.default_rng(0)
    patterns = rng.standard_normal((10, 16))[rng.choice(10, 3000, p=[0.55] + [0.05] * 9)]
    with pytest.raises(InputError, match=r"too many of them repeat.* or `normalize=False`"):
        PatchNormalizer().fit(patterns)


def test_all_flat():
    with pytest.raises(InputError, match="Every patch is flat"):
        PatchNormalizer().fit(np.ones((100, 16)) * np.arange(100)[:, None])


def test_pipeline_keeps_the_fixed_norm(textured):
    pipeline = make_pipeline(PatchNormalizer(), ICA(center=False, random_state=0)).fit(textured)
    np.testing.assert_allclose(np.square(pipeline.transform(textured)).sum(1), 63, rtol=1e-4)


def test_fit_transform_is_fit_and_then_transform(textured):
    some = textured[:3000]
    expected = PatchNormalizer().fit(some).transform(some)
    np.testing.assert_array_equal(PatchNormalizer().fit_transform(some), expected)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("value", [1e4, -3e38])
def test_patches_with_a_hot_pixel_do_not_distort_the_matrix(textured, normalize, value):
    spoiled = textured.copy()
    spoiled[np.arange(50), np.arange(50)] = value
    with pytest.warns(DataWarning, match="over 30 times the contrast .* left out: 50 of"):
        normalizer = PatchNormalizer(normalize=normalize).fit(spoiled)
    clean = PatchNormalizer(normalize=normalize).fit(textured[50:])
    assert np.linalg.cond(normalizer.components_ @ clean.mixing_) < 1.001


def test_masked_patches_are_left_out_and_stay_masked(textured):
    masked = np.ma.masked_array(textured[:3000].copy())
    masked[:200, 5] = np.ma.masked
    found = PatchNormalizer().fit_transform(masked)
    assert found.mask[:200].all()
    np.testing.assert_array_equal(found[200:], PatchNormalizer().fit_transform(textured[200:3000]))
