"""Fit the map from SVM scores to probabilities, and write processing/weights/cut.npz."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from processing.numeric import logistic
from processing.ranking.cut import (
    default_cut,
    has_other_names,
    is_mixed,
    platt_scaled,
    pool_statistics,
)
from processing.ranking.scoring import against_other_names, text_prior
from processing.ranking.visual import best_by_text
from processing.weights import FOLDER
from training.arguments import arguments
from training.pools import generated_mixer, real_mixer

POOLS_FOR_EACH_NAME = 60
SLOPE_PENALTY, OFFSET_PENALTY = 2.5e-3, 5e-4
FOLDS = 4


@dataclass
class Example:
    name: str
    has_other_names: int
    is_mixed: bool
    statistics: np.ndarray
    centred_scores: np.ndarray
    prior: np.ndarray
    is_right: np.ndarray

    @classmethod
    def of(cls, pool):
        rows, positives = np.arange(len(pool.features)), best_by_text(pool.text)
        visual = against_other_names(pool.features, positives, pool.negatives)
        statistics = pool_statistics(visual, rows, positives)
        centred = visual.refined - visual.refined.mean()
        prior = text_prior(pool.text, rows)
        kind = has_other_names(visual), is_mixed(visual, rows)
        return cls(pool.name, *kind, statistics, centred, prior, pool.is_right)

    def probabilities(self, model):
        own = {key: array[self.has_other_names] for key, array in model.items()}
        return logistic(platt_scaled(self.centred_scores, self.statistics, own) + self.prior)

    def is_kept(self, model):
        rows = np.arange(len(self.is_right))
        return default_cut(self.probabilities(model), rows) | (not self.is_mixed)


def fitted(examples):
    """Arrays with a row for names that are alone, and a row for names among others."""
    alone, among = (
        fitted_predictor([example for example in examples if example.has_other_names == case])
        for case in (0, 1)
    )
    return {key: np.array([alone[key], among[key]]) for key in alone}


def fitted_predictor(examples):
    """Minimise the log loss. A pool counts as the square root of its size."""
    statistics = np.array([example.statistics for example in examples])
    mean, spread = statistics.mean(axis=0), statistics.std(axis=0) + 0.01
    inputs = np.column_stack([(statistics - mean) / spread, np.ones(len(examples))])
    sizes = np.array([len(example.is_right) for example in examples])
    pools = np.repeat(np.arange(len(examples)), sizes)
    scores = np.concatenate([example.centred_scores for example in examples])
    priors = np.concatenate([example.prior for example in examples])
    truth = np.concatenate([example.is_right for example in examples])
    weights = sizes[pools] ** -0.5 / np.sqrt(sizes).sum()
    penalties = np.outer([SLOPE_PENALTY, OFFSET_PENALTY], np.append(np.ones(len(mean)), 0))

    def loss_and_gradient(flat):
        log_slope, offset = parameters = flat.reshape(2, -1)
        scaled = np.exp(inputs @ log_slope)[pools] * scores
        log_odds = scaled + (inputs @ offset)[pools] + priors
        loss = weights @ (np.logaddexp(0, log_odds) - truth * log_odds)
        errors = weights * (logistic(log_odds) - truth)
        by_pool = np.array([np.bincount(pools, errors * scaled), np.bincount(pools, errors)])
        gradient = by_pool @ inputs + 2 * penalties * parameters
        return loss + (penalties * parameters**2).sum(), gradient.ravel()

    best = minimize(loss_and_gradient, np.zeros(penalties.size), jac=True, method="L-BFGS-B").x
    log_slope, offset = (
        np.append(row[:-1] / spread, row[-1] - row[:-1] @ (mean / spread))
        for row in best.reshape(2, -1)
    )
    lowest, highest = np.quantile(statistics, [0.005, 0.995], axis=0)
    return {"log_slope": log_slope, "offset": offset, "lowest": lowest, "highest": highest}


def cross_validate(examples):
    """Print what the default cut loses of names that the fit has not met."""
    names = sorted({example.name for example in examples})
    for fold in range(FOLDS):
        held_out = names[fold::FOLDS]
        model = fitted([example for example in examples if example.name not in held_out])
        for name in held_out:
            own = [example for example in examples if example.name == name]
            kept = np.concatenate([example.is_kept(model) for example in own])
            right = np.concatenate([example.is_right for example in own])
            print(
                f"{name}: {1 - kept[right].mean():.1%} of right images lost,"
                f" {(~kept & ~right).sum()} of {(~right).sum()} wrong ones cut"
            )


if __name__ == "__main__":
    examples = [
        Example.of(mixer.pool(name))
        for mixer in (real_mixer(arguments(__doc__).data), generated_mixer())
        for name in mixer.right
        for _ in range(POOLS_FOR_EACH_NAME)
    ]
    cross_validate(examples)
    np.savez_compressed(FOLDER / "cut.npz", **fitted(examples))
