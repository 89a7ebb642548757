"""No text is cut while there is room, on any page."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractItemView, QStyleOptionViewItem, QTreeView

from savedmodel_explorer.gui import loading
from savedmodel_explorer.gui.widgets.columns import shared_out
from support import FIXTURES, MADE

_SLACK = 24


def cut_beside_room(view):
    """Name the cut cells in sight, if a column or the view has width to spare. Qt measures them."""
    header = view.header() if isinstance(view, QTreeView) else view.horizontalHeader()
    places = [place for place in range(header.count()) if header.sectionSize(place)]
    spare = {
        place: header.sectionSize(place)
        - (0 if header.isHidden() else header.sectionSizeHint(place))
        for place in places
    }
    cut, option = [], QStyleOptionViewItem()
    view.initViewItemOption(option)
    for y in range(2, view.viewport().height(), view.fontMetrics().height()):
        first = view.indexAt(QPoint(1, y))
        for index in map(first.siblingAtColumn, places if first.isValid() else ()):
            left = (
                view.visualRect(index).width()
                - view.itemDelegateForIndex(index).sizeHint(option, index).width()
            )
            spare[index.column()] = min(spare[index.column()], left)
            cut += [index.data()] * (left < 0)
    unused = max([view.viewport().width() - header.length(), *spare.values()])
    return cut if unused > _SLACK else []


def every_view(user):
    page = user.page
    for title in [*page.left.titles, *page.right.titles] if hasattr(page, "left") else [None]:
        if title:
            user.panel(title)
        QTest.qWait(60)
        views = user.window.findChildren(QAbstractItemView)
        yield from (view for view in views if view.isVisible() and hasattr(view, "columns"))


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080)])
def test_no_cell_is_cut_beside_unused_width(user, size):
    user.window.resize(*size)
    ranker, pairs, seen = MADE / "serving-repo" / "ranker", MADE / "restore-pairs", set()
    models = (
        MADE / "serving-repo",
        MADE / "text-lookup",
        FIXTURES / "production/bert/saved_model",
        FIXTURES / "faulty/shard-truncated",
    )
    requests = [loading.model_request(path, False) for path in models]
    requests.append(loading.comparison_request(ranker / "1", ranker / "10"))
    requests.append(loading.restore_request(pairs / "saved", pairs / "wider"))
    for request in requests:
        user.window.open_request(request)
        user.wait()
        for view in every_view(user):
            seen.add(view.accessibleName())
            assert cut_beside_room(view) == [], (request.title, view.accessibleName())
    user.window.tabs.setCurrentIndex(2)
    user.search("norm")
    QTest.qWait(60)
    assert cut_beside_room(user.page.results.view) == []
    assert seen >= {"Models", "Tensors", "Layers", "Fields", "Changes", "Problems", "Tokens", "Ops"}


def test_the_check_sees_a_cut_cell(user):
    view = user.open(MADE / "serving-repo").view
    view.setColumnWidth(0, 20)
    assert cut_beside_room(view)


def test_narrow_columns_are_served_whole_when_the_room_is_short():
    assert shared_out([500, 40, 0, 300], 400, 0.3) == [240, 40, 0, 120]
    assert shared_out([50, 40], 400, 0.3) == [360, 40]
