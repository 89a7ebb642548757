"""The header of a page that answers a yes-or-no question about two documents."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.checks.runner import damaged_values
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.gui.widgets.basics import Label, column, heading, icon_label, row
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.tone import Tone

_ICON_SIZE = 28
_MOST_PROBLEMS = 3


class VerdictHeader(QWidget):
    """An icon and a verdict, above the paths of two documents and any damage in them.

    `sides` are the two documents, by the role that each plays. `tool` holds the page's buttons.
    """

    def __init__(
        self, verdict: str, tone: Tone, sides: Mapping[str, Document], tool: QWidget
    ) -> None:
        super().__init__()
        self._sides, self.tone = sides, tone
        self.damage = Label(tone=Tone.ERROR, wrap=True)
        self._icon = icon_label(tone, _ICON_SIZE)
        self.title = heading(verdict, 1.3)
        self.title.setWordWrap(True)
        paths = [
            Label(f"{role}: {side.location.shown_path}", Tone.MUTED) for role, side in sides.items()
        ]
        texts = column(self.title, *paths, self.damage, spacing=2)
        header = row(self._icon, texts, tool, margin=12, spacing=12)
        header.setStretchFactor(texts, 1)
        self.setLayout(header)

    def show_problems(self, problems: Sequence[ExplorerError]) -> None:
        """List the first few errors, each after the role of the side that it is in."""
        shown = problems[:_MOST_PROBLEMS]
        self._add_damage_lines([self._role_prefix(error.file) + error.with_fix for error in shown])

    def _role_prefix(self, file: Path | None) -> str:
        """Name the side whose folder holds a file, or return "" if both do or neither does."""
        folders = {role: side.location.folder for role, side in self._sides.items()}
        roles = [role for role, folder in folders.items() if file and file.is_relative_to(folder)]
        return f"{roles[0]}: " if len(roles) == 1 else ""

    def verify(self, roles: Sequence[str], tasks: Tasks) -> None:
        """Read the values of the sides in `roles` on a thread, and report any damage.

        The verdict rests on the stored checksums alone, so it cannot tell if a value is damaged.
        """
        sides = {role: self._sides[role] for role in roles}

        def work() -> list[str]:
            lines = []
            for role, side in sides.items():
                for finding in damaged_values(side):
                    lines.append(f"{role}: {finding.message} {finding.fix}")
            return lines

        tasks.start(
            self,
            work,
            self._report_damage,
            lambda _: self._add_damage_lines(["The weights are not verified."]),
        )

    def _report_damage(self, damage: list[str]) -> None:
        if damage:
            self.title.say(f"{self.title.text()} But the stored weights are damaged.")
        self._add_damage_lines(damage)

    def _add_damage_lines(self, lines: list[str]) -> None:
        earlier = self.damage.text()
        all_lines = [earlier, *lines] if earlier else lines
        self.damage.say("\n".join(all_lines))
        if lines and self.tone != Tone.ERROR:
            self.tone = Tone.WARNING
            self._icon.setPixmap(theme.icon(self.tone).pixmap(_ICON_SIZE, _ICON_SIZE))
