import os
import shutil

from savedmodel_explorer.analysis.folders import survey
from savedmodel_explorer.jobs import Job
from savedmodel_explorer.locating.locate import locate
from support import MADE


def test_a_repository_lists_versions_in_numeric_order():
    members = survey.members(locate(MADE / "serving-repo" / "ranker"))
    survey.examine(members, Job())
    assert [(m.name, m.state, m.breaking) for m in members] == [
        ("1", "", False),
        ("2", "", False),
        ("10", "served", True),
        ("11.tmp", "ignored", False),
    ]


def test_an_unreadable_version_is_not_called_unchanged(tmp_path):
    for version in "12":
        shutil.copytree(MADE / "debug-info", tmp_path / version)
    os.truncate(tmp_path / "2" / "saved_model.pb", 100)
    members = survey.members(locate(tmp_path))
    survey.examine(members, Job())
    assert members[1].changes == "not all could be compared"
