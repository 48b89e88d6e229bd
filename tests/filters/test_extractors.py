import numpy as np
import pytest
from sklearn import decomposition
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import minmax_scale

from metaopt.core import InputError
from metaopt.filters import ICA, IGPCA, PCA, SCNN, InformationGain
from metaopt.filters.projections import independent_axes
from metaopt.filters.siamese import contrastive_loss


def test_points_on_a_line_give_one_component():
    X = np.outer(np.linspace(0, 1, 50), [1, -2, 3])
    assert PCA().fit_transform(X).shape == (50, 1)
    fitted = PCA(k=3).fit(X)
    assert fitted.n_components_ == 1
    assert "only 1 components" in fitted.notes_[0]


@pytest.mark.parametrize("k", [None, 3])
def test_pca_is_scikit_learns_on_min_max_columns(k, planted):
    X, _ = planted(columns=30)
    expected = decomposition.PCA(k or 0.95).fit_transform(minmax_scale(X))
    assert PCA(k=k).fit_transform(X) == pytest.approx(expected, abs=1e-6)


def test_keep_gives_a_subset_of_the_components(planted):
    X, _ = planted()
    assert PCA(keep=[1, 4]).fit_transform(X) == pytest.approx(PCA().fit_transform(X)[:, [1, 4]])
    with pytest.raises(InputError, match="positions from 0 to 2"):
        PCA(k=3, keep=[3]).fit(X)


def test_ig_pca_projects_the_more_informative_half(planted):
    X, y = planted(columns=9)
    half = InformationGain(k=5).fit_transform(X, y)
    assert IGPCA(k=2).fit_transform(X, y) == pytest.approx(PCA(k=2).fit_transform(half))


def test_ica_whitens_unmixes_and_stops_at_the_rank():
    rng = np.random.default_rng(0)
    sources = rng.random((2000, 3))
    X = sources @ rng.normal(size=(3, 5))
    white = X @ independent_axes(X, None, 0, []).T
    assert np.cov(white.T, bias=True) == pytest.approx(np.eye(3), abs=1e-6)
    components = ICA().fit_transform(X)
    assert components.min(axis=0) == pytest.approx([0] * 3, abs=1e-9)
    assert components.max(axis=0) == pytest.approx([1] * 3)
    assert abs(np.corrcoef(sources.T, components.T)[:3, 3:]).max(axis=1).min() > 0.99


def test_later_rows_change_nothing_that_was_fitted(planted):
    X, _ = planted()
    fitted = PCA().fit(X)
    with_outlier = np.vstack([X, np.full(8, 1e9)])
    assert fitted.transform(with_outlier)[:-1] == pytest.approx(fitted.transform(X))


def test_contrastive_loss_worked_example():
    torch = pytest.importorskip("torch")
    loss = contrastive_loss(torch.tensor([0.4, 0.4, 1.5]), torch.tensor([True, False, False]))
    assert loss.tolist() == pytest.approx([0.16, 0.36, 0])


def test_scnn_learns_one_separating_component_and_leaves_torch_as_it_was(planted):
    torch = pytest.importorskip("torch")
    X, y = planted(rows=600)
    before = torch.get_rng_state().tolist(), torch.get_num_threads()
    output = SCNN(steps=100).fit(X[:300], y[:300]).transform(X[300:])
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == before
    assert output.shape == (300, 1)
    assert abs(roc_auc_score(y[300:], output[:, 0]) - 0.5) > 0.45
    assert abs(output[y[300:] == 0].mean() - output[y[300:] == 1].mean()) > 0.5
