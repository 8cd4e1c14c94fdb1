import numpy as np
import pytest

from learners.server import Server


def solved(gram, moment, ridge):
    server = Server(1, 1, 1, len(moment))
    server.receive(np.append(gram[np.triu_indices(len(moment))], moment), np.zeros(1))
    estimate = server.solve(np.full((1, 1, 1), ridge))
    whitener = estimate.whitener[0, 0, 0]
    return estimate.theta[0, 0, 0], whitener.T @ whitener, server.repairs[0]


@pytest.mark.parametrize("dim", [1, 2, 7])
def test_solves_the_ridge_regression(dim):
    rng = np.random.default_rng(dim)
    rows, moment = rng.normal(size=(20, dim)), rng.normal(size=dim)
    theta, inverse, repairs = solved(rows.T @ rows, moment, 2.0)
    np.testing.assert_allclose(inverse, np.linalg.inv(rows.T @ rows + 2 * np.eye(dim)), atol=1e-12)
    np.testing.assert_allclose(theta, inverse @ moment, atol=1e-12)
    assert repairs == 0


def test_an_indefinite_matrix_is_floored_and_counted():
    theta, inverse, repairs = solved(np.array([[0.0, 5.0], [5.0, 0.0]]), np.array([1.0, 0.0]), 1.0)
    np.testing.assert_allclose(inverse, np.linalg.inv([[3.5, 2.5], [2.5, 3.5]]))
    np.testing.assert_allclose(theta, inverse[0])
    assert repairs == 1


def test_collinear_features_survive_1e16_users():
    theta, _, _ = solved(np.full((2, 2), 1e16), np.full(2, 1e16), 1.0)
    assert theta.sum() == pytest.approx(1.0) and abs(theta).max() < 1
