"""The HTML report, rendered by headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from harness.rpc import TIMEOUT_SECONDS

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

MARKUP = "</script><!--<img src=x onerror=\"document.title='run'\">{{script}}&amp;"

# Runs after the report's script. Paginates and searches, and dumps the rendered contents as JSON.
PROBE_SCRIPT = """
const readRows = (id) => [...document.querySelectorAll(`#${id} tbody tr`)]
  .map((row) => [...row.cells].map((cell) => cell.textContent));
const rendered = {};
for (const id of ["versions", "rankings", "blocked", "scores"]) rendered[id] = readRows(id);
rendered.rank_changes = [...document.querySelectorAll("#rankings .link")].flatMap((link) => {
  link.click();
  return readRows("rank-changes");
});
[...document.querySelectorAll("#scores button")].at(-1)?.click();
rendered.next_page = readRows("scores");
const searchInput = document.querySelector("#scores input");
searchInput.value = SEARCH;
searchInput.dispatchEvent(new Event("input"));
rendered.search_results = readRows("scores");
rendered.text = document.body.innerText;
rendered.title = document.title;
rendered.image_count = document.images.length;
rendered.element_count = document.querySelectorAll("*").length;
const pixels = document.querySelector("canvas").getContext("2d").getImageData(0, 0, 600, 300).data;
rendered.has_plot = pixels.some(Boolean);
document.documentElement.textContent = JSON.stringify(rendered);
"""


def render_report(cli, *options, search=""):
    cli("report", "-o", "report.html", *options)
    probe = PROBE_SCRIPT.replace("SEARCH", json.dumps(search))
    page = cli.directory / "probed.html"
    page.write_text((cli.directory / "report.html").read_text() + f"<script>{{{probe}}}</script>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={cli.directory}/profile", page.as_uri()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    return json.loads(html.unescape(re.search(r">(\{.*\})<", result.stdout)[1]))


def make_import(name, score, residual=None, **facts):
    pair = {"target": [0, 4], "prediction": [[residual], [4]], "trusted": True} if residual else {}
    return {"id": name, "score": score, "metric_version": "bad", **pair, **facts}


def test_report_shows_summary_rankings_and_escaped_text(cli, rpc):
    rpc.call("version.add", names=["bad"], affected=True)
    rpc.call("version.add", names=[MARKUP], affected=False)
    artifacts = [
        make_import("sound", 3.0, evaluation="changed", metric_version=MARKUP),
        make_import("underrated", 9.0, 1, evaluation="changed"),
        make_import("unproven", 0.1, evaluation="same order"),
        make_import("first", 1.0, 1, evaluation="same order"),
        make_import("second", 2.0, 2, evaluation="same order"),
        make_import("r2-sound", 0.5, metric="r2", evaluation="changed", metric_version=MARKUP),
        make_import("r2-underrated", -1.0, 1, metric="r2", evaluation="changed"),
        make_import(MARKUP, float("nan"), labels={"<i>": MARKUP}, evaluation=MARKUP),
    ]
    rpc.call("artifact.import", artifacts=artifacts)
    before, earlier_head = rpc.call("ping")["now"], rpc.call("status")["head"]
    rpc.call("artifact.recompute", adapt=["column"], unexplained=True, reason="checked")

    assert cli.run_json("report", "-o", "report.html") == {"artifacts": 12}
    rendered = render_report(cli, search="ONERROR")
    assert (rendered["title"], rendered["image_count"], rendered["has_plot"]) == (
        "Score validity report",
        0,
        True,
    )
    assert "6 of 12 may be published" in rendered["text"]
    assert rpc.call("status")["head"] in rendered["text"]
    assert [MARKUP, "2", "", "", ""] in rendered["versions"]
    assert ["bad", "", "4", "", "2"] in rendered["versions"]
    assert rendered["rankings"] == [
        ["changed", "mse", "2", "sound", "underrated"],
        ["same order", "mse", "1", "unproven", "first"],
        ["changed", "r2", "2", "r2-sound", "r2-underrated"],
    ]
    assert [row[:4] for row in rendered["rank_changes"]] == [
        ["underrated", "2 → 1 of 2", "9", "0.5"],
        ["sound", "1 → 2 of 2", "3", "3"],
        ["unproven", "1 → unranked", "0.1", ""],
        ["r2-underrated", "2 → 1 of 2", "-1", "0.875"],
        ["r2-sound", "1 → 2 of 2", "0.5", "0.5"],
    ]
    assert [row[:3] for row in rendered["blocked"]] == [
        ["4", "", "superseded"],
        ["2", "quarantined", "no_evidence"],
    ]
    artifact = rpc.call("artifact.get", id="unproven")
    assert rendered["blocked"][1][3:] == [artifact["explanation"], artifact["remedy"]]
    (search_result,) = rendered["search_results"]
    assert (search_result[0], search_result[1], search_result[4], search_result[8]) == (
        MARKUP,
        MARKUP,
        "nan",
        f"<i>={MARKUP}",
    )

    earlier_rendered = render_report(cli, "--as-of", before)
    assert "2 of 8 may be published" in earlier_rendered["text"]
    assert earlier_head in earlier_rendered["text"]
    assert [row[0] for row in earlier_rendered["rank_changes"]] == ["unproven"]


def test_dom_size_is_bounded_for_large_ledger(cli, rpc, long_run):
    count = 100_000 if long_run else 5_000
    artifacts = [make_import(f"run-{i}-", 1.0, metric_version=f"v{i % 500}") for i in range(count)]
    rpc.call("artifact.import", artifacts=artifacts)
    rendered = render_report(cli, "--as-of", "2999-01-01", search=f"run-{count - 1}-")
    assert f"0 of {count:,} may be published" in rendered["text"]
    assert "2999-01-01" not in rendered["text"]
    assert rendered["element_count"] < 1000
    assert [row[0] for row in rendered["scores"] + rendered["next_page"]] == [
        f"run-{i}-" for i in range(50)
    ]
    assert [row[0] for row in rendered["search_results"]] == [f"run-{count - 1}-"]


def test_report_ranks_by_the_direction_of_the_base_metric(cli, rpc):
    rpc.call("version.add", names=["bad"], affected=True)
    # A residual of 1 against the targets 0 and 4 is better than one of -3 under every metric.
    scores = {"bias": (-9.0, 2.0), "pinball@0.9": (9.0, 2.0), "d2-pinball@0.5": (-9.0, 0.5)}
    artifacts = [
        make_import(f"{name}:{metric}", score, residual, metric=metric, evaluation="holdout")
        for metric, old_scores in scores.items()
        for name, score, residual in zip(("near", "far"), old_scores, (1, -3), strict=True)
    ]
    rpc.call("artifact.import", artifacts=artifacts)
    rpc.call("artifact.recompute", adapt=["column"], unexplained=True, reason="checked")
    assert render_report(cli)["rankings"] == [
        ["holdout", metric, "2", f"far:{metric}", f"near:{metric}"] for metric in scores
    ]
