"""The score oracle: each metric's definition in rational arithmetic, rounded once.

Logarithms, powers and per-row quotients come from MPFR, with over 200 correct bits in each term.
"""

import itertools
import math
import re
from collections import Counter
from fractions import Fraction

import gmpy2
import numpy as np

MPFR_PRECISION = 320
HALF = Fraction(1, 2)


class UndefinedScore(Exception):
    """The inputs are outside the metric's domain."""


def _require(condition):
    if not condition:
        raise UndefinedScore


def _divide(numerator, denominator):
    _require(denominator != 0)
    return numerator / denominator


def _evaluate_with_mpfr(function, *arguments, precision=MPFR_PRECISION):
    operands = [gmpy2.mpfr(gmpy2.mpq(*x.as_integer_ratio()), precision) for x in arguments]
    context = gmpy2.context(precision=precision)
    gmpy2.set_context(context)  # In gmpy2 2.1, context.div uses the current context's precision.
    result = getattr(context, function)(*operands)
    return Fraction(*map(int, result.as_integer_ratio()))


def _compute_sqrt(value):
    """Returns 1,200 fractional bits and a sticky bit, which round like the true square root."""
    scale = 1 << 1200
    floor = math.isqrt(math.floor(value * scale**2))
    return Fraction(2 * floor + (floor**2 != value * scale**2), 2 * scale)


def _compute_ranks(values):
    """The ranks from 1, averaged over ties."""
    ranks, smaller_count = {}, 0
    for value, count in sorted(Counter(values).items()):
        ranks[value] = smaller_count + Fraction(count + 1, 2)
        smaller_count += count
    return [ranks[value] for value in values]


def _compute_pinball_loss(y, p, alpha):
    return alpha * (y - p) if y >= p else (1 - alpha) * (p - y)


def _compute_huber_loss(y, p, delta):
    return (p - y) ** 2 / 2 if abs(p - y) <= delta else delta * (abs(p - y) - delta / 2)


def _compute_relative_error(y, p, scale):
    _require(scale != 0)
    return _evaluate_with_mpfr("div", abs(p - y), scale)


def _compute_squared_log_error(y, p):
    _require(y > -1 and p > -1)
    return (_evaluate_with_mpfr("log1p", p) - _evaluate_with_mpfr("log1p", y)) ** 2


def _compute_deviance(y, p, power):
    if power == 0:
        return (p - y) ** 2
    _require(p > 0 and (power < 0 or y > 0 or (y == 0 and power < 2)))
    if y == p:
        return Fraction(0)
    # The terms cancel in twice the number of leading bits that y and p share.
    precision = MPFR_PRECISION + 2 * math.floor(p / abs(p - y)).bit_length()

    def evaluate(function, *arguments):
        return _evaluate_with_mpfr(function, *arguments, precision=precision)

    if power == 1:
        return 2 * ((y * evaluate("log", y / p) if y else 0) - y + p)
    if power == 2:
        return 2 * (evaluate("log", p / y) + evaluate("div", y, p) - 1)
    return 2 * (
        evaluate("pow", max(y, 0), 2 - power) / ((1 - power) * (2 - power))
        - y * evaluate("pow", p, 1 - power) / (1 - power)
        + evaluate("pow", p, 2 - power) / (2 - power)
    )


def _compute_column_score(base, parameter, targets, predictions, weights):
    """Returns a Fraction. `weights` is None if every weight is 1."""
    residuals = [p - y for y, p in zip(targets, predictions, strict=True)]

    def compute_mean(values):
        if weights is None:
            return Fraction(sum(values), len(targets))
        return sum(w * value for w, value in zip(weights, values, strict=True)) / sum(weights)

    def compute_covariance(left, right):
        products = (a * b for a, b in zip(left, right, strict=True))
        return compute_mean(products) - compute_mean(left) * compute_mean(right)

    def compute_variance(values):
        return compute_covariance(values, values)

    def compute_correlation(left, right):
        covariance = compute_covariance(left, right)
        square = _divide(covariance**2, compute_variance(left) * compute_variance(right))
        return _compute_sqrt(square) * (-1 if covariance < 0 else 1)

    def compute_quantile(values, fraction):
        rows = zip(values, weights or [1] * len(values), strict=True)
        values, positive_weights = zip(*sorted(row for row in rows if row[1] > 0), strict=True)
        cumulative = list(itertools.accumulate(positive_weights))
        threshold = fraction * cumulative[-1]
        index = next(i for i, weight in enumerate(cumulative) if weight >= threshold)
        averaged = values[index : index + 1 + (cumulative[index] == threshold)]
        return sum(averaged) / len(averaged)

    def compute_mean_loss(compute_loss, *arguments, predictions=predictions):
        rows = zip(targets, predictions, strict=True)
        return compute_mean(compute_loss(y, p, *arguments) for y, p in rows)

    def compute_d2(compute_loss, argument, null_prediction):
        constant = [null_prediction] * len(targets)
        null_loss = compute_mean_loss(compute_loss, argument, predictions=constant)
        return 1 - _divide(compute_mean_loss(compute_loss, argument), null_loss)

    match base:
        case "mse":
            return compute_mean(d * d for d in residuals)
        case "rmse":
            return _compute_sqrt(compute_mean(d * d for d in residuals))
        case "mae":
            return compute_mean(map(abs, residuals))
        case "r2":
            return 1 - _divide(compute_mean(d * d for d in residuals), compute_variance(targets))
        case "bias":
            return compute_mean(residuals)
        case "max-error":
            return max(map(abs, residuals))
        case "median-ae":
            return compute_quantile([abs(d) for d in residuals], HALF)
        case "wmape":
            return _divide(compute_mean(map(abs, residuals)), compute_mean(map(abs, targets)))
        case "explained-variance":
            return 1 - _divide(compute_variance(residuals), compute_variance(targets))
        case "pinball":
            return compute_mean_loss(_compute_pinball_loss, parameter)
        case "huber":
            return compute_mean_loss(_compute_huber_loss, parameter)
        case "d2-pinball":
            return compute_d2(
                _compute_pinball_loss, parameter, compute_quantile(targets, parameter)
            )
        case "d2-absolute-error":
            return compute_d2(_compute_pinball_loss, HALF, compute_quantile(targets, HALF))
        case "pearson":
            return compute_correlation(targets, predictions)
        case "concordance":
            variances = compute_variance(targets) + compute_variance(predictions)
            covariance = compute_covariance(targets, predictions)
            return _divide(2 * covariance, variances + compute_mean(residuals) ** 2)
        case "spearman":
            return compute_correlation(_compute_ranks(targets), _compute_ranks(predictions))
        case "mape":
            return compute_mean_loss(lambda y, p: _compute_relative_error(y, p, abs(y)))
        case "smape":
            return compute_mean_loss(
                lambda y, p: _compute_relative_error(y, p, (abs(y) + abs(p)) / 2) if y or p else 0
            )
        case "msle":
            return compute_mean_loss(_compute_squared_log_error)
        case "rmsle":
            return _compute_sqrt(compute_mean_loss(_compute_squared_log_error))
        case "tweedie-deviance":
            return compute_mean_loss(_compute_deviance, parameter)
        case "poisson-deviance":
            return compute_mean_loss(_compute_deviance, 1)
        case "gamma-deviance":
            return compute_mean_loss(_compute_deviance, 2)
        case "d2-tweedie":
            return compute_d2(_compute_deviance, parameter, compute_mean(targets))
    raise ValueError(f"no oracle for metric {base!r}")


def _convert_to_fractions(array):
    return [Fraction(value) for value in np.ravel(array).tolist()]


def _compute_column_scores(metric, target, prediction, weights):
    name = re.fullmatch(r"(weighted-)?(multi-output-)?([^@]+)(?:@(.+))?", metric)
    is_weighted, is_multi_output, base, parameter = name.groups()
    columns = (np.transpose(side) if is_multi_output else [side] for side in (target, prediction))
    return [
        _compute_column_score(
            base,
            parameter and Fraction(float(parameter)),
            *map(_convert_to_fractions, pair),
            _convert_to_fractions(weights) if is_weighted else None,
        )
        for pair in zip(*columns, strict=True)
    ]


def compute_exact_outputs(metric, target, prediction, weights=None):
    """The score of each column. Raises UndefinedScore, or OverflowError if a score is infinite."""
    return [float(score) for score in _compute_column_scores(metric, target, prediction, weights)]


def compute_exact_score(metric, target, prediction, weights=None):
    """`metric` is a canonical name. Raises like compute_exact_outputs."""
    scores = _compute_column_scores(metric, target, prediction, weights)
    if not metric.endswith("multi-output-mse"):
        scores = [Fraction(float(score)) for score in scores]
    return float(sum(scores) / len(scores))
