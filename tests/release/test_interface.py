"""A program written against a release keeps working. record.py adds to what is pinned here."""

import json
import shutil
import sys
from dataclasses import asdict

import pytest

from savedmodel_explorer.system.settings import Settings, settings_file
from support import RECORDED, call, interface

RELEASED = json.loads(interface.RECORD.read_text())
DECLARED = {
    "flags": interface.flag_facts,
    "codes": interface.code_facts,
    "api": interface.api_facts,
}


def lost(released, current):
    return sorted(set(released) - set(current))


@pytest.mark.parametrize("name", DECLARED)
def test_nothing_declared_is_lost(name):
    assert lost(RELEASED["declared"][name], DECLARED[name]()) == []


@pytest.mark.parametrize("name", DECLARED)
def test_everything_declared_is_pinned(name):
    assert lost(DECLARED[name](), RELEASED["declared"][name]) == [], "run record.py"


@pytest.mark.parametrize("line", RELEASED["calls"])
def test_a_call_keeps_its_status_its_files_and_its_json(line):
    assert lost(RELEASED["calls"][line], interface.call_facts(line)) == []


@pytest.mark.parametrize("expression", RELEASED["api answers"])
def test_an_answer_of_the_api_keeps_its_keys_and_types(expression):
    assert lost(RELEASED["api answers"][expression], interface.api_answer_facts(expression)) == []


@pytest.mark.parametrize("model", interface.EVERY_MODEL)
def test_every_command_keeps_its_status_and_prints_clean_text_and_strict_json(model):
    for command, status in RELEASED["statuses"][model].items():
        words = interface.words_for(command, model)
        text, data = call(*words), call(*words, "--json")
        assert (command, text.status) == (command, status)
        assert text.out or text.err
        assert (text.out + text.err).replace("\n", "").isprintable()
        # As JSON, `show --all` also answers for a file that has no meta graph.
        if (command, status) != ("show --all", 2):
            assert (command, data.status) == (command, status)
        assert ("error" in data.json) == (data.status == 2)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it would really register")
def test_integrate_keeps_its_json(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for words in ([], ["--remove"]):
        facts = interface.json_facts(call("integrate", *words, "--json").json)
        assert lost([".summary: str", ".changed: list"], facts) == []


def test_the_settings_file_of_format_1_opens_whole_and_survives_a_change():
    shutil.copyfile(RECORDED / "settings-1.json", settings_file())
    stored = json.loads(settings_file().read_text())
    settings = Settings.load()
    assert ({"version": 1} | asdict(settings)).items() >= stored.items()
    settings.change(theme="light")
    assert json.loads(settings_file().read_text()) == stored | {"theme": "light"}
