"""Find Keras metadata or debug information that describes another model."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.base.text import shape_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.parts import Part

# Each class has a setting for its width, and a weight whose last axis is of that size.
_WIDTHS = {"Dense": ("units", "kernel"), "Embedding": ("output_dim", "embeddings")}
_WIDTHS |= {f"Conv{rank}D": ("filters", "kernel") for rank in (1, 2, 3)}


def _width_misfit(graph: SavedObjects, node: int) -> str:
    """Say how a layer's configured width differs from its weight's, or return "".

    The same architecture saved again with other sizes keeps its node ids, so those cannot tell.
    """
    config, info = graph.config(node), graph.info(node)
    if info.class_name not in _WIDTHS:
        return ""
    setting, weight = _WIDTHS[info.class_name]
    width = LayerConfig(config).settings.get(setting)
    child = graph.child(node, weight)
    if child is None:
        return ""
    shape = graph.info(child).shape
    if isinstance(width, int) and shape and shape[-1] not in (None, width):
        return f"has {setting}={width}, but its {weight} is {shape_text(shape)}"
    return ""


def _keras_misfits(document: Document) -> Iterator[Evidence]:
    graph = document.saved_objects
    if not document.keras_metadata:
        return
    for record in document.keras_metadata.nodes:
        where = f"{record.node_path} is said to be node {record.node_id}"
        if not graph or not graph.has(record.node_id):
            yield Evidence(f"{where}, which does not exist")
            continue
        identifier = graph.message(record.node_id).user_object.identifier
        if identifier != record.identifier:
            yield Evidence(
                f"{where}, a {record.identifier}, but that is {identifier or 'no Keras object'}"
            )
        elif misfit := _width_misfit(graph, record.node_id):
            yield Evidence(f"{record.node_path} {misfit}")


def _debug_info_is_stale(document: Document) -> bool:
    info, computation = document.debug_info, document.computation
    if not info or not computation:
        return False
    # A key is op@function, and the function is "" for a top-level op.
    keys = [*info.traces, *info.name_to_trace_id]
    functions = {key.rpartition("@")[2] for key in keys if "@" in key}
    # It is stale if it names functions and the graph has none of them.
    return any(functions) and functions.isdisjoint(computation.positions)


def _finding(context: Context, part: Part, effect: str, misfits: list[Evidence]) -> Finding:
    path = context.document.location.path / part
    damage = context.document.damage(part)
    cause = damage.cause if damage else "describes another model"
    evidence = [*context.about_files([path]), *misfits]
    return Finding(Code.STALE_METADATA, f"{path.name} {cause}, so {effect}.", evidence)


def stale_metadata(context: Context) -> Iterator[Finding]:
    """Report Keras metadata that is damaged or another model's, and another's debug info."""
    document = context.document
    if not context.sound_graph():
        return
    misfits = list(_keras_misfits(document))
    stale_debug_info = _debug_info_is_stale(document)
    damage = document.damage(Part.KERAS_METADATA)
    # One code covers all Keras metadata that does not fit the graph, even if it cannot be decoded.
    # Other checks report an LFS pointer, and debug info that is damaged.
    if misfits or (damage and damage.code != "lfs-pointer"):
        yield _finding(context, Part.KERAS_METADATA, "Keras's load_model will fail", misfits)
    if stale_debug_info:
        yield _finding(context, Part.DEBUG_INFO, "its source lines are wrong", [])
