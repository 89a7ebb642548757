"""The stored tensors: a list, statistics or hashes, the values of one, or an export."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import TENSORS
from savedmodel_explorer.presentation.answers import listings
from savedmodel_explorer.text import counted, figure_text, shape_text, size_text

_FIGURES = ("min", "max", "mean", "std", "zeros", "nan", "inf")


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--stats", action="store_true", help="add min, max, mean, std, zeros, NaN, Inf"
    )
    parser.add_argument("--hash", action="store_true", help="add the SHA-256 of the values")
    parser.add_argument("--key", help="one tensor, by its key or its object's path")
    parser.add_argument("--out", type=Path, metavar="FILE", help="export to .npy, .npz or .csv")
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file")


def _print_rows(rows: list[dict[str, Any]], options: Namespace) -> None:
    figures = _FIGURES if options.stats else ()
    table = [["key", "dtype", "shape", "bytes", *figures, "sha256" * options.hash]]
    for row in rows:
        stats = [figure_text(row.get("stats", {}).get(name)) for name in figures]
        last = row["error"]["code"] if "error" in row else row.get("sha256", "")
        table.append(
            [row["key"], row["dtype"], shape_text(row["shape"]), f"{row['bytes']:,}", *stats, last]
        )
    terminal.print_table(table, range(3, 4 + len(figures)))
    if options.key is None:
        terminal.say(f"{counted(len(rows), 'tensor')}, {size_text(sum(r['bytes'] for r in rows))}")


def _print_values(tensor: Tensor) -> None:
    from savedmodel_explorer.analysis.tensors.values import preview_text

    terminal.say_lines(preview_text(tensor))


def run(options: Namespace) -> int:
    job = terminal.progress()
    document = common.open_named(common.model_path(options), options, job)
    if options.out:
        from savedmodel_explorer.analysis.tensors.export import export_from

        chosen = export_from(document, options.key, options.out, options.overwrite, job)
    elif options.key is not None:
        chosen = [listings.find_tensor(document, options.key)]
    else:
        chosen = listings.all_tensors(document)
    previews = options.key is not None and not options.out and not options.json
    job.begin(
        "Reading tensors", sum(t.nbytes for t in chosen) * max(1, options.stats + options.hash)
    )
    rows = [listings.tensor_json(t, options.stats or previews, options.hash, job) for t in chosen]
    failures = list(dict.fromkeys(row["error"]["message"] for row in rows if "error" in row))
    if not options.json:
        _print_rows(rows, options)
        if previews and not failures:
            _print_values(chosen[0])
        for message in failures[:10]:
            terminal.warn(message)
    problems = common.problems_of(document, TENSORS) if options.key is None else []
    return max(common.finish(options, {"tensors": rows}, problems), int(bool(failures)))
