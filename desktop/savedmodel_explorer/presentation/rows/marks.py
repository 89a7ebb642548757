"""Tell which rows of the object tree a report's findings concern."""

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.checks.codes import Severity
from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.refs import FileRef, Ref, SignatureRef

Marks = dict[int, tuple[str, str]]


def _node(document: Document, ref: Ref) -> int | None:
    graph = document.objects
    if isinstance(ref, SignatureRef):
        return relations.signature_node(document, ref.key)
    if isinstance(ref, FileRef) and (named := [a for a in document.assets if a.path == ref.path]):
        wanted = ObjectInfo(ObjectKind.ASSET, name=named[0].filename)
        return next((node for node in range(len(graph)) if graph.info(node) == wanted), None)
    return naming.node_of(document, ref)


def marks(document: Document, report: Report) -> Marks:
    """Give each node's worst severity and its message. Ancestors lead the way down to it."""
    found: Marks = {}
    for finding in (serious for serious in report.findings if serious.severity != Severity.INFO):
        for item in finding.evidence:
            node = _node(document, item.ref) if item.ref else None
            while node is not None and node > ROOT and node not in found:
                found[node] = finding.severity, finding.message
                node = document.tree.parent[node]
    return found
