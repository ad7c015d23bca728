"""Checks whether a loss function pairs each prediction with its own target.

The function is compared only with itself, so any pairwise loss is supported without a daemon.
`LossReport.register` stores the findings in the ledger, so their text must remain stable.
"""

import contextlib
import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairscore.client import Client, Names
from pairscore.results import Record

Array = NDArray[Any]

_RELATIVE_TOLERANCE = 1e-4  # Sufficient for a loss that computes in float32.
_ROW_COUNT = 1031  # Prime, so that any internal batch size leaves a partial last batch.

# The four tables contain the daemon's release controls.
# (target, prediction, MSE): pairs that the daemon scores.
SCORED_CONTROLS = [
    ([1, 2, 3], [1, 2, 3], 0),
    ([1, 2, 3], [2, 2, 1], 5 / 3),
    ([1, 3], [1, 3], 0),
    ([3, 1], [1, 3], 4),
    ([3, 1], [3, 1], 0),
    ([1, 3], [2, 2], 1),
]
# (name, target, prediction): one value per observation, in shapes that the daemon refuses.
RESHAPED_CONTROLS: list[tuple[str, Any, Any]] = [
    ("mixed shapes", [1, 2, 3], [[1], [2], [3]]),
    ("mixed shapes", [[1], [2], [3]], [2, 2, 1]),
    ("two columns", [[1], [2], [3]], [[1], [2], [3]]),
    ("a row vector", [1, 2, 3], [[1, 2, 3]]),
    ("a column against a row", [[1], [2], [3]], [[2, 2, 1]]),
    ("constant values", [5, 5, 5], [[5], [5], [5]]),
    ("batch size one", [1], [[2]]),
    ("a scalar", [2], 2),
]
# (name, target, prediction): shapes that admit no one-to-one pairing.
UNPAIRABLE_CONTROLS = [
    ("two outputs", [1, 2, 3], [[1, 10], [2, 20], [3, 30]]),
    ("as many outputs as rows", [1, 2], [[1, 10], [2, 20]]),
    ("the same count, transposed", [[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]]),
    ("unequal lengths", [1, 2, 3], [1, 2]),
    ("one against many", [1, 2, 3], [2]),
]
# (name, target, prediction, dtype): valid shapes, with values or a dtype that the daemon refuses.
POLICY_CONTROLS: list[tuple[str, Any, Any, str]] = [
    ("no rows", [], [], "float64"),
    ("NaN", [1, 2], [1, math.nan], "float64"),
    ("infinity", [1, 2], [1, math.inf], "float64"),
    ("minus infinity", [1, 2], [1, -math.inf], "float64"),
    ("float32", [1, 2], [1, 2], "float32"),
    ("uint8", [30, 100], [10, 200], "uint8"),
]


@dataclass(frozen=True, repr=False)
class LossReport:
    """True if no pairing fault was found."""

    name: str
    pairing_faults: list[str]  # Incorrect results, from mispaired or unequally weighted rows.
    policy: list[str]  # Differences from pairscore's contract that are not pairing faults.

    def __bool__(self) -> bool:
        return not self.pairing_faults

    def __repr__(self) -> str:
        if self:
            return f"<{self.name}: no pairing fault>"
        return f"<{self.name}: {self.pairing_faults[0]} (1 of {len(self.pairing_faults)} faults)>"

    def __str__(self) -> str:
        lines = [f"{self.name}: {'no pairing fault' if self else 'pairs rows wrongly'}"]
        lines += [f"  fault   {finding}" for finding in self.pairing_faults]
        lines += [f"  policy  {finding}" for finding in self.policy]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def register(self, client: Client, versions: Names, *, accept: Names | None = None) -> Record:
        """Registers `versions` as affected or unaffected, with this report as the note."""
        return client.add_version(versions, affected=not self, accept=accept, note=str(self))


def _is_close(a: float | None, b: float | None) -> bool:
    if a is None or b is None:
        return False
    return math.isclose(a, b, rel_tol=_RELATIVE_TOLERANCE, abs_tol=1e-9) or (
        math.isnan(a) and math.isnan(b)
    )


@dataclass(frozen=True)
class _Loss:
    """A loss function with the array type, dtype and shapes that it accepts."""

    function: Callable[[Any, Any], Any]
    convert_array: Callable[[Array], Any]
    dtype: str
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def evaluate(self, target: Any, prediction: Any, dtype: str | None = None) -> float:
        arrays = [
            self.convert_array(np.array(values, dtype or self.dtype))
            for values in (target, prediction)
        ]
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # A warning does not prevent an incorrect result.
            value = self.function(*arrays)
            value = value.tolist() if hasattr(value, "tolist") else value
            return float(np.mean(value))  # An unreduced loss returns one value per row.

    def try_evaluate(self, target: Any, prediction: Any, dtype: str | None = None) -> float | None:
        """Returns None if the function raises an exception."""
        with contextlib.suppress(Exception):
            return self.evaluate(target, prediction, dtype)
        return None

    def reshape_pair(self, target: Any, prediction: Any) -> tuple[Array, Array]:
        return np.reshape(target, self.shapes[0]), np.reshape(prediction, self.shapes[1])

    def try_evaluate_paired(
        self, target: Any, prediction: Any, dtype: str | None = None
    ) -> float | None:
        return self.try_evaluate(*self.reshape_pair(target, prediction), dtype)


def _detect_calling_convention(function: Callable[[Any, Any], Any], tensors: bool | None) -> _Loss:
    converters: list[Callable[[Array], Any]] = [] if tensors else [np.asarray]
    if tensors or (tensors is None and "torch" in sys.modules):
        import torch

        converters.append(torch.from_numpy)
    vector, column = (-1,), (-1, 1)
    layouts = [(vector, vector), (column, column), (vector, column), (column, vector)]

    causes = []
    for shapes, dtype, convert_array in itertools.product(
        layouts, ("float64", "float32"), converters
    ):
        loss = _Loss(function, convert_array, dtype, shapes)
        try:
            loss.evaluate(*loss.reshape_pair([1, 2, 3], [2, 2, 1]))
            return loss
        except Exception as cause:
            causes.append(cause)
    message = "check_loss requires a function that takes two arrays or tensors and returns a number"
    raise TypeError(message) from causes[len(converters) - 1]


def _describe_control(name: str, target: Any, prediction: Any) -> str:
    return f"{name}, {np.shape(target)} against {np.shape(prediction)}"


def _check_shapes(loss: _Loss, report: LossReport) -> None:
    accepted_shapes = []
    for name, target, prediction in RESHAPED_CONTROLS:
        value = loss.try_evaluate(target, prediction)
        expected = loss.try_evaluate_paired(target, prediction)
        if value is None or expected is None:
            continue
        if _is_close(value, expected):
            accepted_shapes.append(f"{np.shape(target)} against {np.shape(prediction)}")
        else:
            finding = f"gives {value:.6g}, but {expected:.6g} for the same rows in plain form"
            report.pairing_faults.append(
                f"{_describe_control(name, target, prediction)}: {finding}"
            )
    if accepted_shapes and report:
        shapes = ", ".join(dict.fromkeys(accepted_shapes))
        report.policy.append(f"shapes: takes {shapes}, and pairs them")

    for name, target, prediction in UNPAIRABLE_CONTROLS:
        if (value := loss.try_evaluate(target, prediction)) is not None:
            finding = f"gives {value:.6g} for rows that cannot be paired"
            report.pairing_faults.append(
                f"{_describe_control(name, target, prediction)}: {finding}"
            )


def _is_bias(loss: _Loss) -> bool:
    """Whether `loss` is the mean or sum of the residuals, which no pairing can change."""
    target, prediction = [1, 2, 6, 9], [5, 4, 7, 5]  # The residuals have both signs, also sorted.
    value = loss.try_evaluate_paired(target, prediction)
    return value is not None and any(_is_close(abs(value), bias) for bias in (3 / 4, 3))


def _find_order_faults(loss: _Loss) -> Iterator[str]:
    random = np.random.default_rng(0)
    target = random.uniform(1, 9, _ROW_COUNT)
    prediction = target + random.uniform(0, 1, _ROW_COUNT)
    prediction[-3:] += 50  # Outliers expose an incorrect weight on the last rows.
    permutation = random.permutation(_ROW_COUNT)

    value = loss.try_evaluate_paired(target, prediction)
    if value is None:
        yield f"a short last batch: fails on {_ROW_COUNT} rows, so their order could not be checked"
    elif not _is_bias(loss) and _is_close(
        value, loss.try_evaluate_paired(target[permutation], prediction)
    ):
        yield "permuting only the targets does not change the score"
    elif not _is_close(
        value, loss.try_evaluate_paired(target[permutation], prediction[permutation])
    ):
        yield (
            "permuting both inputs alike changes the score, as when a short last batch is "
            "dropped, or weighs as much as a full one"
        )


def _check_batch_sizes(loss: _Loss, report: LossReport) -> None:
    """On identical rows, a mean is constant and a sum is proportional to the row count."""
    loss_of_1, loss_of_3, loss_of_64 = (
        loss.try_evaluate_paired([1] * row_count, [2] * row_count) for row_count in (1, 3, 64)
    )
    if loss_of_1 is None:
        report.policy.append("batch size one: fails on a single row")
    if loss_of_1 is None or loss_of_3 is None or loss_of_64 is None or math.isnan(loss_of_1):
        return
    if _is_close(loss_of_3, loss_of_64):
        if not _is_close(loss_of_1, loss_of_64):
            finding = f"gives {loss_of_1:.6g} in place of {loss_of_64:.6g}"
            report.pairing_faults.append(f"batch size one: {finding}")
    elif (
        0 < loss_of_1 < 0.5
        and _is_close(loss_of_64, 64 * loss_of_1)
        and _is_close(1 / loss_of_1, divisor := round(1 / loss_of_1))
    ):
        finding = f"the sum is divided by {divisor}, however many rows there are"
        report.pairing_faults.append(f"a short last batch: {finding}")
    else:
        report.policy.append("reduction: not a mean, so batches of unequal size do not compare")


def _find_policy_differences(loss: _Loss) -> Iterator[str]:
    if not all(
        _is_close(loss.try_evaluate_paired(target, prediction), mse)
        for target, prediction, mse in SCORED_CONTROLS
    ):
        yield "formula: not the mean squared error, so it was compared only with itself"
    for name, target, prediction, dtype in POLICY_CONTROLS:
        value = loss.try_evaluate_paired(
            target, prediction, loss.dtype if dtype == "float64" else dtype
        )
        float_value = loss.try_evaluate_paired(target, prediction)
        if value is not None:
            is_consistent = float_value is None or _is_close(value, float_value)
            suffix = "" if is_consistent else f", but {float_value:.6g} as floats"
            yield f"{name}: is not refused, and gives {value:.6g}{suffix}"


def check_loss(function: Callable[[Any, Any], Any], *, tensors: bool | None = None) -> LossReport:
    """Runs the release controls on `function(a, b)`. In a test: `assert check_loss(my_loss)`.

    `function` may take target and prediction in either order. It receives NumPy arrays, or torch
    tensors if it fails on arrays; `tensors` overrides the choice. An exception counts as a refusal.
    """
    loss = _detect_calling_convention(function, tensors)
    report = LossReport(getattr(function, "__name__", type(function).__name__), [], [])
    _check_shapes(loss, report)
    report.pairing_faults.extend(_find_order_faults(loss))
    _check_batch_sizes(loss, report)
    report.policy.extend(_find_policy_differences(loss))
    return report
