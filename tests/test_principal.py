import numpy as np
import pytest
from planted import mixed_sources, worst_match
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from patchica import ICA, DataWarning, InputError, PrincipalICA, sample_patches
from patchica.principal.letters import draw_events, letters

LETTERS = letters()
SPREAD = np.linspace(0.05, 0.95, 16)


def mixtures(probabilities, primitives=LETTERS, noise=0.0, background=0.0, seed=0):
    rng = np.random.default_rng(seed)
    present = draw_events(probabilities, rng)
    return present, present @ primitives + background + rng.normal(0, noise, (len(present), 64))


def fit(X, n_components=16, seed=0):
    return PrincipalICA(n_components, order="probability", random_state=seed).fit(X)


def component_of_each(primitives, pic):
    correlations = np.corrcoef(primitives, pic.mixing_.T)[:16, 16:]
    assert np.abs(correlations).max(1).min() > 0.95
    return np.abs(correlations).argmax(1)


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([PrincipalICA(random_state=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("probability", [0.05, 0.21, 0.227, 0.5, 0.773, 0.79, 0.95, SPREAD])
@pytest.mark.parametrize(("noise", "background"), [(0, 0), (0.02, 0.5), (0.1, -40)])
def test_letters_are_recovered_at_any_probability(probability, noise, background):
    present, X = mixtures(probability, noise=noise, background=background)
    pic = fit(X)
    order = component_of_each(LETTERS, pic)
    np.testing.assert_allclose(pic.probabilities_[order], present.mean(0), atol=0.002)
    np.testing.assert_allclose(pic.primitives_[order], LETTERS, atol=1e-9 + 0.4 * noise)
    assert (np.diff(pic.probabilities_) <= 0).all()
    assert ((pic.transform(X)[:, order] * (present - 0.5)).mean(0) > 0).all()


def test_eq8_is_near_on_a_zero_background_and_wrong_on_another():
    present, X = mixtures(SPREAD)
    errors = [
        np.abs(pic.eq8_probabilities_[component_of_each(LETTERS, pic)] - present.mean(0)).max()
        for pic in (fit(X), fit(X + 0.5))
    ]
    assert errors[0] < 0.09 < 0.2 < errors[1]


def test_primitives_of_both_signs_need_a_zero_background():
    signed = np.random.default_rng(1).standard_normal((16, 64))
    present, X = mixtures(SPREAD, signed, noise=0.02)
    pic = fit(X)
    order = component_of_each(signed, pic)
    np.testing.assert_allclose(pic.probabilities_[order], present.mean(0), atol=0.002)
    with pytest.warns(DataWarning, match="16 of the 16 primitives have both signs"):
        pic = fit(X + 0.5)
    assert pic.two_valued_.all()
    assert np.isnan(pic.probabilities_).all()


def test_events_are_told_from_other_sources_beside_them():
    present, X = mixtures(0.227)
    others = mixed_sources(2, 2, len(X))[0]
    X += others @ np.random.default_rng(2).standard_normal((4, 64))
    with pytest.warns(DataWarning, match="4 of the 20 sources are not two-valued"):
        pic = fit(X, None)
    assert pic.two_valued_.tolist() == [True] * 16 + [False] * 4
    assert worst_match(np.c_[present, others], pic.transform(X)) > 0.98


@pytest.mark.parametrize("rows", [3000, 30_000])
@pytest.mark.parametrize("kind", ["laplace", "logistic", "exponential"])
def test_a_heavy_tail_is_no_rare_event(kind, rows):
    # With equal variances, white noise could explain any spread about the two values.
    X = getattr(np.random.default_rng(0), kind)(size=(rows, 6))
    assert not PrincipalICA(random_state=0).fit(X).two_valued_.any()


@pytest.mark.parametrize("k", [1, 16])
def test_photographs_get_no_probabilities(photographs, k):
    # The brightness of camera.png has two clear modes.
    for photograph in photographs[:3]:
        with pytest.warns(DataWarning, match=f"{k} of the {k} sources are not two-valued"):
            pic = fit(sample_patches(photograph, 8, 4543), k)
        assert np.isnan([pic.probabilities_, pic.eq8_probabilities_]).all()


@pytest.mark.parametrize("order", ["energy", "virtual-variance", "entropy"])
def test_scores_follow_their_definitions(patches, order):
    pic = PrincipalICA(12, order=order, random_state=0).fit(patches)
    sources = pic.transform(patches.astype(float))
    shares = [np.histogram(column, 256)[0] / len(column) for column in sources.T]
    scores = {
        "energy": (pic.energy_, np.square(pic.mixing_).sum(0)),
        "virtual-variance": (
            pic.virtual_variance_,
            (patches @ (pic.components_.T / np.linalg.norm(pic.components_, axis=1))).var(0),
        ),
        "entropy": (pic.entropy_, [-(p[p > 0] * np.log2(p[p > 0])).sum() for p in shares]),
    }
    np.testing.assert_allclose(*scores[order], rtol=1e-4)
    assert (np.diff(scores[order][0]) <= 0).all()
    np.testing.assert_allclose(np.cov(sources.T, ddof=0), np.eye(12), atol=1e-5)


def test_reconstruction_loses_the_energy_of_what_is_dropped(patches):
    X = patches.astype(float)
    pic, pca = PrincipalICA(16, random_state=0).fit(X), PCA(16).fit(X)
    np.testing.assert_allclose(
        pic.reconstruct(X), pca.inverse_transform(pca.transform(X)), atol=1e-7
    )
    assert pic.explained_variance_ratio_.sum() == pytest.approx(pca.explained_variance_ratio_.sum())
    loss = np.square(pic.reconstruct(X, 5) - pic.reconstruct(X)).sum(1).mean()
    assert loss == pytest.approx(pic.energy_[5:].sum())
    with pytest.raises(InputError, match="There are 16 components, not 17"):
        pic.reconstruct(X, 17)
    with pytest.raises(InputError, match="order must be one of"):
        PrincipalICA(order="size").fit(X)


@pytest.mark.parametrize("estimator", [ICA, PrincipalICA])
@pytest.mark.parametrize(("laplacian", "uniform"), [(8, 0), (0, 8), (3, 3), (12, 12)])
@pytest.mark.parametrize("seed", range(3))
def test_the_hebbian_network_separates_both_kinds(estimator, laplacian, uniform, seed):
    sources, X = mixed_sources(laplacian, uniform, 20_000, seed)
    fitted = estimator(solver="hebbian", random_state=seed).fit(X)
    assert worst_match(sources, fitted.transform(X)) > 0.99
    assert fitted.n_iter_ < 250
