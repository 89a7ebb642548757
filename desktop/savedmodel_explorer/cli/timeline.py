"""Say how the weights moved over a training run, and which is the last good checkpoint."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.training.timeline import timeline_of
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.presentation.answers.timeline import timeline_json
from savedmodel_explorer.presentation.blocks.timeline import timeline_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `timeline` command."""
    common.add_model(parser, tags_meaning="has no effect, since only the weights are read")


def run(options: Namespace) -> int:
    """Print the timeline, and return 1 for an anomaly, an unread checkpoint or faulty state."""
    timeline = timeline_of(locate(common.model_path(options)))
    if options.json:
        terminal.print_json(timeline_json(timeline))
    else:
        terminal.print_blocks(timeline_blocks(timeline))
    return 1 if timeline.first_anomaly or timeline.gaps or timeline.has_faulty_state else 0
