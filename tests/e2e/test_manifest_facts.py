"""The manifest fields `version_confirmed` and `batch_size`."""


def test_fields_are_facts_and_similar_names_are_labels(cli, tmp_path):
    header = "id,score,metric_version,version_confirmed,batch_size,patch_size"
    (tmp_path / "scores.csv").write_text(f"{header}\na,0.5,v1,false,32,16\n")
    cli("version", "add", "v1", "--unaffected")
    cli("import", "scores.csv")

    artifact = cli.run_json("show", "a")
    assert (artifact["reason"], artifact["evidence"]["batch_size"]) == ("unconfirmed_version", 32)
    assert artifact["labels"] == {"patch_size": "16"}
    amended = cli.run_json("amend", "a", "--reason", "clean tree", "version_confirmed=true")
    assert amended["status"] == "valid"
