"""A scikit-learn scorer that records each score, labelled with the estimator's parameters."""

import inspect
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from pairscore.client import Client, Names
from pairscore.client_handle import ClientHandle
from pairscore.inputs import format_label
from pairscore.scoring import fetch_contract
from pairscore.wire import Params

_LABELS_MAX = 128  # The daemon's limit.
_LABEL_VALUE_LENGTH_MAX = 1000
_WEIGHTED_PREFIX = "weighted-"


def _simplify_parameter(value: Any) -> Any:
    """Replaces objects by their names, since their text can contain an address or any state."""
    if isinstance(value, str | numbers.Number | np.generic | np.ndarray | None):
        return value
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_simplify_parameter, value))
    if isinstance(value, dict):
        return {key: _simplify_parameter(item) for key, item in value.items()}
    return getattr(value, "__qualname__", type(value).__name__)


def _has_default_value(estimator: Any, parameters: Params, key: str) -> bool:
    owner_key, _, name = key.rpartition("__")
    declared = inspect.signature(type(parameters.get(owner_key, estimator))).parameters.get(name)
    return declared is not None and repr(declared.default) == repr(parameters[key])


def _build_labels(estimator: Any, explicit_labels: Mapping[str, Any]) -> Params:
    """Beyond the label limit, the parameters that have their default value are omitted first."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    labels = {"estimator_class": type(estimator).__name__, **explicit_labels}
    keys = [key for key in parameters if key not in labels]
    if len(labels) + len(keys) > _LABELS_MAX:
        keys.sort(key=lambda key: _has_default_value(estimator, parameters, key))
        kept_count = max(0, _LABELS_MAX - len(labels) - 1)
        labels["omitted_parameter_count"] = len(keys) - kept_count
        del keys[kept_count:]
    for key in keys:
        labels[key] = format_label(_simplify_parameter(parameters[key]))[:_LABEL_VALUE_LENGTH_MAX]
    return labels


class Scorer:
    """Created by `make_scorer`."""

    def __init__(self, client: Client, metric: str, options: Params) -> None:
        contract = fetch_contract(client.session, metric)
        self._handle, self._options = ClientHandle(client), options
        self._metric: str = contract.metric
        self._better: str = contract.better
        is_weighted = self._metric.startswith(_WEIGHTED_PREFIX)
        self._has_weighted_form: bool = is_weighted or contract.weighted
        self._weight_request: bool | str | None = is_weighted or None

    def __repr__(self) -> str:
        return f"pairscore.sklearn.make_scorer({self._metric!r})"

    def __call__(self, estimator: Any, X: Any, y_true: Any, *, sample_weight: Any = None) -> float:
        client, metric = self._handle.client, self._metric
        if sample_weight is not None and self._has_weighted_form:
            metric = _WEIGHTED_PREFIX + metric.removeprefix(_WEIGHTED_PREFIX)
        labels = {**client.defaults.get("labels", {}), **(self._options["labels"] or {})}
        options = self._options | {"labels": _build_labels(estimator, labels)}
        score = client.score(
            y_true, estimator.predict(X), metric=metric, weights=sample_weight, **options
        ).score
        return {"higher": score, "lower": -score, "zero": -abs(score)}[self._better]

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """Sets whether, or under which alias, metadata routing passes `sample_weight`."""
        if sample_weight and not self._has_weighted_form:
            raise ValueError(f"{self._metric} has no weighted form; pass sample_weight=False")
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=repr(self))
        if self._has_weighted_form:
            request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without metadata routing, a search calls this to decide whether to pass its weights."""
        return self._has_weighted_form and self._weight_request is not False


def make_scorer(
    client: Client,
    metric: str = "mse",
    *,
    adapt: Names | None = None,
    evaluation: str | None = None,
    labels: Mapping[str, Any] | None = None,
    retain: bool = False,
) -> Scorer:
    """Returns a value for `scoring=`. The options are those of `Client.score`.

    Greater is better: the scorer negates a loss, and the magnitude of `bias`. The ledger has the
    score itself. If the scorer receives `sample_weight`, it computes the metric's weighted form.
    """
    options = {"adapt": adapt, "evaluation": evaluation, "labels": labels, "retain": retain}
    return Scorer(client, metric, options)
