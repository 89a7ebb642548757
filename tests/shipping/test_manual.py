"""The manual's commands and Python run, and print what it shows."""

import re
import runpy
import sys

import pytest

from savedmodel_explorer.cli.dispatch import COMMANDS
from support import ROOT

samples = runpy.run_path(str(ROOT / "docs" / "make_samples.py"))
PAGES = {file.name: file.read_text("utf-8") for file in (ROOT / "docs").glob("*.md")}


def words_of(text):
    """Figures differ in their last digits from one processor to another, and tables with them."""
    return re.sub(r"-?\d[\d.,]*(e[-+]\d+)?", "0", text).split()


@pytest.mark.skipif(sys.platform == "win32", reason="the samples show the paths of Linux")
@pytest.mark.parametrize("name", sorted(name for name in PAGES if "```console" in PAGES[name]))
def test_each_command_prints_its_sample(name):
    with samples["sample_folder"]() as folder:
        fresh = samples["refreshed"](PAGES[name], folder)
    assert words_of(fresh) == words_of(PAGES[name]), "run docs/make_samples.py"


@pytest.mark.parametrize("name", sorted(name for name in PAGES if "```python" in PAGES[name]))
def test_the_python_runs(name, monkeypatch, capsys):
    with samples["sample_folder"]() as folder, monkeypatch.context() as patch:
        patch.chdir(folder)
        for code in re.findall(r"(?s)```python\n(.*?)```", PAGES[name]):
            exec(code, {})
    assert capsys.readouterr().out


def test_each_command_has_a_section():
    assert set(re.findall(r"\n## (\w+)\n", PAGES["commands.md"])) >= set(COMMANDS)


def test_each_link_leads_somewhere():
    files = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    pages = {file: file.read_text("utf-8") for file in files}
    for file, text in pages.items():
        for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            path = file.parent / (target or file.name)
            assert path.exists(), (file, target)
            headings = re.findall(r"\n#+ (.*)", pages.get(path, "").lower())
            assert not heading or heading.replace("-", " ") in headings, (file, heading)
