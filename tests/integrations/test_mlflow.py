"""Import and sync, on runs that real scripts log from a git repository to SQL and file stores."""

import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import collections
import math
import re
import shutil
import sqlite3
import subprocess
import sys

import mlflow
import numpy as np
import pairscore
import pandas as pd
import pytest
import torch
from harness.mlflow_project import ALL_PAIRS, COLUMN, PAIRED, TARGET, Project
from harness.paths import ROOT
from harness.released import link_successor
from mlflow import MlflowClient
from pairscore.mlflow import import_runs, sync_runs
from pairscore.mlflow.__main__ import main

pytestmark = pytest.mark.filterwarnings("ignore:The filesystem tracking backend")

PAIR_OPTIONS = {"target_artifact": "pair.npz:y", "prediction_artifact": "pair.npz:p", "trust": True}
PAIR_ARGUMENTS = ["--target-artifact=pair.npz:y", "--prediction-artifact=pair.npz:p", "--trust"]
LOG_SCORE = "mlflow.log_metric('mse', compute_mse(y, p))"
LOG_SCORE_AND_PAIR = f"{LOG_SCORE}; log_pair()"
LOG_EPOCHS_AND_FINAL_SCORE = f"""
for step in range(3):
    mlflow.log_metric('mse', 9 - step, step=step)
time.sleep(0.002)
{LOG_SCORE_AND_PAIR}
"""

on_both_stores = pytest.mark.parametrize("project", ["sql", "file"], indirect=True)


@pytest.fixture(scope="module")
def empty_sql_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def project(request, tmp_path):
    if getattr(request, "param", "file") == "file":
        return Project(tmp_path, str(tmp_path / "mlruns"))
    template = request.getfixturevalue("empty_sql_store")
    return Project(tmp_path, f"sqlite:///{shutil.copy(template, tmp_path)}")


@pytest.fixture
def client(daemon, project):
    with pairscore.connect(server=daemon.url) as client:
        client.add_version(project.commits["broken"], affected=True)
        client.add_version(project.commits["sound"], affected=False)
        yield client


@pytest.fixture
def run_command(daemon, project, monkeypatch, capsys):
    def run_main(*arguments, status=0):
        common_options = ["--server", daemon.url, "--tracking-uri", project.uri]
        monkeypatch.setattr(sys, "argv", ["mlflow", *common_options, *arguments])
        actual_status, output = main(), "".join(capsys.readouterr())
        assert actual_status == status, output
        return output

    return run_main


@pytest.fixture
def files(tmp_path):
    """A directory that a script logs with `mlflow.log_artifacts('files')`."""
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def get_reasons(client):
    imports = client.list_artifacts(decision="imported")
    return {artifact.labels["run_name"]: artifact.reason for artifact in imports}


def list_run_names(project, filter="", order_by=None):
    return [run.info.run_name for run in project.search_runs(filter, order_by)]


# The documented examples


def test_documented_commands_repair_a_history(tmp_path):
    section = (ROOT / "docs" / "mlflow.md").read_text().partition("## Example: repair")[2]
    setup, commands = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    assert len(commands.replace("\\\n", "").splitlines()) <= 6
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    environment.pop("MLFLOW_TRACKING_URI", None)
    process = subprocess.run(
        ["bash", "-ec", setup + commands],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.endswith("The gate passed.\n")

    tracking = MlflowClient(f"sqlite:///{tmp_path}/history/mlflow.db")
    runs = tracking.search_runs(["0"], order_by=["metrics.`pairscore.val_mse`"])
    assert [(run.info.run_name, run.data.tags["pairscore.val_mse.status"]) for run in runs] == [
        ("features-4", "superseded"),
        ("features-3", "valid"),
        ("features-2", "superseded"),
        ("features-1", "valid"),
    ]
    best = runs[0].data.metrics
    assert (round(best["val_mse"], 1), round(best["pairscore.val_mse"], 2)) == (10.8, 0.01)
    for run in runs:
        pair = pd.read_parquet(f"{run.info.artifact_uri}/val.parquet")
        expected = ((pair.y - pair.prediction) ** 2).mean()
        assert run.data.metrics["pairscore.val_mse"] == pytest.approx(expected, rel=1e-12)


def test_documented_example_prints_the_documented_output(tmp_path):
    example_command = [sys.executable, ROOT / "docs" / "examples" / "mlflow_story.py"]
    process = subprocess.run(example_command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout in (ROOT / "docs" / "mlflow.md").read_text()
    assert (
        "affected, pair retained: superseded, fails the gate; its replacement passes"
        in process.stdout
    )


# Stores


def test_import_of_real_stores_is_idempotent(shared_data, tmp_path, run_command, client):
    stores = shutil.copytree(
        shared_data / "mlflow", tmp_path / "stores", copy_function=shutil.copyfile
    )
    wine_scores = [
        float(file.read_text().split()[1]) for file in stores.glob("wine/**/metrics/rmse")
    ]
    with sqlite3.connect(stores / "housing/mlflow.db") as database:
        housing_scores = [
            row[0] for row in database.execute("SELECT value FROM metrics WHERE key='rmse'")
        ]
    assert (len(wine_scores), len(housing_scores)) == (4, 16)

    for uri, count in [(f"{stores}/wine/mlruns", 4), (f"sqlite:///{stores}/housing/mlflow.db", 16)]:
        arguments = ["import", "--tracking-uri", uri, "--metric", "rmse"]
        assert f"{count} imported, 0 unchanged" in run_command(*arguments)
        assert f"0 imported, {count} unchanged" in run_command(*arguments)
        assert f"{count} updated" in run_command("sync", "--tracking-uri", uri)
    assert sorted(artifact.score for artifact in client.list_artifacts()) == sorted(
        wine_scores + housing_scores
    )


@pytest.mark.parametrize("command", ["import", "sync"])
def test_mistyped_uri_creates_no_store(run_command, files, command):
    with sqlite3.connect(files / "other.db") as database:
        database.execute("CREATE TABLE other (value)")
    content = (files / "other.db").read_bytes()
    paths = [files, files / "mlrun", f"file://{files}/mlrun"]
    for uri in [*paths, f"sqlite:///{files}/new/mlfow.db", f"sqlite:///{files}/other.db"]:
        output = run_command(command, "--tracking-uri", str(uri), status=2)
        assert f"cannot open an existing MLflow store at {uri}" in output
    assert os.listdir(files) == ["other.db"] and (files / "other.db").read_bytes() == content


def test_pairs_reach_a_new_local_ledger_and_a_tls_server(
    project, tls_daemon, certificate, monkeypatch
):
    project.log_run(LOG_SCORE_AND_PAIR)
    ledger, token = project.directory / "new.db", tls_daemon.add_token("admin")
    monkeypatch.setenv("PAIRSCORE_SERVER", f"unix:{project.directory}/absent.sock")
    with pairscore.connect(ledger) as client:
        summary = import_runs(client, project.tracking, dry_run=True, **PAIR_OPTIONS)
        assert [artifact.reason for artifact in summary.artifacts] == ["unknown_version"]
        with pytest.raises(pairscore.Error, match="does not exist"):
            sync_runs(client, project.tracking)
    assert not ledger.exists()

    for options in (
        {"ledger": ledger},
        {"server": tls_daemon.tls_url, "ca": certificate.file, "token": token},
    ):
        with pairscore.connect(**options) as client:
            assert import_runs(client, project.tracking, **PAIR_OPTIONS).problems == []
            assert client.list_artifacts()[0].evidence.retained.score == PAIRED


# Versions


@on_both_stores
def test_commit_alone_does_not_confirm_a_version(client, project, run_command):
    project.run_git("checkout", "sound")
    _, _, resumed = project.log_runs(clean=LOG_SCORE, paired=LOG_SCORE_AND_PAIR, resumed="pass")
    project.write_metric("broken")
    project.log_run(LOG_SCORE, "uncommitted")
    project.run_git("checkout", "--force", "broken")
    project.resume_run(resumed, LOG_SCORE)

    assert "--trust-commits" in run_command("import", *PAIR_ARGUMENTS)
    assert {artifact.metric_version for artifact in client.list_artifacts()} == {
        project.commits["sound"]
    }
    expected = dict.fromkeys(["clean", "uncommitted", "resumed"], "unconfirmed_version")
    assert get_reasons(client) == expected | {"paired": "unaffected_version"}

    arguments = ["import", "--trust-commits", "--filter", "attributes.run_name = 'clean'"]
    assert "(version_confirmed)" in run_command(*arguments, status=2)
    assert "1 amended" in run_command(*arguments, "--amend", "checked the reflog")
    assert get_reasons(client)["clean"] == "unaffected_version"
    assert "0 imported, 4 unchanged" in run_command("import")


@on_both_stores
@pytest.mark.parametrize("trust_commits", [False, True])
def test_git_model_versioning_confirms_or_refutes_a_commit(client, project, trust_commits):
    source = f"import mlflow.genai; mlflow.genai.enable_git_model_versioning(); {LOG_SCORE}"
    project.run_git("checkout", "sound")
    resumed = project.log_run("pass", "resumed")
    project.log_run(source, "clean")
    project.write_metric("broken")
    project.log_run(source, "dirty")
    project.run_git("checkout", "--force", "broken")
    project.resume_run(resumed, source)

    import_runs(client, project.tracking, trust_commits=trust_commits)
    expected = {
        "clean": "unaffected_version",
        "dirty": "unknown_version",
        "resumed": "unknown_version",
    }
    assert get_reasons(client) == expected


def test_dirty_tag_applies_until_the_run_ends(client, project):
    project.run_git("checkout", "sound")
    set_tag = "mlflow.set_tag('mlflow.source.git.dirty', {})".format
    *_, ended = project.log_runs(
        clean=f"{set_tag(False)}; {LOG_SCORE}",
        dirty=f"{set_tag(True)}; {LOG_SCORE}",
        ended=set_tag(False),
    )
    project.tracking.log_metric(ended, "mse", 1.0)
    import_runs(client, project.tracking)
    expected = {
        "clean": "unaffected_version",
        "dirty": "unknown_version",
        "ended": "unconfirmed_version",
    }
    assert get_reasons(client) == expected


# Keys and values


@pytest.mark.parametrize("project", ["sql"], indirect=True)
def test_keys_of_autolog_and_evaluate_are_imported_by_default(client, project):
    project.run_script("""
        import sklearn.linear_model, sklearn.metrics, sklearn.model_selection
        mlflow.sklearn.autolog(log_models=False, log_datasets=True)
        x, y = np.arange(8.0)[:, None], np.array([0.0, 2, 1, 4, 3, 7, 5, 9])
        with mlflow.start_run(run_name="fit"):
            model = sklearn.linear_model.Ridge().fit(x, y)
            x_test = x[:4]
            for _ in range(2):
                sklearn.metrics.mean_squared_error(y[:4], model.predict(x_test))
        with mlflow.start_run(run_name="evaluate"):
            data = pd.DataFrame({"y": [1.0, 2, 3], "p": p[:, 0]})
            mlflow.models.evaluate(data=data, targets="y", predictions="p", model_type="regressor")
        with mlflow.start_run(run_name="search"):
            sklearn.model_selection.GridSearchCV(
                model, {"alpha": [1]}, scoring=["neg_mean_squared_error"], refit=False, cv=2
            ).fit(x, y)
    """)
    assert import_runs(client, project.tracking).problems == []
    artifacts = {artifact.labels["key"]: artifact for artifact in client.list_artifacts()}
    functions = {"mean_squared_error": "mse", "root_mean_squared_error": "rmse"}
    functions |= {"mean_absolute_error": "mae", "r2_score": "r2"}
    assert {key: artifact.metric for key, artifact in artifacts.items()} == {
        **functions,
        **{f"training_{function}": metric for function, metric in functions.items()},
        "mean_squared_error_x_test": "mse",
        "mean_squared_error-2_x_test": "mse",
        "max_error": "max-error",
        "mean_absolute_percentage_error": "mape",
    }
    assert artifacts["mean_squared_error"].score == PAIRED
    assert import_runs(client, project.tracking, params={"n": "rows"}).artifacts == []

    key = "mean_test_neg_mean_squared_error"
    (search,) = project.search_runs(f"metrics.{key} < 0")
    (imported,) = import_runs(client, project.tracking, metrics={key: "-mse"}).artifacts
    assert client.get(imported).score == -search.data.metrics[key]


def test_key_that_does_not_show_its_parameter_needs_a_mapping(client, project):
    project.log_run("mlflow.log_metrics(dict(mean_pinball_loss_x_test=1, huber=2, q90=3, all=4))")
    assert import_runs(client, project.tracking).other_keys == {"huber", "q90", "all"}
    for _ in range(2):
        metrics = {"q90": "weighted-pinball@0.90"}
        assert import_runs(client, project.tracking, metrics=metrics).problems == []
    metrics = [artifact.metric for artifact in client.list_artifacts()]
    assert metrics == ["other:mean_pinball_loss", "weighted-pinball@0.9"]
    with pytest.raises(ValueError, match="unknown metric 'huber'"):
        import_runs(client, project.tracking, metrics={"huber": "huber"})


def test_default_key_keeps_the_other_metric_of_an_imported_value(client, project):
    run_id = project.log_run("mlflow.log_metrics(dict(max_error=2, bias=1))")
    metrics = {"max_error": "other:max_error", "bias": "-other:intercept"}
    import_runs(client, project.tracking, metrics=metrics)
    for amend in (None, "repeated"):
        summary = import_runs(client, project.tracking, amend=amend)
        assert (summary.unchanged, summary.problems) == (2, [])
    import_runs(client, project.tracking, metrics={"max_error": "max_error"}, amend="contract")
    assert client.get(f"mlflow:{run_id}:max_error:0").metric == "max-error"


def test_sync_ranks_each_metric_by_its_direction(client, project):
    project.run_git("checkout", "sound")
    run_id = project.log_run("mlflow.log_metrics(dict(bias=-2, d2=0.5))")
    metrics = {"bias": "bias", "d2": "d2-pinball@0.9"}
    artifacts = import_runs(client, project.tracking, metrics=metrics, trust_commits=True).artifacts
    for expected in ([2, 0.5], [math.inf, -math.inf]):
        sync_runs(client, project.tracking)
        logged = project.tracking.get_run(run_id).data.metrics
        assert [logged[f"pairscore.{key}"] for key in metrics] == expected
        client.retract_many(artifacts, reason="leaked test set")


def test_value_with_the_wrong_sign_is_imported_again_only_after_its_retraction(
    client, project, run_command
):
    run_id = project.log_run("mlflow.log_metric('neg_mse', -2.0)")
    run_command("import", "--metric", "neg_mse=mse")
    assert "retract" in run_command("import", "--metric", "neg_mse=-mse", status=2)
    client.retract(f"mlflow:{run_id}:neg_mse:0", reason="wrong sign")
    for expected in ("1 imported", "1 unchanged"):
        assert expected in run_command("import", "--metric", "neg_mse=-mse")
    assert client.get(f"mlflow:{run_id}:neg_mse:0.2").score == 2.0


@on_both_stores
def test_final_score_without_a_step_is_the_last_value(client, project):
    run_id = project.log_run(LOG_EPOCHS_AND_FINAL_SCORE + "mlflow.log_metric('accuracy', 0.9)")
    assert import_runs(client, project.tracking, **PAIR_OPTIONS).other_keys == {"accuracy"}
    (final,) = client.list_artifacts()
    assert (final.id, final.score) == (f"mlflow:{run_id}:mse:0.2", ALL_PAIRS)
    labels = {"experiment": "prices", "run": run_id, "step": "0", "run_status": "FINISHED"}
    labels |= {"run_name": "run", "user": project.tracking.get_run(run_id).info.user_id}
    assert final.labels.items() >= labels.items()

    summary = import_runs(client, project.tracking, all_steps=True, **PAIR_OPTIONS)
    assert (summary.imported, summary.unchanged, summary.pairs) == (3, 1, 1)
    client.recompute(adapt="column")
    assert [sync_runs(client, project.tracking).updated for _ in range(2)] == [1, 0]
    data = project.tracking.get_run(run_id).data
    assert (data.tags["pairscore.mse.id"], data.metrics["pairscore.mse"]) == (final.id, PAIRED)


@on_both_stores
def test_late_value_and_amendments_change_no_id(client, project):
    run_id = project.log_run(
        "for value in (3, 2): mlflow.log_metric('mse', value); time.sleep(0.002)"
    )
    import_runs(client, project.tracking, all_steps=True)
    client.amend(f"mlflow:{run_id}:mse:0", reason="clock skew", recorded_at="2020-01-01")
    project.tracking.log_metric(run_id, "mse", 4, timestamp=1000)
    project.tracking.update_run(run_id, status="FAILED", name="renamed")

    summary = import_runs(client, project.tracking, all_steps=True)
    assert (summary.imported, summary.unchanged, summary.problems) == (1, 2, [])
    scores = {
        artifact.id.rpartition(":")[2]: artifact.score for artifact in client.list_artifacts()
    }
    assert scores == {"0": 3, "0.2": 2, "0.3": 4}


@on_both_stores
def test_non_finite_values_are_preserved(client, project):
    run_id = project.log_run("""
        for step, value in enumerate([np.inf, -np.inf, np.nan]):
            mlflow.log_metric('mse', value, step=step)
            log_pair(f'{step}.npz')
    """)
    locations = {"target_artifact": "{step}.npz:y", "prediction_artifact": "{step}.npz:p"}
    for expected_count in (3, 0):
        summary = import_runs(client, project.tracking, all_steps=True, **locations)
        assert (summary.imported, summary.problems) == (expected_count, [])
    scores = [client.get(f"mlflow:{run_id}:mse:{step}").score for step in range(3)]
    assert repr(scores) == "[inf, -inf, nan]"


def import_as_release_0_1_0(client, tracking, run, all_steps):
    """Orders the values by step and timestamp, and gives the pair to the last in that order."""
    run_id, step_counts, rows = run.info.run_id, collections.Counter(), []
    for value in sorted(
        tracking.get_metric_history(run_id, "mse"), key=lambda m: (m.step, m.timestamp, m.value)
    ):
        step_counts[value.step] += 1
        name = (
            f"{value.step}.{step_counts[value.step]}" if step_counts[value.step] > 1 else value.step
        )
        labels = {"source": "mlflow", "experiment": "prices", "run": run_id, "key": "mse"}
        rows.append(
            {
                "id": f"mlflow:{run_id}:mse:{name}",
                "score": value.value,
                "metric_version": run.data.tags["mlflow.source.git.commit"],
                "recorded_at": value.timestamp / 1000,
                "labels": labels | {"step": value.step},
                "target_shape": run.data.params.get("shape"),
            }
        )
    rows[-1] |= {"target": TARGET, "prediction": COLUMN, "trusted": True}
    client.import_artifacts(rows if all_steps else rows[-1:])


@on_both_stores
@pytest.mark.parametrize(("all_steps", "expected_counts"), [(True, (0, 5)), (False, (1, 1))])
def test_values_from_release_0_1_0_keep_their_ids_and_facts(
    client, project, all_steps, expected_counts
):
    project.run_git("checkout", "sound")
    project.log_runs(
        single=f"{LOG_SCORE_AND_PAIR}; mlflow.log_param('shape', None)",
        epochs=LOG_EPOCHS_AND_FINAL_SCORE,
    )
    for run in project.search_runs():
        import_as_release_0_1_0(client, project.tracking, run, all_steps)
    released_artifacts = client.list_artifacts()

    options = {"all_steps": all_steps, "params": {"target_shape": "shape"}, **PAIR_OPTIONS}
    summary = import_runs(client, project.tracking, **options)
    assert ((summary.imported, summary.unchanged), summary.problems) == (expected_counts, [])
    assert client.list_artifacts()[: len(released_artifacts)] == released_artifacts


# Evidence


def test_evidence_is_taken_for_each_key(client, project, run_command):
    run_id = project.log_run("""
        for key, rows in {"val_mse": slice(3), "test_mse": slice(1, 3)}.items():
            mlflow.log_metric(key, compute_mse(y[rows], p[rows]))
            mlflow.log_params({f"{key}_rows": len(y[rows]), f"{key}_shape": None})
            log_pair(f"{key}.npz", y[rows], p[rows])
        log_pair()
    """)
    arguments = ["import", "--metric=val_mse=mse", "--metric=test_mse=mse"]
    pair_arguments = [argument.replace("pair", "{key}") for argument in PAIR_ARGUMENTS]
    for shared_arguments in (PAIR_ARGUMENTS, [*pair_arguments, "--n-param=val_mse_rows"]):
        assert "put {key} in" in run_command(*arguments, *shared_arguments, status=2)
    assert client.list_artifacts() == []

    param_arguments = ["--n-param={key}_rows", "--target-shape-param={key}_shape"]
    assert "note" not in run_command(*arguments, *pair_arguments, *param_arguments)
    for key, expected in {"val_mse": (3, None, PAIRED), "test_mse": (2, None, 2.0)}.items():
        evidence = client.get(f"mlflow:{run_id}:{key}:0").evidence
        assert (evidence.n, evidence.target_shape, evidence.retained.score) == expected


def test_missing_files_are_explained(client, project, run_command):
    project.log_runs(complete=LOG_SCORE_AND_PAIR, incomplete=LOG_SCORE)
    arguments = ["import", "--filter", "attributes.run_name = 'complete'", *PAIR_ARGUMENTS]
    output = run_command(*arguments, "--target-artifact=pairs.npz:y", status=2)
    assert "no file 'pairs.npz'; its files include ['pair.npz']" in output

    moved_directory = (project.directory / "runs").rename(project.directory / "moved")
    output = run_command("import", *PAIR_ARGUMENTS, status=2)
    assert f"no files at {project.directory.as_uri()}/runs/" in output and "moved" in output
    assert client.list_artifacts() == []

    (project.directory / "runs").symlink_to(moved_directory)
    assert "note: 1 without a pair" in run_command("import", *PAIR_ARGUMENTS)
    assert get_reasons(client) == {"complete": "retained_pair", "incomplete": "no_evidence"}


def test_pair_is_read_from_every_file_format(client, project, files):
    (files / "a:b").mkdir()
    (files / "parts").mkdir()
    np.save(files / "y.npy", TARGET)
    np.save(files / "a:b" / "y.npy", COLUMN)  # The same base name as the target.
    np.save(files / "a:b" / "p0.npy", COLUMN)
    torch.save({"y": torch.tensor(TARGET), "p": torch.tensor(COLUMN).bfloat16()}, files / "pair.pt")
    torch.save(torch.tensor(TARGET).int(), files / "y.pth")
    frame = pd.DataFrame({"y": TARGET, "p": COLUMN[:, 0]})
    frame.to_csv(files / "pair.csv")
    frame.to_json(files / "pair.jsonl.gz", orient="records", lines=True)
    frame.to_parquet(files / "pair.parquet")
    frame[:2].to_parquet(files / "parts" / "part.2.parquet", index=False)
    frame[2:].to_parquet(files / "parts" / "part.10.parquet", index=False)
    (files / "excel.csv").write_bytes(
        "\ufeffJune\r\n\r\nY;P\r\n1;2\r\n\r\n2;2\r\n3;1\r\n;".encode()
    )
    np.savetxt(files / "y.csv", TARGET)
    pd.DataFrame(COLUMN).to_csv(files / "p.csv", index=False)
    locations = [("y.npy", "a:b/p{step}.npy"), ("y.npy", "a:b/y.npy")]
    locations += [("y.csv", "p.csv:0"), ("y.pth", "pair.csv:P")]
    names = [
        "pair.npz",
        "pair.pt",
        "pair.csv",
        "excel.csv",
        "pair.jsonl.gz",
        "pair.parquet",
        "parts",
    ]
    locations += [(f"{name}:y", f"{name}:p") for name in names]
    project.log_run(f"""
        mlflow.log_metrics({{str(index): compute_mse(y, p) for index in range({len(locations)})}})
        log_pair()
        mlflow.log_artifacts('files')
    """)

    for index, (target, prediction) in enumerate(locations):
        options = {"target_artifact": target, "prediction_artifact": prediction, "trust": True}
        summary = import_runs(client, project.tracking, metrics={str(index): "mse"}, **options)
        assert summary.problems == []
        (row,) = client.recompute(adapt=["column", "widen"]).recomputed
        assert (row.score, row.explains) == (PAIRED, "all_pairs")


class UnpickleDetector:
    """Creates the directory `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickles_are_never_loaded(client, project, files, tmp_path):
    detector = UnpickleDetector(tmp_path / "unpickled")
    np.save(files / "pickle.npy", np.array([detector]))
    torch.save(detector, files / "pickle.pt")
    project.log_run(f"{LOG_SCORE_AND_PAIR}; mlflow.log_artifacts('files')")

    for name, expected_pattern in [("pickle.npy", "pickle"), ("pickle.pt", "[Ww]eights.only")]:
        options = PAIR_OPTIONS | {"prediction_artifact": name}
        (problem,) = import_runs(client, project.tracking, **options).problems
        assert re.search(expected_pattern, problem.rpartition(name)[2])
    assert not detector.path.exists() and client.list_artifacts() == []


def test_unreadable_values_are_reported_and_the_others_share_processes(
    client, project, monkeypatch
):
    tables = {f"good{index}": "y,p\n1,2\n2,2\n3,1\n" for index in range(8)}
    tables |= {"gap": "y,p\n1,2\n2,\n3,1\n", "column": "y,\x1b[2J\n1,2\n"}
    sources = {name: f"{LOG_SCORE}; log_text('t.csv', {text!r})" for name, text in tables.items()}
    sources["shape"] = f"{sources['good0']}; mlflow.log_param('shape', 'wide')"
    sources["unpaired"] = f"{LOG_SCORE}; mlflow.log_param('shape', 'wide')"
    run_ids = dict(zip(sources, project.log_runs(**sources), strict=True))
    commands, run_process = [], subprocess.run

    def record_command(command, **options):
        commands.append(command)
        return run_process(command, **options)

    monkeypatch.setattr(subprocess, "run", record_command)
    options = {"target_artifact": "t.csv:y", "prediction_artifact": "t.csv:p"}
    import_runs(
        client, project.tracking, filter="attributes.run_name LIKE 'good%'", dry_run=True, **options
    )
    assert len(commands) == 1

    summary = import_runs(client, project.tracking, params={"target_shape": "shape"}, **options)
    problems = {problem.split(":")[1]: problem for problem in summary.problems}
    assert (summary.imported, len(client.list_artifacts()), len(problems)) == (8, 8, 4)
    for name, expected in {
        "gap": "line 3",
        "column": "[2J",
        "shape": "shape",
        "unpaired": "shape",
    }.items():
        assert expected in problems[run_ids[name]] and problems[run_ids[name]].isprintable()


@pytest.mark.parametrize("index_name", [None, "ID"])
def test_files_with_rows_in_different_orders_are_refused(
    client, project, run_command, files, index_name
):
    frame = pd.DataFrame({"y": TARGET, "p": COLUMN[:, 0]}, pd.Index([7, 8, 9], name=index_name))
    frame[["y"]].to_csv(files / "y.csv")
    frame[["p"]][::-1].to_csv(files / "p.csv")
    project.log_run(f"{LOG_SCORE}; mlflow.log_artifacts('files')")
    arguments = ["import", "--target-artifact=y.csv:y", "--prediction-artifact=p.csv:p", "--trust"]
    assert "--by-position" in run_command(*arguments, status=2)
    assert client.list_artifacts() == []

    run_command(*arguments, "--key=#0")
    assert [row.score for row in client.recompute(adapt="align").recomputed] == [PAIRED]
    run_command(*arguments, "--by-position", "--amend=the index is unrelated")
    assert client.list_artifacts()[0].evidence.retained.score == 1 / 3


def test_table_options_apply_to_the_files(client, project, run_command):
    source = r"log_text('y.csv', '2026\n1\n2\n3\n'); log_text('p.csv', '2\n2\n1\n9\n')"
    project.log_run(f"{LOG_SCORE}; {source}")
    arguments = ["import", "--target-artifact=y.csv", "--prediction-artifact=p.csv"]
    run_command(*arguments, "--skip-footer=1", "--header-row=y.csv=1", "--skip-footer=y.csv=0")
    assert client.list_artifacts()[0].evidence.retained.score == PAIRED


def test_amend_adds_evidence_to_an_existing_import(client, project, run_command):
    project.log_run(f"""
        mlflow.log_metric('mse', 9, timestamp=1)
        {LOG_SCORE_AND_PAIR}
        mlflow.log_param('shape', p.shape)
    """)
    basic_arguments = ["import", "--all-steps"]
    assert "dry run" in run_command(*basic_arguments, "--dry-run") and client.list_artifacts() == []
    assert "2  quarantined" in run_command(*basic_arguments)

    evidence_arguments = [*basic_arguments, "--prediction-shape-param", "shape", *PAIR_ARGUMENTS]
    assert "--amend" in run_command(*evidence_arguments, status=2)
    for options in (["--dry-run"], []):
        assert "2 amended" in run_command(*evidence_arguments, "--amend=-found the files", *options)
    assert [artifact.status for artifact in client.list_artifacts()] == ["hold", "recomputable"]
    assert "2 unchanged" in run_command(*evidence_arguments)
    assert "['mse']" in run_command(*basic_arguments, "--metric", "loss=mse", status=2)
    assert "no run has the param 'rows'" in run_command(*basic_arguments, "--n-param", "rows")
    assert "prices" in run_command(*basic_arguments, "--experiment", "prizes", status=2)


def test_amending_the_pair_resets_trust_and_preserves_other_facts(client, project):
    run_id = project.log_run(
        f"{LOG_SCORE_AND_PAIR}; mlflow.set_tag('mlflow.source.git.dirty', True)"
    )
    artifact_id = f"mlflow:{run_id}:mse:0"
    import_runs(client, project.tracking, **PAIR_OPTIONS)
    client.amend(
        artifact_id, reason="only the docs had changed", metric_version=project.commits["broken"]
    )

    other_pair = {"target_artifact": "pair.npz:y", "prediction_artifact": "pair.npz:y"}
    (problem,) = import_runs(client, project.tracking, **other_pair).problems
    assert "different facts (prediction)" in problem
    import_runs(client, project.tracking, amend="other files", **other_pair)
    assert client.get(artifact_id).reason == "untrusted_pair"

    for expected_counts in [(1, 0), (0, 1)]:
        summary = import_runs(client, project.tracking, amend="the original files", **PAIR_OPTIONS)
        assert (summary.amended, summary.unchanged) == expected_counts
    assert [row.score for row in client.recompute(adapt="column").recomputed] == [PAIRED]


# sync


@on_both_stores
def test_sync_mirrors_the_ledger_and_preserves_the_original_metric(client, project):
    tracking = project.tracking
    run_id, deleted = project.log_runs(run=LOG_SCORE_AND_PAIR, deleted=LOG_SCORE)
    original = tracking.get_metric_history(run_id, "mse")
    import_runs(client, tracking, **PAIR_OPTIONS)
    tracking.delete_run(deleted)

    def sync_twice():
        first, second = sync_runs(client, tracking), sync_runs(client, tracking)
        assert (first.updated, first.absent, second.updated) == (1, 1, 0)
        data = tracking.get_run(run_id).data
        tags = [data.tags.get(f"pairscore.mse.{name}") for name in ("status", "replacement_score")]
        return *tags, data.metrics.get("pairscore.mse")

    assert sync_twice() == ("recomputable", None, None)
    (row,) = client.recompute(adapt="column").recomputed
    assert sync_twice() == ("superseded", repr(PAIRED), PAIRED)
    client.retract(row.replacement, reason="wrong checkpoint")
    assert sync_twice()[1] is None
    tracking.log_metric(run_id, "pairscore.mse", math.nan)  # As release 0.1.0 withdrew a score.
    assert sync_twice()[2] >= sys.float_info.max
    assert tracking.get_metric_history(run_id, "mse") == original


@on_both_stores
def test_one_metric_ranks_the_valid_scores_and_no_others(client, project):
    project.log_runs(repaired=LOG_SCORE_AND_PAIR, quarantined=LOG_SCORE)
    project.run_git("checkout", "sound")
    scores = {
        "best": (1, -1),
        "retracted": (0.5, -0.5),
        "outdated": (0.25, -0.25),
        "worst": (2, -2),
    }
    sources = {
        name: "mlflow.log_metrics(dict(mse={}, r2={}), step=5)".format(*pair)
        for name, pair in scores.items()
    }
    _, retracted, outdated, _ = project.log_runs(**sources)
    import_runs(client, project.tracking, trust_commits=True, **PAIR_OPTIONS)
    client.recompute(adapt="column")
    sync_runs(client, project.tracking)

    for key in ("mse", "r2"):
        client.retract(f"mlflow:{retracted}:{key}:5", reason="leaked test set")
    project.resume_run(outdated, "mlflow.log_metrics(dict(mse=0.1, r2=0.9))")
    sync_runs(client, project.tracking)
    mse, r2 = "metrics.`pairscore.mse`", "metrics.`pairscore.r2`"
    assert list_run_names(project, order_by=[mse])[:3] == ["best", "repaired", "worst"]
    assert list_run_names(project, f"{mse} < 10", [mse]) == ["best", "repaired", "worst"]
    assert list_run_names(project, f"{r2} > -10", [f"{r2} DESC"]) == ["best", "worst"]
    tags = project.tracking.get_run(outdated).data.tags
    assert tags["pairscore.mse.status"] == "not_imported" and "pairscore.mse.id" not in tags


@on_both_stores
def test_sync_updates_logged_models_but_not_the_active_model(client, project, monkeypatch):
    project.log_run("""
        for name, prediction in {"first": p, "second": p + 1, "unrelated": None}.items():
            model_id = mlflow.create_external_model(name=name).model_id
            if prediction is not None:
                mlflow.log_metric('mse', compute_mse(y, prediction), model_id=model_id)
                log_pair(p=prediction)
    """)
    tracking = project.tracking

    def get_models():
        return {model.name: model for model in tracking.search_logged_models([project.experiment])}

    def list_model_names(filter):
        return [model.name for model in tracking.search_logged_models([project.experiment], filter)]

    import_runs(client, tracking, all_steps=True, **PAIR_OPTIONS)
    (row,) = client.recompute(adapt="column").recomputed
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.uri)
    with mlflow.set_active_model(model_id=get_models()["unrelated"].model_id):
        assert [sync_runs(client, tracking).updated_models for _ in range(2)] == [2, 0]
    statuses = {
        name: model.tags.get("pairscore.mse.status") for name, model in get_models().items()
    }
    assert statuses == {"first": "quarantined", "second": "superseded", "unrelated": None}
    assert list_model_names("tags.`pairscore.mse.replacement_score` = '2.0'") == ["second"]
    assert not get_models()["unrelated"].metrics

    client.retract(row.replacement, reason="wrong checkpoint")
    sync_runs(client, tracking)
    assert "pairscore.mse.replacement_score" not in get_models()["second"].tags


@on_both_stores
def test_sync_handles_long_keys_and_amended_labels(client, project):
    keys = ["k" * 222, "k" * 223, "k" * 249 + "a", "k" * 249 + "b", "val/loss:1"]
    project.run_git("checkout", "sound")
    run_id = project.log_run(f"mlflow.log_metrics(dict(zip({keys}, range(5))))")
    import_runs(client, project.tracking, metrics=dict.fromkeys(keys, "mse"), trust_commits=True)
    client.amend(f"mlflow:{run_id}:val/loss:1:0", reason="x", labels={"step": "final", "run": "7"})
    client.import_artifacts(
        [{"id": "mlflow:a b:mse:0", "score": 1, "labels": {"source": "mlflow"}}]
    )

    summary = sync_runs(client, project.tracking)
    assert (summary.updated, summary.absent, summary.problems) == (1, 1, [])
    metrics = project.tracking.get_run(run_id).data.metrics
    assert sorted(metrics[name] for name in metrics if name.startswith("pairscore.")) == [
        0,
        1,
        2,
        3,
        4,
    ]
    assert (metrics[f"pairscore.{keys[0]}"], metrics["pairscore.val/loss:1"]) == (0, 4)


def test_sync_reports_a_rejected_write_and_continues(client, project, run_command):
    blocked, other = project.log_runs(blocked=LOG_SCORE, other=LOG_SCORE)
    project.tracking.set_tag(blocked, "pairscore.mse.status/note", "a directory in a file store")
    run_command("import")
    assert f"run {blocked}, key 'mse'" in run_command("sync", status=2)
    assert project.tracking.get_run(other).data.tags["pairscore.mse.status"] == "quarantined"


def test_successor_of_another_metric_is_not_ranked(daemon, project, client, run_command):
    project.log_run(LOG_SCORE)
    run_command("import")
    (original,) = client.list_artifacts()
    client.score([1.0, 2.0], [2.0, 1.0], metric="r2", id="r2")
    daemon.stop()
    link_successor(daemon.ledger, original.id, "r2")
    daemon.start()
    run_command("sync")
    (run,) = project.search_runs()
    assert run.data.tags["pairscore.mse.status"] == "superseded"
    assert "pairscore.mse" not in run.data.metrics
