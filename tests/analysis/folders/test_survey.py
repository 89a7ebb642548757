import os
import shutil

from savedmodel_explorer.analysis.folders import survey
from savedmodel_explorer.analysis.folders.members import members_of
from savedmodel_explorer.locating.locate import locate
from support import MADE


def surveyed(where):
    rows = [survey.Surveyed(member) for member in members_of(where)]
    survey.examine(rows)
    return rows


def test_a_repository_lists_versions_in_numeric_order():
    members = surveyed(locate(MADE / "serving-repo" / "ranker"))
    assert [(m.member.name, m.member.state, m.breaking) for m in members] == [
        ("1", "", False),
        ("2", "", False),
        ("10", "served", True),
        ("11.tmp", "ignored", False),
    ]


def test_an_unreadable_version_is_not_called_unchanged(tmp_path):
    for version in "12":
        shutil.copytree(MADE / "debug-info", tmp_path / version)
    os.truncate(tmp_path / "2" / "saved_model.pb", 100)
    members = surveyed(locate(tmp_path))
    assert members[1].breaking and members[1].changes.endswith("not all could be compared")
