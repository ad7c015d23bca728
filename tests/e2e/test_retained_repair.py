"""Every call that stores values repairs a damaged copy of them."""

import numpy as np
import pytest
from harness.ledger import execute_script
from harness.rpc import decode_array
from harness.samples import assert_verifies, make_import


def retain_by_score(client, id, pair):
    client.call("score", id=id, retain=True, **pair)


def retain_by_import(client, id, pair):
    client.call("artifact.import", artifacts=[make_import(id, **pair)])


def retain_by_amendment(client, id, pair):
    retain_by_import(client, id, {})
    client.call("artifact.amend", id=id, reason="found the pair", set=pair)


@pytest.mark.parametrize("retain", [retain_by_score, retain_by_import, retain_by_amendment])
@pytest.mark.parametrize("row_count", [3, 600_000], ids=["one commit", "several commits"])
def test_retaining_repairs_damaged_values_and_ids(daemon, rpc, retain, row_count):
    target, ids = np.arange(float(row_count)), np.arange(row_count) + 2**40
    pair = {"target": target, "prediction": target + 1, "target_ids": ids, "prediction_ids": ids}
    retain_by_score(rpc, "first", pair)
    daemon.stop()
    execute_script(daemon.ledger, "UPDATE pieces SET data = zeroblob(length(data)) WHERE piece = 0")
    client = daemon.start().connect()
    assert not client.call("verify")["ok"]

    retain(client, "second", pair)
    assert_verifies(client)
    for id in ("first", "second"):
        stored = client.call("array.get", id=id, input="target")["array"]
        assert np.array_equal(decode_array(stored), target)
