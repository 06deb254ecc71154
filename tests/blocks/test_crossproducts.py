import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm.blocks import crossproducts


@pytest.fixture(params=[True, False], ids=["small kernels", "usual kernels"], autouse=True)
def either_blas(request, monkeypatch):
    monkeypatch.setattr(crossproducts, "blas_has_small_kernels", lambda: request.param)


@pytest.mark.parametrize("rows", [300, 1024, 1500])
@pytest.mark.parametrize("columns", [1, 4, 5, 32, 33])
def test_cross_is_the_matrix_product(rows, columns):
    rng = np.random.default_rng(1)
    left, right = rng.random((columns, rows)), rng.random((columns + 1, rows))
    assert_allclose(crossproducts.cross(left, right), np.einsum("ir,jr->ij", left, right), rtol=1e-12)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("columns", [8, 9, 10, 11, 21, 32, 33])
def test_weighted_gram_is_the_matrix_product(columns, is_constant):
    rng = np.random.default_rng(2)
    x, weights = rng.random((columns, 1500)), np.full(1500, 0.3) if is_constant else rng.random(1500)
    assert_allclose(crossproducts.weighted_gram(x, weights), np.einsum("ir,r,jr->ij", x, weights, x), rtol=1e-12)
