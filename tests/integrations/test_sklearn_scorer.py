"""`pairscore.sklearn.make_scorer` in scikit-learn's model selection."""

import gc
import pickle

import numpy as np
import pairscore
import pytest
import sklearn
from pairscore.sklearn import make_scorer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = X @ [1, 2, 3] + RANDOM.normal(size=60)
WEIGHTS = RANDOM.uniform(0, 5, 60)
GRID = {"alpha": [30, 0.1, 1000]}


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url) as client:
        yield client


def assert_scores_match(results, prefix):
    """Compares the columns of the scorers named "actual" and "expected"."""
    actual, expected = (results[f"{prefix}_{name}"] for name in ("actual", "expected"))
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "builtin"),
    [
        ("mse", "neg_mean_squared_error"),
        ("r2", "r2"),
        ("max_error", "neg_max_error"),
        ("explained-variance", "explained_variance"),
        ("median-ae", "neg_median_absolute_error"),
    ],
)
def test_cross_validate_matches_the_builtin_scorer(client, metric, builtin):
    scoring = {"actual": make_scorer(client, metric, evaluation="cv"), "expected": builtin}
    results = cross_validate(Ridge(), X, Y, scoring=scoring, n_jobs=2)
    assert_scores_match(results, "test")
    recorded = [artifact.score for artifact in client.list_artifacts(evaluation="cv")]
    assert sorted(recorded) == sorted(abs(results["test_actual"]))


@pytest.mark.parametrize("constant", [-1.0, 5.0])
def test_bias_is_ranked_by_magnitude_and_recorded_with_its_sign(client, constant):
    target = np.array([1.0, 3.0])
    model = DummyRegressor(strategy="constant", constant=constant).fit(X[:2], target)
    assert make_scorer(client, "bias")(model, X[:2], target) == -3
    assert [artifact.score for artifact in client.list_artifacts()] == [constant - 2]


def test_unknown_metric_or_impossible_weight_request_fails_before_any_fit(client):
    for metric in ("msee", "all"):
        with pytest.raises(pairscore.Error, match="bad_request"):
            make_scorer(client, metric)
    with pytest.raises(ValueError, match="no weighted form"):
        make_scorer(client, "max-error").set_score_request(sample_weight=True)


def test_search_labels_each_score_with_its_parameters(daemon):
    with pairscore.connect(server=daemon.url, labels={"team": "a"}) as client:
        model = make_pipeline(FunctionTransformer(np.abs), Ridge())
        scorer = make_scorer(client, labels={"run": 1, "ridge__tol": None})
        grid = {"ridge__alpha": GRID["alpha"]}
        search = GridSearchCV(model, grid, scoring=scorer, cv=3, n_jobs=2).fit(X, Y)
        best = client.list_artifacts(labels=search.best_params_)
    assert len(best) == 3 and -np.mean([a.score for a in best]) == pytest.approx(search.best_score_)
    expected = {"team": "a", "run": "1", "estimator_class": "Pipeline", "ridge": "Ridge"}
    expected |= {"functiontransformer__func": "absolute", "ridge__max_iter": "None"}
    assert best[0].labels.items() >= expected.items() and "ridge__tol" not in best[0].labels


def test_changed_parameters_are_kept_beyond_the_label_limit(client):
    model = make_pipeline(*(StandardScaler() for _ in range(40)), Ridge(alpha=7)).fit(X, Y)
    make_scorer(client)(model, X, Y)
    (artifact,) = client.list_artifacts()
    assert (len(artifact.labels), artifact.labels["ridge__alpha"]) == (128, "7")
    assert int(artifact.labels["omitted_parameter_count"]) == len(model.get_params()) - 126


@pytest.mark.parametrize("metric", ["mse", "weighted-mse"])
def test_metadata_routing_passes_sample_weight(client, metric):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(client, metric)
        if metric == "mse":
            scorer.set_score_request(sample_weight=True)
        builtin = get_scorer("neg_mean_squared_error").set_score_request(sample_weight=True)
        scoring = {"actual": scorer, "expected": builtin}
        model = Ridge().set_fit_request(sample_weight=False)
        params = {"sample_weight": WEIGHTS}
        results = cross_validate(model, X, Y, scoring=scoring, params=params, n_jobs=2)
        assert_scores_match(results, "test")
        search = GridSearchCV(model, GRID, scoring=scoring, refit="actual", n_jobs=2)
        assert_scores_match(search.fit(X, Y, **params).cv_results_, "mean_test")
    assert {artifact.metric for artifact in client.list_artifacts()} == {"weighted-mse"}


def test_routed_weights_must_be_requested_or_declined(client):
    with sklearn.config_context(enable_metadata_routing=True):
        model, scorer = Ridge().set_fit_request(sample_weight=True), make_scorer(client)
        options = {"scoring": scorer, "params": {"sample_weight": WEIGHTS}}
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            cross_validate(model, X, Y, **options)
        scorer.set_score_request(sample_weight=False)
        cross_validate(model, X, Y, **options)
    assert {artifact.metric for artifact in client.list_artifacts()} == {"mse"}


def test_search_without_routing_passes_its_weights(client):
    scoring = {"actual": make_scorer(client), "expected": "neg_mean_squared_error"}
    search = GridSearchCV(Ridge(), GRID, scoring=scoring, refit=False)
    assert_scores_match(search.fit(X, Y, sample_weight=WEIGHTS).cv_results_, "mean_test")


def test_workers_authenticate_but_a_saved_search_has_no_token(tls_daemon, certificate, monkeypatch):
    token = tls_daemon.add_token("score")
    with pairscore.connect(server=tls_daemon.tls_url, ca=certificate.file, token=token) as client:
        search = GridSearchCV(Ridge(), GRID, scoring=make_scorer(client), n_jobs=2).fit(X, Y)
    expected, saved = search.score(X, Y), pickle.dumps(search)
    assert search.best_params_ == {"alpha": 0.1} and token.encode() not in saved

    del search
    gc.collect()
    with pytest.raises(pairscore.Error, match="unauthorized"):
        pickle.loads(saved).score(X, Y)
    monkeypatch.setenv("PAIRSCORE_TOKEN", token)
    assert pickle.loads(saved).score(X, Y) == expected
