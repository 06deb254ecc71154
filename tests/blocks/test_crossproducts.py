import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm.blocks import crossproducts
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout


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


@pytest.mark.parametrize("low, high", [(0, 1), (-1, 0), (-1, 1)])
def test_a_blocks_products_take_weights_of_any_sign(low, high):
    rng = np.random.default_rng(3)
    x, weights, vector = rng.random((9, 1500)), rng.uniform(low, high, 1500), rng.random(1500)
    block = Block(Layout(9, np.arange(9)), x, np.zeros((0, 1500), int), np.zeros((0, 1500)), vector)
    products = block.products(weights, vector)
    assert_allclose(products.gram(), np.einsum("ir,r,jr->ij", x, weights, x), atol=1e-10)
    assert_allclose(products.vector(), x @ vector, rtol=1e-12)
