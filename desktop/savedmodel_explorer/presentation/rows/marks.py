"""Tell which rows of the object tree a report's findings concern."""

from savedmodel_explorer.analysis.browsing import relations, resolving
from savedmodel_explorer.analysis.checks.codes import Severity
from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.refs import FileRef, Ref, SignatureRef

Marks = dict[int, tuple[str, str]]
"""By node, the severity and the message of a finding."""


def _node_of(document: Document, ref: Ref) -> int | None:
    graph = document.objects
    if isinstance(ref, SignatureRef):
        return relations.signature_node(document, ref.key)
    if isinstance(ref, FileRef):
        asset = next((asset for asset in document.assets if asset.path == ref.path), None)
        if asset is not None:
            wanted = ObjectInfo(ObjectKind.ASSET, name=asset.filename)
            return next((node for node in range(len(graph)) if graph.info(node) == wanted), None)
    return resolving.node_of(document, ref)


def marks(document: Document, report: Report) -> Marks:
    """Mark each node with the worst error or warning about it, or about a node below it."""
    found: Marks = {}
    # The worst findings come first, so a node keeps its first mark.
    for finding in report.findings:
        if finding.severity == Severity.INFO:
            continue
        for item in finding.evidence:
            node = _node_of(document, item.ref) if item.ref else None
            # The climb ends below the root, or at an unattached node, whose parent is -1.
            while node is not None and node > ROOT and node not in found:
                found[node] = finding.severity, finding.message
                node = document.tree.parent[node]
    return found
