import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from processing.numeric import unit
from processing.svm import LeastSquaresSvm, RbfSvm


@pytest.mark.parametrize("shape", [(30,), (30, 4)])
def test_a_linear_svm_is_ridge_regression_with_a_constant_feature(shape):
    rng = np.random.default_rng(0)
    train, targets = rng.normal(size=(30, 8)), rng.normal(size=shape)
    duals, bias = LeastSquaresSvm(train @ train.T, 0.3, bias_scale=0.25).solve(targets)
    padded = np.column_stack([train, np.full(30, 0.5)])
    primal = np.linalg.solve(padded.T @ padded + 0.3 * np.eye(9), padded.T @ targets)
    assert train.T @ duals == pytest.approx(primal[:-1])
    assert bias == pytest.approx(0.5 * primal[-1])


def test_the_gaussian_kernel_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    train, new = unit(rng.normal(size=(30, 8))), unit(rng.normal(size=(5, 8)))
    targets = rng.normal(size=30)
    reference = KernelRidge(0.5, kernel=lambda a, b: np.exp(-((a - b) ** 2).sum()) + 1)
    expected = reference.fit(train, targets).predict(new)
    assert RbfSvm(train, 0.5, gamma=2).decisions(new, targets) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(20,), (20, 3)])
def test_leave_one_out_scores_equal_those_of_training_without_the_example(shape):
    rng = np.random.default_rng(2)
    train, targets = unit(rng.normal(size=(20, 8))), rng.normal(size=shape)
    ridges = rng.uniform(0.1, 1, 20)
    scores = RbfSvm(train, ridges).leave_one_out(targets)
    for row in range(20):
        rest = np.arange(20) != row
        expected = RbfSvm(train[rest], ridges[rest]).decisions(train[[row]], targets[rest])[0]
        assert scores[row] == pytest.approx(expected, abs=1e-6)
