import json

import pytest

from savedmodel_explorer.system.settings import Settings, settings_file


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\xfe\0", b"[" * 10**5])
def test_a_damaged_file_gives_defaults_and_is_set_aside(content):
    settings_file().write_bytes(content)
    settings = Settings.load()
    assert settings == Settings()
    settings.change(theme="dark")
    assert json.loads(settings_file().read_text()) == {"version": 1, "theme": "dark"}
    assert settings_file().with_suffix(".damaged").read_bytes() == content


def test_one_wrong_value_spares_the_others():
    settings_file().write_text('{"theme": "dark", "recent": [1], "show_raw": "yes"}')
    assert Settings.load() == Settings(theme="dark")


def test_what_a_later_release_or_another_window_stored_survives():
    ours = Settings.load()
    settings_file().write_text('{"version": 7, "novelty": 1, "recent": ["/a"]}')
    ours.remember("/b")
    assert json.loads(settings_file().read_text()) == {
        "version": 7,
        "novelty": 1,
        "recent": ["/b", "/a"],
    }
