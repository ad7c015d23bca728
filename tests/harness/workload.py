"""Writes until the daemon is killed, then checks that no acknowledged write was lost."""

import contextlib
import itertools
import threading
from collections import Counter

from harness.rpc import encode_request
from harness.samples import RETAINED, TARGET, assert_verifies, make_import

BATCH_SIZE = 20  # Artifacts per import.


class Workload:
    def __init__(self):
        self._numbers = itertools.count()
        self.scores = {}  # The acknowledged scores, by id.
        self.head = None

    def _submit_scores(self, client):
        numbers = [next(self._numbers) for _ in range(16)]
        for k in numbers:
            client.send(
                encode_request(
                    "score",
                    {
                        "target": TARGET,
                        "prediction": TARGET + k,
                        "id": f"new {k}",
                        "retain": k % 4 == 0,
                    },
                )
            )
        for k in numbers:
            self.scores[client.receive()[1]["id"]] = k * k

    def _import_and_recompute(self, client):
        k = next(self._numbers)
        facts = RETAINED | {"prediction": TARGET + k, "evaluation": f"batch {k}"}
        batch = [make_import(f"old {k}.{i}", k * k, **facts) for i in range(BATCH_SIZE)]
        client.call("artifact.import", artifacts=batch)
        self.scores.update({artifact["id"]: k * k for artifact in batch})
        for recomputation in client.call("artifact.recompute")["recomputed"]:
            self.scores[recomputation["replacement"]] = recomputation["score"]
        self.head = client.call("status")["head"]

    @contextlib.contextmanager
    def run_in_background(self, daemon):
        """Runs two writer threads. The `with` block must kill the daemon, which ends them."""

        def repeat_until_disconnected(step, client):
            try:
                while True:
                    step(client)
            except (EOFError, OSError):
                pass
            except Exception as failure:
                failures.append(failure)

        failures = []
        threads = [
            threading.Thread(target=repeat_until_disconnected, args=(step, daemon.connect()))
            for step in (self._submit_scores, self._import_and_recompute)
        ]
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            thread.join()
        assert failures == []

    def assert_durable(self, client):
        stored = {artifact["id"]: artifact for artifact in client.list_artifacts()}
        assert {id: stored.get(id, {}).get("score") for id in self.scores} == self.scores
        batch_sizes = Counter(a["evaluation"] for a in stored.values() if a["kind"] == "import")
        assert set(batch_sizes.values()) <= {BATCH_SIZE}, "an import was partially committed"
        links = {(a["supersedes"], a["id"]) for a in stored.values() if a["supersedes"]}
        assert links == {
            (a["id"], a["superseded_by"]) for a in stored.values() if a["superseded_by"]
        }
        assert sum(row["count"] for row in client.call("status")["counts"]) == len(stored)
        assert_verifies(client, head=self.head)
