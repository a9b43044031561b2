"""A checks file is read as it was meant, or refused with its line."""

import pytest

from restow import RestowError
from restow.drills.checks import placed, read_checks

GOOD = """checks:
- name: the orders are there
  namespace: shop
  target: statefulsets/db
  command: [psql, -tAc, "select count(*) > 1000 from orders"]
  expect: "^t$"
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "checks.yaml").write_bytes(text.encode(encoding))
        return read_checks(tmp_path / "checks.yaml")

    return from_text


def test_a_file_from_windows_and_one_with_a_block_scalar_are_the_same_as_a_clean_one(read):
    [check] = read(GOOD)
    assert (check.command[2], check.expect) == ("select count(*) > 1000 from orders", "^t$")
    assert read(GOOD.replace("\n", "\r\n"), "utf-16") == read(GOOD.replace('"^t$"', "|\n    ^t$")) == [check]


def test_every_document_counts(read):
    assert len(read(f"{GOOD}---\n{GOOD.replace('orders are', 'users are')}")) == 2


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (GOOD, "", "has no checks"),
        (GOOD, "checks: []", "line 1: checks: .*at least 1"),
        ("checks:\n", "", "must begin with `checks:`"),
        (GOOD, f"{GOOD}---\n{GOOD}", "2 checks are called"),
        ('"^t$"', "", "line 6.*expect is empty"),
        ('"^t$"', "010", "line 6.*put it in quotes"),
        ('"^t$"', "'('", "line 6.*not a valid regular expression"),
        ("expect:", "expected:", "line 6.*did you mean 'expect'"),
        ("  expect:", "expect:", "line 6.*unknown key 'expect'"),
        ("[psql, -tAc,", "[psql, on,", "line 5.*put it in quotes"),
        ('[psql, -tAc, "select count(*) > 1000 from orders"]', "psql -l", "line 5.*give it as a list"),
        ("statefulsets/db", "db", "line 4.*RESOURCE/NAME"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(read, old, new, error):
    with pytest.raises(RestowError, match=error):
        read(GOOD.replace(old, new))


def test_a_check_may_leave_out_the_only_namespace_but_not_name_another(read):
    [named], [bare] = read(GOOD), read(GOOD.replace("  namespace: shop\n", ""))
    assert placed(bare, ["shop"]) == named
    with pytest.raises(RestowError, match="needs a namespace"):
        placed(bare, ["shop", "blog"])
    with pytest.raises(RestowError, match="does not restore; did you mean 'shops'"):
        placed(named, ["shops"])


def test_a_refused_check_is_not_also_counted_as_missing():
    with pytest.raises(RestowError, match="did you mean 'expect'") as refusal:
        read_checks([{"name": "up", "target": "pods/db", "command": ["true"], "expects": "t"}])
    assert "at least" not in str(refusal.value)
