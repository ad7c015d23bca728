"""check_loss on NumPy losses with known faults."""

import numpy as np
import pairscore
import pytest
from harness.cases import load_cases
from pairscore import loss


def require_vectors(formula):
    def checked_loss(y, p):
        if y.ndim != 1 or y.shape != p.shape:
            raise ValueError("expected two vectors of equal length")
        return formula(y, p)

    return checked_loss


def compute_mse(y, p):
    return np.mean((p - y) ** 2)


def compute_mean_of_batch_means(y, p):
    return np.mean([compute_mse(y[i : i + 32], p[i : i + 32]) for i in range(0, len(y), 32)])


def compute_mse_without_last_batch(y, p):
    row_count = len(y) // 64 * 64 or len(y)
    return compute_mse(y[:row_count], p[:row_count])


@pytest.mark.parametrize(
    ("function", "expected_fault"),
    [
        (compute_mse, "mixed shapes, (3,) against (3, 1): gives 1.33333, but 0"),
        (lambda y, p: np.abs(p - y).mean(), "mixed shapes"),
        (lambda y, p: compute_mse(y.ravel(), p.ravel()), "transposed"),
        (lambda y, p: np.mean([(b - a) ** 2 for a, b in zip(y, p, strict=False)]), "unequal"),
        (require_vectors(lambda y, p: compute_mse(y, p[:, None])), "only the targets"),
        (require_vectors(lambda y, p: compute_mse(np.sort(y), np.sort(p))), "only the targets"),
        (require_vectors(lambda y, p: abs(np.sort(p) - np.sort(y)).mean()), "only the targets"),
        (require_vectors(lambda y, p: np.mean((p - y)[:1024])), "permuting both"),
        (require_vectors(compute_mean_of_batch_means), "permuting both"),
        (require_vectors(compute_mse_without_last_batch), "permuting both"),
        (require_vectors(lambda y, p: ((p - y) ** 2).sum() / 32), "divided by 32"),
        (require_vectors(lambda y, p: compute_mse(y, p) if len(y) > 1 else 0), "batch size one"),
    ],
)
def test_pairing_faults_are_detected(function, expected_fault):
    report = pairscore.check_loss(function)
    assert not report
    assert any(expected_fault in finding for finding in report.pairing_faults), str(report)


@pytest.mark.parametrize(
    ("formula", "expected_finding"),
    [
        (compute_mse, "uint8: is not refused, and gives 80, but 5200"),
        (lambda y, p: np.nanmean((p - y) ** 2), "NaN: is not refused, and gives 0"),
        (lambda y, p: (p - y) ** 2, "float32"),
        (lambda y, p: compute_mse(y.astype("f4"), p.astype("f4")), "float32"),
        (lambda y, p: np.sqrt(compute_mse(y, p)), "not the mean squared error"),
        (lambda y, p: ((p - y) ** 2).sum(), "not a mean"),
        (lambda y, p: np.mean(p - y), "not the mean squared error"),
        (lambda y, p: np.sum(y - p), "not a mean"),
        (lambda y, p: np.sqrt(((p - y) ** 2).sum()), "not the mean squared error"),
    ],
)
def test_policy_differences_are_not_pairing_faults(formula, expected_finding):
    report = pairscore.check_loss(require_vectors(formula))
    assert report, str(report)
    assert any(expected_finding in finding for finding in report.policy), str(report)


def test_function_that_always_raises_is_rejected():
    with pytest.raises(TypeError, match="two arrays"):
        pairscore.check_loss(lambda y: 0)


def test_control_tables_cover_every_release_control():
    pairs = [row[:2] for row in loss.SCORED_CONTROLS]
    named_controls = loss.RESHAPED_CONTROLS + loss.UNPAIRABLE_CONTROLS + loss.POLICY_CONTROLS
    pairs += [row[1:3] for row in named_controls]
    covered_pairs = {repr([np.array(side, "f8").tolist() for side in pair]) for pair in pairs}
    for case in load_cases("release-controls"):
        pair = [case["target"].tolist(), case["prediction"].tolist()]
        assert repr(pair) in covered_pairs, case["name"]


def test_report_registers_version_with_findings_as_note(daemon):
    with pairscore.connect(server=daemon.url) as client:
        pairscore.check_loss(compute_mse).register(client, "old")
        pairscore.check_loss(require_vectors(compute_mse)).register(client, "new")
        versions = {version.name: version for version in client.list_versions()}
    assert versions["old"].affected and "mixed shapes" in versions["old"].note
    assert not versions["new"].affected
