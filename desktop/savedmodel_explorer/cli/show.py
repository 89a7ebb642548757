"""What a model is, and its signatures. With saved_model_cli's flags, prints its text."""

from argparse import ArgumentParser, Namespace
from typing import Any

from savedmodel_explorer.cli import common, saved_model_cli, terminal
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.locating import location
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import GRAPH, TENSORS, Document
from savedmodel_explorer.model.opening import default_member, read_document
from savedmodel_explorer.presentation.answers import listings
from savedmodel_explorer.text import counted, listed, size_text, time_text


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--all", action="store_true", help="every meta graph, signature and function"
    )
    parser.add_argument("--signature_def", metavar="KEY", help="one signature")
    parser.add_argument("--list_ops", action="store_true", help="the op types in use")


def run(options: Namespace) -> int:
    job = terminal.progress()
    where = locate(common.model_path(options), job)
    as_tensorflow = not options.json and (options.dir or options.all or options.signature_def)
    if where.kind == location.REPOSITORY and not as_tensorflow:
        return _show_repository(where, options)
    document = read_document(default_member(where), options.tag_set, job)
    problems = common.problems_of(
        document, GRAPH if document.meta or document.is_saved_model else TENSORS
    )
    if options.signature_def is not None and options.signature_def not in document.signatures:
        choices = f"Use one of: {listed(document.signatures, 20) or '(none)'}."
        raise (
            problems[0]
            if problems
            else wrong_call(f"There is no signature {options.signature_def!r}", choices)
        )
    ops = {}
    if options.list_ops or options.all:
        for index in range(len(document.model.meta_graphs)):
            computation = listings.computation_of(document, index)
            ops[index] = computation.op_types()
            problems += list(computation.problems.values())[:1]
    if as_tensorflow:
        if not document.meta:
            cause = f"{document.location.title} has no meta graph"
            raise (
                problems[0]
                if problems
                else wrong_call(cause, "Call `show PATH` with no other flag.")
            )
        terminal.say_lines("\n".join(saved_model_cli.show(document, options, ops)))
    elif not options.json:
        _print_summary(document, ops.get(document.meta_index))
    return common.finish(options, _answer(document, ops) if options.json else {}, problems)


def _answer(document: Document, ops: dict[int, list[str]]) -> dict[str, Any]:
    graphs = [listings.meta_graph_json(meta) for meta in document.model.meta_graphs]
    for index, types in ops.items():
        graphs[index]["ops"] = types
    others = [listings.location_json(other) for other in document.location.others]
    return listings.location_json(document.location) | {"meta_graphs": graphs, "others": others}


def _print_summary(document: Document, ops: list[str] | None) -> None:
    from savedmodel_explorer.analysis.summary import overview
    from savedmodel_explorer.analysis.training import history

    terminal.say(str(document.location.shown_path), "heading")
    terminal.say(overview.summary_line(document, overview.totals(document)))
    if document.keras:
        terminal.say(overview.KERAS_ADVICE)
    for signature in document.public_signatures:
        terminal.say()
        terminal.say(f"{signature.key}  ({signature.method_name or 'no method'})", "heading")
        sides = (("input", signature.inputs), ("output", signature.outputs))
        rows = [(side, key, port.type_text) for side, own in sides for key, port in own.items()]
        terminal.print_table(rows, indent="  ")
    terminal.print_table(overview.graph_ends(document)[:48], indent="  ")
    if document.is_saved_model and document.meta and not document.public_signatures:
        terminal.say("It has no signatures.")
    if len(document.model.meta_graphs) > 1:
        tag_sets = (",".join(meta.meta_info_def.tags) for meta in document.model.meta_graphs)
        terminal.say_lines(f"\nPick a meta graph with --tag_set: {' or '.join(tag_sets)}")
    if (folder := history.folder_of(document)) and len(folder.checkpoints) > 1:
        terminal.say_lines(f"\n{counted(len(folder.checkpoints), 'checkpoint')} in this folder:")
        kept = [
            (n, size_text(k.size), "latest" * folder.is_named_latest(k))
            for n, k in folder.checkpoints.items()
        ]
        terminal.print_table(kept, [1], "  ")
    if ops is not None:
        terminal.say_lines(f"\nOps: {', '.join(ops)}")
    if document.location.others:
        terminal.say_lines("\nAlso here:")
        others = [
            (location.KIND_NAMES[o.kind], str(o.shown_path)) for o in document.location.others
        ]
        terminal.print_table(others, indent="  ")
    if document.is_saved_model and TENSORS in document.problems:
        terminal.warn(str(document.problems[TENSORS]))


def _show_repository(where: Location, options: Namespace) -> int:
    from savedmodel_explorer.locating import repository

    models, rows = [], [("Model", "Version", "", "Written", "Size", "TensorFlow")]
    problems: list[ExplorerError] = []
    for model in repository.served_models(where):
        versions = []
        for version in model.versions:
            size, written = repository.size_and_time(version.location)
            writer = ""
            try:
                document = None if version.ignored else read_document(version.location)
                writer = document.tensorflow_version if document else ""
                problems += common.problems_of(document, GRAPH) if document else []
            except ExplorerError as error:
                problems.append(error)
            state = "ignored" if version.ignored else "served" * (version is model.served)
            name = version.location.path.name
            rows.append((model.name, name, state, time_text(written), size_text(size), writer))
            facts = {"version": version.number, "served": state == "served", "bytes": size}
            versions.append(
                {"path": str(version.location.shown_path), "tensorflow_version": writer} | facts
            )
        models.append({"name": model.name, "versions": versions})
    if not options.json:
        terminal.say(f"{where.shown_path}: serving repository", "heading")
        terminal.print_table(rows, [4])
    answer = listings.location_json(where) | {"meta_graphs": [], "models": models}
    return common.finish(options, answer, problems)
