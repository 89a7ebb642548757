"""Check that every lookup table will be filled, and with what its author meant."""

import os
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, NotRun
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.vocabulary_file import Refused, misreading, read_table
from savedmodel_explorer.model.ops.paths import PathSource
from savedmodel_explorer.model.ops.tables import FROM_TEXT_FILE, text_layout
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.model.vocabularies.from_layers import lookup_layers


def _refused_delimiter(fill: Op, delimiter: bytes) -> Finding:
    message = f"{fill.name} has a delimiter of {len(delimiter):,} bytes, so loading fails."
    fix = "Export the model again with a delimiter of one byte."
    return Finding(Code.VOCABULARY_REFUSED, message, [Evidence(fill.name, fill.ref)], fix)


def vocabulary_files(context: Context) -> Iterator[Finding]:
    """Report vocabulary assets that a table would refuse or misread."""
    document = context.document
    if not context.sound_graph() or not document.paths:
        return
    assets = {asset.filename: asset.path for asset in document.assets}
    # Each asset is read once for each layout in which an op fills a table from it.
    readings = {}
    for table in document.tables:
        for fill in table.fills:
            if fill.kind not in FROM_TEXT_FILE:
                continue
            layout = text_layout(table, fill)
            if len(layout.delimiter) != 1:
                yield _refused_delimiter(fill, layout.delimiter)
                continue
            filename = fill.input(1)
            for origin in document.paths.of(filename):
                if origin.source == PathSource.ASSET:
                    readings[origin.text, layout] = fill
    reported = set()
    for (name, layout), fill in readings.items():
        path = assets[name]
        # Other checks report a file that is absent, or that is an LFS pointer.
        if name in reported or not path or not os.path.isfile(path):
            continue
        data = files.read_whole(path)
        if sniff.is_lfs_pointer(data):
            continue
        code = Code.VOCABULARY_MISREAD
        cause = misreading(data)
        try:
            read_table(data, layout)
        except Refused as refusal:
            code = Code.VOCABULARY_REFUSED
            encoding_note = " (it is UTF-16)" if "UTF-16" in cause else ""
            cause = f"{refusal}{encoding_note}, so loading fails"
        if cause:
            reported.add(name)
            evidence = [*context.about_files([path]), Evidence(f"{fill.name} reads it", fill.ref)]
            yield Finding(code, f"assets/{name} {cause}.", evidence)


def layer_vocabulary_files(context: Context) -> Iterator[Finding]:
    """Check the files in which a Keras archive keeps the vocabularies that were adapted."""
    document = context.document
    if not document.has_keras_config or not document.members:
        return
    for path, layer, name in lookup_layers(document):
        # Keras writes no file for a vocabulary that was passed to the layer.
        if layer.settings.get("vocabulary") is not None:
            continue
        # The file is named after the layer's group of weights, so without one its name is unknown.
        if layer.node is None:
            continue
        evidence = [Evidence("/".join(path), LayerRef(path))]
        if member := document.members.get(name):
            try:
                member.read().decode()
            except UnicodeDecodeError:
                message = f"The vocabulary of {layer.name} is not UTF-8. Keras reads it in the "
                message += "system's own code page, so it loads only on a system like its author's."
                fix = f"Convert {name} to UTF-8, and load the model with PYTHONUTF8=1."
                yield Finding(Code.VOCABULARY_MISREAD, message, evidence, fix)
        # Keras stores a size only once the layer has a vocabulary.
        elif layer.settings.get("vocabulary_size"):
            message = f"The vocabulary of {layer.name} is absent: there is no {name}."
            yield Finding(Code.ASSET_MISSING, message, evidence)


def unfilled(context: Context) -> Iterator[Finding]:
    """Report tables that a signature looks up in and that loading never fills."""
    document = context.document
    # A graph without the serve tag is loaded by its user's code, which may fill the tables.
    if not context.sound_graph() or "serve" not in document.tags:
        return
    if not (served := document.served):
        return
    if context.report.has(Code.DANGLING_NAME):
        raise NotRun("the graph names something that is absent")
    # Loading runs the saver's restore op as well as the init op, so either may fill a table.
    reaches = [reach for reach in (served, document.restore_reach) if reach]
    evidence = []
    for table in document.tables:
        is_filled = any(reach.first_run(fill) for fill in table.fills for reach in reaches)
        # A mutable table starts empty by design.
        if is_filled or table.is_mutable:
            continue
        for find in table.finds:
            if entry := served.first_run(find):
                evidence.append(Evidence(f"{entry} looks up in {table.name}", find.ref))
                break
    if evidence and context.report.has(Code.CUSTOM_OP):
        raise NotRun("a custom op may fill a table")
    if evidence:
        message = f"{evidence[0].text}, which loading never fills, so each call fails."
        command = "builder.add_meta_graph_and_variables(..., main_op=tf.tables_initializer())"
        yield Finding(Code.TABLE_NOT_INITIALIZED, message, evidence, command=command)
