"""List the signatures, with their inputs and outputs."""

from savedmodel_explorer.gui.panels.listing import Listing
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

_TOO_MANY_PORTS = 40
"""A signature with this many inputs and outputs, or more, starts closed."""


def _entry(signature: Signature) -> Entry:
    ref = SignatureRef(signature.key)
    ports: list[Entry] = []
    for side, side_ports in (("input", signature.inputs), ("output", signature.outputs)):
        ports += [Entry((key, side, port.type_text), ref=ref) for key, port in side_ports.items()]
    if signature.is_internal:
        return Entry((signature.key, "internal"), ref=ref, tone=Tone.MUTED, icon="op")
    # A method's full name is like "tensorflow/serving/predict".
    _, _, method = signature.method_name.rpartition("/")
    cells = (signature.key, method)
    expanded = len(ports) < _TOO_MANY_PORTS
    return Entry(cells, ports, ref, Tone.HEADING, expanded=expanded, icon="signature")


class SignaturesPanel(Listing):
    """An outline of the signatures, each above its inputs and outputs."""

    def __init__(self, session: Session) -> None:
        columns = ("Key", "Role", "Type")
        super().__init__(session, OutlineView("Signatures", columns, muted=[1]))
        self.set_content(column(self.view))
        self.view.show_entries(
            [_entry(signature) for signature in self.document.signatures.values()]
        )
