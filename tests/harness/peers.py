"""The function of scikit-learn, SciPy or NumPy that computes each metric."""

from functools import partial

import numpy as np
from scipy import special, stats
from sklearn import metrics

# Each takes the target and the prediction, and `sample_weight` if the metric has a weighted form.
SKLEARN_METRICS = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "max-error": metrics.max_error,
    "median-ae": metrics.median_absolute_error,
    "explained-variance": metrics.explained_variance_score,
    "pinball@0.9": partial(metrics.mean_pinball_loss, alpha=0.9),
    "d2-pinball@0.9": partial(metrics.d2_pinball_score, alpha=0.9),
    "d2-absolute-error": metrics.d2_absolute_error_score,
    "mape": metrics.mean_absolute_percentage_error,
    "msle": metrics.mean_squared_log_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "tweedie-deviance@1.5": partial(metrics.mean_tweedie_deviance, power=1.5),
    "poisson-deviance": metrics.mean_poisson_deviance,
    "gamma-deviance": metrics.mean_gamma_deviance,
    "d2-tweedie@1.5": partial(metrics.d2_tweedie_score, power=1.5),
}


def _compute_concordance(y, p):
    (y_variance, covariance), (_, p_variance) = np.cov(y, p, bias=True)
    return 2 * covariance / (y_variance + p_variance + (y.mean() - p.mean()) ** 2)


# The metrics that scikit-learn lacks, as (library, function of the target and the prediction).
OTHER_METRICS = {
    "bias": ("NumPy", lambda y, p: np.mean(p - y)),
    "wmape": ("NumPy", lambda y, p: np.abs(p - y).sum() / np.abs(y).sum()),
    "smape": ("NumPy", lambda y, p: 2 * np.mean(np.abs(p - y) / (np.abs(y) + np.abs(p)))),
    "concordance": ("NumPy", _compute_concordance),
    "huber@1": ("SciPy", lambda y, p: special.huber(1, p - y).mean()),
    "pearson": ("SciPy", lambda y, p: stats.pearsonr(y, p).statistic),
    "spearman": ("SciPy", lambda y, p: stats.spearmanr(y, p).statistic),
}
