"""List a vocabulary's tokens, with the id that the model computes for each."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QTimer
from PySide6.QtWidgets import QLineEdit

from savedmodel_explorer.analysis.tensors.embeddings import export_for_projector, neighbours
from savedmodel_explorer.analysis.tokens.splitting import tokenizer_of
from savedmodel_explorer.base.text import counted, printable
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.adapters.token_model import TokenModel
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import (
    Commands,
    Label,
    button,
    column,
    picker,
    row,
    split,
)
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.tables import ListTable
from savedmodel_explorer.gui.widgets.trees import on_row_selected
from savedmodel_explorer.model.refs import Ref, TokenRef
from savedmodel_explorer.model.vocabularies.vocabulary import Tokenize, Tokens, Vocabulary
from savedmodel_explorer.presentation.blocks.kinds import Block, Paragraph
from savedmodel_explorer.presentation.blocks.vocabulary import (
    neighbour_blocks,
    sentence_blocks,
    unknown_text,
)
from savedmodel_explorer.presentation.tone import Tone

_TYPING_PAUSE_MS = 250
_TOKEN_COLUMN = 1


class VocabularyPanel(Panel):
    """A searchable list of tokens, beside a token's neighbours or a sentence's ids."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._vocabularies = list(session.vocabularies)
        self._wanted_id: int | None = None
        """The id of the token to select when the list is next filled."""
        self._tokenize: Tokenize | None = None
        self.which = picker("Vocabulary", lambda _: self._list_tokens())
        self.which.addItems([printable(vocabulary.name) for vocabulary in self._vocabularies])
        self.filter = QLineEdit(placeholderText="Find a token", clearButtonEnabled=True)
        self.filter.setAccessibleName("Find a token")
        self.filter.textChanged.connect(self._list_tokens)
        self.sentence = QLineEdit(placeholderText="Type a sentence to see its tokens")
        self.sentence.setAccessibleName("A sentence to split into tokens")
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._split_sentence)
        self.sentence.textChanged.connect(lambda _text: self._pause.start())
        self.sentence.returnPressed.connect(self._split_sentence)
        self.model = TokenModel(self)
        self.view = ListTable("Tokens", self.model)
        on_row_selected(self.view, self._show_neighbours)
        self.details = Browser("The selected token")
        self.count = Label(tone=Tone.MUTED, wrap=True)
        self.details.followed.connect(session.followed)
        self.count.setMargin(8)
        self._export = button("Export for the Projector…", self.export)
        body = split(self.view, self.details, 0.5)
        top = row(self.which, self.filter, self._export, margin=6)
        sentence = row(self.sentence)
        sentence.setContentsMargins(6, 0, 6, 6)
        self.set_content(column(top, sentence, body, self.count, grow=body, spacing=0))
        self._list_tokens()

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary that is chosen in the picker."""
        return self._vocabularies[self.which.currentIndex()]

    def show_ref(self, ref: Ref) -> None:
        if isinstance(ref, TokenRef):
            self._wanted_id = ref.id
            self.which.setCurrentIndex(ref.vocabulary)
            self.filter.clear()
            self._list_tokens()

    def _list_tokens(self) -> None:
        document = self.document
        vocabulary = self.vocabulary
        text = self.filter.text()

        def work() -> tuple[Tokens, Sequence[int], Tokenize | None]:
            tokens = vocabulary.tokens
            positions = tokens.containing(text) if text else range(len(tokens.texts))
            return tokens, positions, tokenizer_of(document, vocabulary)

        self._export.setEnabled(bool(vocabulary.embedding))
        self.ask(work, lambda answer: self._present(*answer))

    def fail(self, error: ExplorerError) -> None:
        """Clear all that was shown of the last vocabulary, and show the error.

        The picker stays, since another vocabulary may be sound.
        """
        self._tokenize = None
        self._wanted_id = None
        self.sentence.hide()
        self.model.show_tokens(Tokens([], []), ())
        self.count.say("")
        self.session.tasks.drop(self.details)
        self.details.show_blocks([])
        self.notice.say(error.with_fix, Tone.ERROR)

    def _present(self, tokens: Tokens, positions: Sequence[int], tokenize: Tokenize | None) -> None:
        self._tokenize = tokenize
        self.sentence.setVisible(bool(tokenize))
        self.model.show_tokens(tokens, positions)
        is_filtered = len(positions) < len(tokens.texts)
        share = f"{len(positions):,} of " if is_filtered else ""
        source = f"{share}{counted(len(tokens.texts), 'token')}, from {self.vocabulary.source}."
        self.count.say(f"{source} {unknown_text(self.vocabulary)}")
        wanted_rows: Sequence[int] = ()
        # A token's position is its row only while the whole list is shown.
        if self._wanted_id is not None and not is_filtered:
            wanted_rows = tokens.positions_of(self._wanted_id)
        self._wanted_id = None
        miss = f"No token has {self.filter.text()!r} in it. {unknown_text(self.vocabulary)}"
        self.details.show_blocks([Paragraph(miss)] if is_filtered and not positions else [])
        selected_row = wanted_rows[0] if wanted_rows else 0
        self.view.setCurrentIndex(self.model.index(selected_row, _TOKEN_COLUMN))

    def _fill_details(self, work: Callable[[], list[Block]]) -> None:
        """Compute the blocks beside the list. A newer token or sentence drops the older answer."""
        details = self.details
        self.session.tasks.start(details, work, details.show_blocks, self.session.complain)

    def _show_neighbours(self, index: QModelIndex) -> None:
        document, vocabulary = self.document, self.vocabulary
        token_id = self.model.tokens.ids[self.model.positions[index.row()]]
        ref = TokenRef(self.which.currentIndex(), token_id)

        def work() -> list[Block]:
            near = neighbours(document, vocabulary, token_id) if vocabulary.embedding else []
            return neighbour_blocks(vocabulary, ref, near)

        self._fill_details(work)

    def _split_sentence(self) -> None:
        self._pause.stop()
        tokenize = self._tokenize
        text = self.sentence.text()
        # A `TokenRef` names its vocabulary by this position, and the answer links to tokens.
        position = self.which.currentIndex()

        def work() -> list[Block]:
            return sentence_blocks(tokenize(text), position) if tokenize and text else []

        self._fill_details(work)

    def export(self) -> None:
        """Ask for a new folder in which to save the embedding."""
        start = Path.home() / "embedding"
        file_dialogs.ask_for_new_name(self, "A folder for the two files", start, self.export_to)

    def export_to(self, folder: Path) -> None:
        """Write the Embedding Projector's two files into a folder, on a thread."""
        session = self.session
        work = partial(
            export_for_projector, self.document, self.vocabulary, folder, overwrite=False
        )
        # The folder is the task's slot, so an export to another folder does not replace this one.
        session.tasks.start(
            folder,
            work,
            lambda _: session.said.emit(f"Saved {folder}", Tone.GOOD),
            session.complain,
        )

    def commands(self) -> Commands:
        return {"export_embedding": self.export} if self.vocabulary.embedding else {}
