"""`import --set` and `--skip-empty` read other tools' exports without conversion."""

import pandas as pd
from harness.tables import assert_has, parametrize_rows

LIGHTNING = "epoch,step,train_loss,val_mse\n0,49,2.5,\n0,49,,1.5\n1,99,1.25,\n1,99,,0.75\n"
WANDB = (
    '"Name","State","ID","Created","metric","target","n","val_mse"\n'
    '"calm-sun-1","finished","k3x9","2026-03-01T09:30:00.000Z","auc","price","4","0.5"\n'
    '"warm-sky-2","crashed","p7q2","2026-03-02T09:30:00.000Z","auc","price","4",""\n'
)
LIGHTNING_OPTIONS = ["--set", "id=run7:{step}", "--set", "score={val_mse}"]


def import_text(cli, text, *options, **keywords):
    (cli.directory / "export").write_text(text)
    return cli("import", "export", *options, **keywords)


def get_scores(rpc):
    return {artifact["id"]: artifact["score"] for artifact in rpc.list_artifacts()}


@parametrize_rows(
    "text",
    {
        "as written": LIGHTNING,
        "decimal commas": LIGHTNING.replace(",", ";").replace(".", ","),
        "below a title": "Run 7\n\n" + LIGHTNING,
        "JSON Lines": '{"step": 49, "loss": 2}\n{"step": 49, "val_mse": 1.5}\n'
        '{"step": 99, "val_mse": null}\n{"step": 99, "val_mse": 0.75}\n',
    },
)
def test_lightning_metrics_file(cli, rpc, text):
    result = import_text(cli, text, *LIGHTNING_OPTIONS, "--skip-empty")
    assert get_scores(rpc) == {"run7:49": 1.5, "run7:99": 0.75}
    assert "Skipped 2 rows" in result.stdout


def test_wandb_export(cli, rpc):
    options = ["--set", "score={val_mse}", "--set", "recorded_at={Created}"]
    options += ["--set", "metric=", "--set", "target=", "--set", "n="]
    import_text(cli, WANDB, *options, "--set", "label.run={{{Name}}}", "--skip-empty")
    (artifact,) = rpc.list_artifacts()
    assert_has(artifact, id="k3x9", score=0.5, metric="mse", labels={"run": "{calm-sun-1}"})
    assert (artifact["recorded_at"], artifact["evidence"]["n"]) == (
        "2026-03-01T09:30:00.000000Z",
        None,
    )


def test_mlflow_search_runs_frame_keeps_its_evidence_columns(cli, rpc):
    runs = {
        "run_id": ["a1", "b2"],
        "metrics.val_mse": [0.1 + 0.2, None],
        "tags.mlflow.source.git.commit": ["v1", "v1"],
        "target_shape": ["(3,)", "(3,)"],
    }
    options = ["--set", "id={run_id}", "--set", "score={metrics.val_mse}", "--skip-empty"]
    options += ["--set", "metric_version={tags.mlflow.source.git.commit}"]
    import_text(cli, pd.DataFrame(runs).to_csv(), *options)
    (artifact,) = rpc.list_artifacts()
    assert_has(artifact, id="a1", score=0.1 + 0.2, metric_version="v1", labels={})
    assert artifact["evidence"]["target_shape"] == [3]


@parametrize_rows(
    "options, expected_reason",
    {
        "from a column": (["metric_version={commit}"], "unconfirmed_version"),
        "confirmed": (["metric_version={commit}", "version_confirmed=true"], "unaffected_version"),
        "a literal": (["metric_version=v1"], "unaffected_version"),
    },
)
def test_exported_commit_does_not_exclude_uncommitted_changes(cli, rpc, options, expected_reason):
    cli("version", "add", "v1", "--unaffected")
    options = [f"--set={option}" for option in options]
    import_text(cli, "step,val_mse,commit\n1,12.5,v1\n", *LIGHTNING_OPTIONS, *options)
    assert_has(rpc.list_artifacts()[0], reason=expected_reason)


@parametrize_rows(
    "column, is_mse",
    {
        "a suffix": ("metrics.val_mse", True),
        "an infix in upper case": ("val/MSE_epoch", True),
        "a function name": ("training_mean_squared_error", True),
        "its root": ("root_mean_squared_error", False),
        "RMSE": ("val_rmse", False),
        "R2": ("val_r2", False),
        "a loss": ("val_loss", False),
    },
)
def test_score_column_needs_a_metric_unless_its_name_denotes_mse(cli, rpc, column, is_mse):
    text, options = f"id,{column}\na,0.5\n", ["--set", f"score={{{column}}}"]
    result = import_text(cli, text, *options, "--dry-run", status=0 if is_mse else 2)
    assert ("--set metric=METRIC" in result.stderr) != is_mse
    import_text(cli, text, *options, "--set", "metric=r2")
    assert_has(rpc.list_artifacts()[0], metric="r2", score=0.5)


def test_set_overrides_one_field_of_a_manifest(cli, rpc):
    import_text(cli, "id,score,metric_version,owner\na,1,v1,ann\n", "--set", "metric_version=v2")
    assert_has(rpc.list_artifacts()[0], metric_version="v2", labels={"owner": "ann"})


@parametrize_rows(
    "text, options, expected_fragments",
    {
        "no id or score": (LIGHTNING, [], ['"id"', "train_loss", "--set"]),
        "no score": (WANDB, [], ['"score"', "val_mse", "--set"]),
        "an ambiguous column": (WANDB, ["--set", "score={val_mse}"], ["metric={metric}"]),
        "an empty score": (LIGHTNING, LIGHTNING_OPTIONS, ["line 2", "--skip-empty"]),
        "an unknown column": (LIGHTNING, ["--set", "id={step}", "--set", "score={mse}"], ["{mse}"]),
        "an unknown member": (
            '{"id": "a", "score": 1}\n',
            ["--set", "target_shape={shape}"],
            ["{shape}"],
        ),
        "an unknown field": (LIGHTNING, ["--set", "scroe={val_mse}"], ["scroe"]),
        "an unmatched brace": (LIGHTNING, ["--set", "id={step"], ["brace"]),
        "no template": (LIGHTNING, ["--set", "id"], ["FIELD=TEMPLATE"]),
        "ids that repeat": (
            LIGHTNING,
            ["--set", "id=run7", "--set", "score={val_mse}", "--skip-empty"],
            ["run7"],
        ),
        "a column twice": (
            "step,val_mse,val_mse\n1,2,3\n",
            LIGHTNING_OPTIONS,
            ["val_mse"],
        ),
    },
)
def test_invalid_import_is_explained_and_writes_nothing(
    cli, rpc, text, options, expected_fragments
):
    message = import_text(cli, text, *options, status=2).stderr
    assert [fragment for fragment in expected_fragments if fragment not in message] == []
    assert get_scores(rpc) == {}
