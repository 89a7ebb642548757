"""The self-test visits every panel, since a frozen build shows a missing module only then."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog

from savedmodel_explorer.gui import loading
from savedmodel_explorer.gui.dialogs.paste import PasteDialog
from savedmodel_explorer.gui.pages.document import DocumentPage
from savedmodel_explorer.gui.pages.messages import FailurePage
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.gui.window.settling import settle
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.refs import ModelRef, ObjectRef, Ref, SignatureRef

_VALUE_MODES_VISITED = 3
"""The Values panel's first tabs are Grid, Heatmap and Histogram. The others may be hidden."""


def _visit_document(window: MainWindow, page: DocumentPage, scratch: Path) -> Iterator[str]:
    """Use each feature of a page, and yield its name so that the caller can let it finish."""
    document = page.document
    refs: list[Ref] = [ModelRef()]
    if signatures := document.public_signatures:
        refs.append(SignatureRef(signatures[0].key))
    if stored_values := weights.inventory(document).values:
        refs.append(ObjectRef(stored_values[0].node))
    for ref in refs:
        page.session.select(ref)
        for title in page.left.titles + page.right.titles:
            window.run_command(f"panel {title}")
            yield title
    graph: Any = page.right.built["Graph"]
    if graph.failure:
        raise RuntimeError(f"No graph was drawn: {graph.failure}")
    values: Any = page.right.built.get("Values")
    if values:
        window.run_command("panel Values")
        for mode in range(_VALUE_MODES_VISITED):
            values.view.modes.setCurrentIndex(mode)
            yield values.view.modes.tabText(mode)
    if "Try" in page.right.titles:
        window.run_command("panel Try")
        window.run_command("run")
        yield "Predict"
    for suffix in (".svg", ".png", ".pdf"):
        graph.export_to(scratch / f"graph{suffix}", overwrite=True)
        yield f"Export {suffix}"
    page.tools.export_report(scratch / "report.html", overwrite=True)
    page.toolbar.search.setText("a")
    yield "Search"
    for name in (
        "problems",
        "explain",
        "validate",
        "edit",
        "palette",
        "about",
        "shortcuts",
        "manual",
    ):
        window.run_command(name)
        yield name.title()
    for paste in window.findChildren(PasteDialog):
        paste.text.setPlainText("{}")
        paste.judge()
        yield "Pasted text"
    for dialog in window.findChildren(QDialog):
        dialog.close()
    window.open_request(loading.comparison_request(document, document))
    yield "Compare"
    window.open_request(loading.restore_request(document, document))
    yield "Restore"


def visit_everything(window: MainWindow) -> bool:
    """Exercise the panels and dialogs of every model's tab, and return whether all tabs opened."""
    settle(window)
    tabs = window.all_tabs()
    with tempfile.TemporaryDirectory() as scratch:
        for tab in tabs:
            window.tabs.setCurrentWidget(tab)
            visited: dict[str, None] = {}
            if isinstance(tab.page, DocumentPage):
                for name in _visit_document(window, tab.page, Path(scratch)):
                    settle(window)
                    window.repaint()
                    visited[name] = None
            print(f"{type(tab.page).__name__}: {', '.join(visited)}")
    return bool(tabs) and not any(isinstance(tab.page, FailurePage) for tab in tabs)
