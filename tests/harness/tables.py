"""Tests as tables of named rows."""

import pytest


def parametrize_rows(columns, rows):
    """Runs the test once for each row. `rows` maps a row's name to its values."""
    return pytest.mark.parametrize(columns, list(rows.values()), ids=list(rows))


def assert_has(actual, /, **expected):
    assert {key: actual.get(key, "absent") for key in expected} == expected
