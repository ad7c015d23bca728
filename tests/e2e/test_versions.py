"""Versions that are git commits: ranges and abbreviations."""

import subprocess

import pytest
from harness.samples import assert_verifies, get_classification, make_import
from harness.tables import parametrize_rows

COMMIT = "0123abc" + "d" * 33
SIMILAR_COMMIT = "0123abc" + "e" * 33
VALID = ("valid", "unaffected_version")
AFFECTED = ("quarantined", "no_evidence")
UNKNOWN = ("hold", "unknown_version")


@parametrize_rows(
    "registrations, version, expected",
    {
        "abbreviation of a commit": ({COMMIT: False}, COMMIT[:7], VALID),
        "long abbreviation": ({COMMIT: True}, COMMIT[:12], AFFECTED),
        "commit of an abbreviation": ({COMMIT[:7]: False}, COMMIT, VALID),
        "commit of a long abbreviation": ({COMMIT[:12]: False}, COMMIT, VALID),
        "SHA-256 commit": ({"ab" * 32: False}, "abababa", VALID),
        "six digits": ({COMMIT: False}, COMMIT[:6], UNKNOWN),
        "six registered digits": ({COMMIT[:6]: False}, COMMIT, UNKNOWN),
        "two commits": ({COMMIT: False, SIMILAR_COMMIT: False}, COMMIT[:7], UNKNOWN),
        "one of two commits": ({COMMIT: False, SIMILAR_COMMIT: True}, COMMIT[:8], VALID),
        "another commit": ({SIMILAR_COMMIT: False}, COMMIT, UNKNOWN),
        "dates": ({"202603011200": False}, "20260301", UNKNOWN),
        "a suffix": ({COMMIT[:7]: False}, COMMIT[:7] + "-dirty", UNKNOWN),
        "registrations agree": ({COMMIT[:7]: False, COMMIT: False}, COMMIT[:7], VALID),
        "registrations disagree": ({COMMIT[:7]: False, COMMIT: True}, COMMIT[:7], UNKNOWN),
        "abbreviation disagrees": ({COMMIT: False, COMMIT[:9]: True}, COMMIT, UNKNOWN),
    },
)
def test_version_matches_its_commit(rpc, registrations, version, expected):
    rpc.call("artifact.import", artifacts=[make_import("before", version=version)])
    for name, is_affected in registrations.items():
        rpc.call("version.add", names=name, affected=is_affected)
    rpc.call("artifact.import", artifacts=[make_import("after", version=version)])
    assert get_classification(rpc, "before") == get_classification(rpc, "after") == expected
    assert_verifies(rpc)


def test_registration_counts_only_its_own_scores_and_appears_in_their_history(rpc):
    imports = [make_import("a", version=COMMIT), make_import("b", version=SIMILAR_COMMIT)]
    rpc.call("artifact.import", artifacts=imports)
    result = rpc.call("version.add", names=COMMIT[:8], affected=False)
    assert result["counts"] == [{"status": "valid", "reason": "unaffected_version", "count": 1}]
    assert rpc.call("artifact.get", id="a")["history"][-1]["version"]["name"] == COMMIT[:8]


@pytest.fixture
def commits(tmp_path):
    """root - bug - fix - merge, where the merged branch `side` starts at `bug`."""
    hashes = {}

    def run_git(*arguments):
        command = ["git", "-C", tmp_path / "repo", "-c", "user.name=t", "-c", "user.email=t@t"]
        return subprocess.check_output([*command, *arguments], text=True).strip()

    (tmp_path / "repo").mkdir()
    run_git("init", "-q")
    tree = run_git("write-tree")
    history = {"root": [], "bug": ["root"], "side": ["bug"], "fix": ["bug"]}
    for name, parents in (history | {"merge": ["fix", "side"]}).items():
        hashes[name] = run_git("commit-tree", tree, "-m", name, *(f"-p{p}" for p in parents))
        run_git("tag", name, hashes[name])
    return hashes


@parametrize_rows(
    "arguments, expected",
    {
        "range": (["root..fix", "--affected"], {"bug", "fix"}),
        "one commit": (["fix", "--unaffected"], {"fix"}),
        "ancestors": (["bug", "--ancestors", "--unaffected"], {"root", "bug"}),
        "affected merge": (["fix..merge", "--affected"], {"side", "merge"}),
        "branch without the fix": (["fix", "fix..merge", "--unaffected"], {"fix", "merge"}),
    },
)
def test_git_registers_the_selected_commits(cli, rpc, commits, arguments, expected):
    cli("version", "add", "--repo", "repo", "--git", *arguments)
    names = {version["name"] for version in rpc.call("version.list")["versions"]}
    assert names == {commits[name] for name in expected}


@parametrize_rows(
    "arguments, expected_message",
    {
        "range without --git": (["root..fix"], "--git"),
        "reversed range": (["--git", "fix..root", "--repo", "repo"], "no commits"),
        "unknown commit": (["--git", "root..nothing", "--repo", "repo"], "root..nothing"),
        "not a repository": (["--git", "root..fix", "--repo", "missing"], "--repo"),
        "an option of git": (["--repo", "repo", "--git", "--", "--all"], "--all"),
        "--repo without --git": (["fix", "--repo", "repo"], "--git"),
    },
)
def test_invalid_range_registers_nothing(cli, rpc, commits, arguments, expected_message):
    assert expected_message in cli("version", "add", "--affected", *arguments, status=2).stderr
    assert rpc.call("version.list")["versions"] == []
