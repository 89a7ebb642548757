"""Give the colours, icons and fonts of a light or a dark palette."""

from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.presentation import markup

THEMES = ("system", "light", "dark")
_TONE_ALIASES = {"added": "good", "removed": "error", "changed": "warning"}
_SOLID_ICONS = ("app", "error", "warning", "info", "good")
"""The icons that are not tinted when they are selected or disabled."""
_SELECTED_TINT = "#ffffff"
_DISABLED_TINT = "#55838c96"
"""A translucent grey. Qt reads eight digits as alpha, red, green and blue."""
_MID_LIGHTNESS = 128
_Role = QPalette.ColorRole


def is_dark() -> bool:
    """Return whether the application's palette has a dark window colour."""
    return QApplication.palette().window().color().lightness() < _MID_LIGHTNESS


def colours() -> dict[str, str]:
    """Return the named colours that suit the current palette."""
    return markup.DARK if is_dark() else markup.LIGHT


def colour(tone: str) -> QColor:
    """Return the current colour for a tone, or for another name in `colours`."""
    return QColor(colours()[_TONE_ALIASES.get(tone, tone)])


@cache
def icon(name: str) -> QIcon:
    """Load an icon. Its colours are mid-tones, which suit both palettes."""
    drawing = QIcon(str(RESOURCES / "icons" / f"{name}.svg"))
    if name in _SOLID_ICONS:
        return drawing
    # An icon made from an SVG would ignore pictures for the other modes.
    tinted = QIcon()
    shape = drawing.pixmap(16, 16)
    tinted.addPixmap(shape)
    for mode, tint in (
        (QIcon.Mode.Selected, _SELECTED_TINT),
        (QIcon.Mode.Disabled, _DISABLED_TINT),
    ):
        tinted.addPixmap(_tint_in_place(QPixmap(shape), QColor(tint)), mode)
    return tinted


def _tint_in_place(shape: QPixmap, tint: QColor) -> QPixmap:
    painter = QPainter(shape)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
    painter.fillRect(shape.rect(), tint)
    painter.end()
    return shape


def font(bold: bool = False, scale: float = 1) -> QFont:
    """Return the application's font, in bold or scaled if asked."""
    result = QApplication.font()
    result.setBold(bold)
    if result.pointSizeF() > 0:  # A font that is sized in pixels gives -1.
        result.setPointSizeF(result.pointSizeF() * scale)
    return result


def code_font() -> QFont:
    """Return the system's fixed-width font, at the size of the application's font."""
    result = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    if (size := QApplication.font().pointSizeF()) > 0:
        result.setPointSizeF(size)
    return result


def _own_palette(dark: bool) -> QPalette:
    named = markup.DARK if dark else markup.LIGHT
    button = QColor("#383c42" if dark else "#f0f0f0")
    window = QColor("#2b2e33" if dark else "#efefef")
    palette = QPalette(button, window)
    for roles, value in (
        ((_Role.Base, _Role.ToolTipBase), "#1f2226" if dark else "#ffffff"),
        ((_Role.AlternateBase,), named["shade"]),
        ((_Role.Text, _Role.WindowText, _Role.ButtonText, _Role.ToolTipText), named["text"]),
        ((_Role.PlaceholderText,), named["muted"]),
        ((_Role.Highlight, _Role.Accent), "#2f6fc4"),
        ((_Role.HighlightedText,), "#ffffff"),
        ((_Role.Link,), named["link"]),
    ):
        for role in roles:
            palette.setColor(role, QColor(value))
    disabled_text = QColor("#6f767e" if dark else "#a5a9ae")
    for role in (_Role.Text, _Role.WindowText, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, disabled_text)
    return palette


def apply(name: str) -> None:
    """Switch to one of `THEMES`, with a palette of our own if the desktop does not follow."""
    schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
    QApplication.styleHints().setColorScheme(schemes.get(name, Qt.ColorScheme.Unknown))
    QApplication.setPalette(QPalette())  # This drops the palette that an earlier call may have set.
    # Many Linux desktops ignore the request.
    wants_dark = name == "dark"
    if name in schemes and is_dark() != wants_dark:
        QApplication.setPalette(_own_palette(wants_dark))
        if wants_dark:  # Fusion draws outlines darker than the window, where they vanish.
            for widget, shade in (("QCheckBox", "#a0a7b0"), ("QMenu", "#3a3e45")):
                lighter = _own_palette(dark=True)
                lighter.setColor(_Role.Window, QColor(shade))
                # Both are filled from Base, so this lifts them off the dark window too.
                lighter.setColor(_Role.Base, QColor("#3a3e45"))
                QApplication.setPalette(lighter, widget)  # type: ignore[arg-type]
