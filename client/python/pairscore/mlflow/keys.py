"""Maps the metric keys of MLflow runs to pairscore metrics."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from pairscore.client import Client
from pairscore.errors import Error
from pairscore.results import Record
from pairscore.scoring import fetch_contract


class MetricMapping(NamedTuple):
    metric: str
    is_negated: bool = False
    is_default: bool = True  # The key implies the metric; the caller did not name it.


def find_contract(client: Client, name: str) -> Record | None:
    """Returns None if `name` is neither a metric nor an alias."""
    try:
        return fetch_contract(client.session, name)
    except Error as error:
        if error.code not in ("bad_request", "too_large"):
            raise
        return None


class KeySelector:
    """Selects the keys of `metrics`, or the default keys if `metrics` is empty."""

    def __init__(
        self, client: Client, metrics: Mapping[str, str], has_shared_evidence: bool
    ) -> None:
        self._has_shared_evidence = has_shared_evidence
        self._find_contract = functools.cache(functools.partial(find_contract, client))
        # The aliases are scikit-learn's function names. A key does not show the call's parameter.
        self._metric_by_function = {
            alias: f"other:{alias}" if contract.parameter else contract.metric
            for contract in client.contracts().contracts
            for alias in contract.aliases
        }
        # Autolog writes training_FUNCTION after `fit`, and later FUNCTION[-CALL]_DATASET.
        functions = "|".join(map(re.escape, self._metric_by_function))
        self._function_key_pattern = re.compile(rf"(?:training_)?({functions})(?:-\d+)?(?:_.+)?")
        self._mappings = {key: self._parse_mapping(text) for key, text in metrics.items()}

    def _parse_mapping(self, text: str) -> MetricMapping:
        metric = name = text.removeprefix("-")
        if not name.startswith("other:"):
            if not (contract := self._find_contract(name.lower())):
                remedy = "map the key to other:NAME or to a metric that `pairscore contracts` lists"
                raise ValueError(f"unknown metric {name!r}; {remedy}, as in loss=mse")
            metric = contract.metric
        return MetricMapping(metric, is_negated=name != text, is_default=False)

    def find_mapping(self, key: str) -> MetricMapping | None:
        if self._mappings:
            return self._mappings.get(key)
        contract = self._find_contract(key.lower())
        if contract and contract.metric == key.lower():
            return MetricMapping(contract.metric)
        # These keys describe several datasets, so one pair or shape cannot be evidence for all.
        match = None if self._has_shared_evidence else self._function_key_pattern.fullmatch(key)
        return MetricMapping(self._metric_by_function[match[1]]) if match else None
