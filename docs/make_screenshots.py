"""Make the manual's screenshots. It needs a screen, such as that of `xvfb-run`."""

from pathlib import Path
from typing import Any

from make_samples import DOCS, sample_folder

from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.loading import comparison_request
from savedmodel_explorer.gui.shell import Application
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.gui.window.settling import settle
from savedmodel_explorer.system.settings import Settings


def save(window: MainWindow, name: str) -> None:
    settle(window)
    window.grab().save(str(DOCS / f"{name}.png"))


def show(window: MainWindow, path: Path, panel: str, select: str | None = None) -> Any:
    for tab in window.all_tabs():
        window.close_tab(tab)
    tab: Any = window.open_path(path, select)
    settle(window)
    window.run_command(f"panel {panel}")
    settle(window)
    return tab.page.right.panel()


def main(window: MainWindow, models: Path) -> None:
    show(window, models / "shapes", "Graph", "stem/kernel")
    save(window, "screenshot")
    show(window, models / "shapes", "Overview")
    save(window, "overview")
    trying = show(window, models / "shapes", "Try")
    trying.inputs.fields["image"].setText(str(models / "star.png"))
    window.run_command("run")
    save(window, "try")
    # These labels belong to the first model, and would draw a warning beside the next.
    (models / "labels.txt").unlink()
    show(window, models / "old.h5", "Overview")
    save(window, "mend")
    show(window, models / "training", "Timeline")
    save(window, "timeline")
    window.open_request(comparison_request(models / "ranker/1", models / "ranker/10"), True)
    save(window, "compare")


if __name__ == "__main__":
    application, settings = Application([]), Settings()
    settings.read_only = True
    theme.apply("light")
    shown = MainWindow(settings)
    shown.resize(1280, 680)
    shown.show()
    with sample_folder() as folder:
        main(shown, folder)
        shown.close()
