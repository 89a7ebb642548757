import shlex

from savedmodel_explorer.base import shells

AWKWARD = "it's $(a) \u2019b\u2019; c"


def test_a_posix_line_gives_its_words_back(monkeypatch):
    monkeypatch.setattr(shells, "IS_POWERSHELL", False)
    assert shlex.split(shells.removal_line([AWKWARD, "-f"])) == ["rm", "-r", "--", AWKWARD, "-f"]


def test_powershell_doubles_every_kind_of_single_quote(monkeypatch):
    monkeypatch.setattr(shells, "IS_POWERSHELL", True)
    quoted = "'it''s $(a) \u2019\u2019b\u2019\u2019; c'"
    assert shells.shell_line("edit", "--out", AWKWARD) == f"edit --out {quoted}"
    assert shells.removal_line([AWKWARD, "*"]) == f"Remove-Item -Recurse -LiteralPath {quoted}, '*'"


def test_a_control_character_gets_no_line():
    assert shells.removal_line(["a\x1bb"]) == shells.shell_line("edit", "a\nb") == ""
