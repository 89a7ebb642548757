"""Word the versions of a serving repository."""

from savedmodel_explorer.analysis.folders.contents import RepositoryContents
from savedmodel_explorer.base.text import size_text, time_text
from savedmodel_explorer.presentation.blocks.kinds import Block, Table, Title


def repository_blocks(contents: RepositoryContents) -> list[Block]:
    """Tabulate every version with its state, time, size and TensorFlow release."""
    rows = [
        [
            member.model,
            member.name,
            member.state,
            time_text(member.written),
            size_text(member.size or 0),
            member.writer,
        ]
        for member in contents.versions
    ]
    headings = ["Model", "Version", "", "Written", "Size", "TensorFlow"]
    return [
        Title(f"{contents.location.shown_path}: serving repository"),
        Table(headings, rows, numeric=[4]),
    ]
