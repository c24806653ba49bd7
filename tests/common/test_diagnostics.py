import pickle

import pytest

from mlpcli import MlpError
from mlpcli.cli.views.console import format_flag
from mlpcli.common.diagnostics import Option, add_error_location, render_message
from mlpcli.common.extras import require_extra


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (Option("drop"), "--drop", "`drop`"),
        (Option("date_format", "%d/%m/%Y"), "--date-format %d/%m/%Y", "date_format='%d/%m/%Y'"),
        (Option("header", False), "--no-header", "header=False"),
        (Option("decimal", ","), "--decimal ','", "decimal=','"),
        (Option("as_", "a b;c"), "--as 'a b;c'", "as_='a b;c'"),
    ],
)
def test_each_front_end_spells_an_option_its_own_way(option, flag, keyword):
    inner = t"use {option}"
    message = t"{1234:,} rows; {inner}"
    assert render_message(message, format_flag) == f"1,234 rows; use {flag}"
    assert render_message(message) == f"1,234 rows; use {keyword}"


def test_error_keeps_its_innermost_location_through_pickling():
    with pytest.raises(MlpError) as raised, add_error_location("outer"), add_error_location("inner"):
        raise MlpError("invalid", expected="1", found="2", hint=t"use {Option('skip', 3)}")
    assert (
        str(pickle.loads(pickle.dumps(raised.value))) == "inner: invalid\n  expected: 1\n  found: 2\n  fix: use skip=3"
    )


def test_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr("mlpcli.common.extras.find_spec", lambda module: None)
    with pytest.raises(MlpError, match=r'pip install ".\[serve\]"'):
        require_extra("serve", "the server")
