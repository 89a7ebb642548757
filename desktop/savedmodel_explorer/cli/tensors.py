"""List the stored tensors, with statistics or hashes; or print one, or export them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.tensors.lookup import all_tensors, find_tensor
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, figure_text, shape_text, size_text
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.presentation.answers.basics import Json, problems_json
from savedmodel_explorer.presentation.answers.tensors import named_tensor_json
from savedmodel_explorer.presentation.blocks.kinds import Block, Paragraph, Table, muted
from savedmodel_explorer.presentation.rows.tensor_table import FIGURES

_MOST_FAILURES_SHOWN = 10


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `tensors` command."""
    common.add_model(parser)
    parser.add_argument(
        "--stats", action="store_true", help="add min, max, mean, std, zeros, NaN, Inf"
    )
    parser.add_argument("--hash", action="store_true", help="add the SHA-256 of the values")
    parser.add_argument("--key", help="one tensor, by its name, key or object path")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="export to .npy, .npz, .csv or .safetensors"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file")


def _print_rows(rows: list[Json], options: Namespace) -> None:
    figures = list(FIGURES) if options.stats else []
    headings = [
        "name",
        "dtype",
        "shape",
        "bytes",
        *figures,
        # The column is there even without hashes, since it also holds the code of an error.
        "sha256" if options.hash else "",
        "key",
    ]
    cells = []
    for row in rows:
        stats = [figure_text(row.get("stats", {}).get(name)) for name in figures]
        error_or_hash = row["error"]["code"] if "error" in row else row.get("sha256", "")
        size = f"{row['bytes']:,}"
        cells.append(
            [
                row["name"],
                row["dtype"],
                shape_text(row["shape"]),
                size,
                *stats,
                error_or_hash,
                muted(row["key"]),
            ]
        )
    bytes_column = headings.index("bytes")
    numeric_columns = range(bytes_column, bytes_column + 1 + len(figures))
    blocks: list[Block] = [Table(headings, cells, numeric_columns)]
    if options.key is None:
        total = size_text(sum(row["bytes"] for row in rows))
        blocks.append(Paragraph(f"{counted(len(rows), 'tensor')}, {total}"))
    terminal.print_blocks(blocks)


def _print_values(tensor: Tensor) -> None:
    from savedmodel_explorer.analysis.tensors.values import preview_text

    terminal.say_lines(preview_text(tensor))


def run(options: Namespace) -> int:
    """List, print or export tensors, and return 1 if any could not be read."""
    document = common.open_named(common.model_path(options), options)
    if options.out:
        from savedmodel_explorer.analysis.tensors.export import export_from

        chosen = export_from(document, options.key, options.out, options.overwrite)
    elif options.key is not None:
        chosen = [find_tensor(document, options.key)]
    else:
        chosen = all_tensors(document)
    shows_values = options.key is not None and not options.out and not options.json
    # The statistics read every value, and so find damage outside the corner that is printed.
    wants_stats = options.stats or shows_values
    # The statistics and the hash each read the values once.
    passes = 2 if wants_stats and options.hash else 1
    jobs.begin("Reading tensors", sum(tensor.nbytes for tensor in chosen) * passes)
    rows = [named_tensor_json(document, tensor, wants_stats, options.hash) for tensor in chosen]
    failures = list(dict.fromkeys(row["error"]["message"] for row in rows if "error" in row))
    # The answer for one tensor is complete, whatever is wrong with the others.
    problems = document.problems(Part.TENSORS) if options.key is None else []
    if options.json:
        terminal.print_json({"tensors": rows, "problems": problems_json(problems)})
    else:
        _print_rows(rows, options)
        if shows_values and not failures:
            _print_values(chosen[0])
        for message in failures[:_MOST_FAILURES_SHOWN]:
            terminal.warn(message)
    damage_status = common.warn_of(problems)
    return 1 if failures else damage_status
