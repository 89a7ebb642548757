"""Make a test run as the user asks: perhaps twice, perhaps beside another version."""

from dataclasses import dataclass, field
from typing import Any

from savedmodel_explorer.analysis.calls import inputs, run
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.calls.sample import Call, sample_call
from savedmodel_explorer.model.document import Document

Differences = dict[str, dict[str, Any]]
"""A description and any figures for each output that differs, by its key."""


@dataclass
class Options:
    """The settings of a test run."""

    python: str = ""
    given: Given = field(default_factory=Given)
    twice: bool = False
    other: Document | None = None
    seconds: float = run.DEFAULT_SECONDS


@dataclass
class Trial:
    """A finished test run, with its inputs and the comparisons that were asked for."""

    result: run.RunResult
    feeds: inputs.Feeds
    between_runs: Differences | None = None
    """This and `against_other` are None if not asked for, and empty if no output differs."""
    against_other: Differences | None = None

    @property
    def outputs(self) -> run.Outputs:
        """The outputs of the first run."""
        return self.result.runs[0]

    def conclusions(self) -> list[str]:
        """Say for each comparison which outputs differ, or that none does."""
        lines = []
        for differences, same, differ in (
            (self.between_runs, "Two runs gave the same outputs.", "Not deterministic"),
            (self.against_other, "The other model gives the same outputs.", "Other model"),
        ):
            if differences:
                for key, difference in differences.items():
                    lines.append(f"{differ}: {key}: {difference['summary']}.")
            elif differences is not None:
                lines.append(same)
        return lines


def try_out(call: Call, options: Options) -> Trial:
    """Run a call in TensorFlow, and compare it with a second run or another model if asked."""
    feeds = inputs.feeds(call, options.given)
    other = sample_call(options.other, call.signature.key) if options.other else None
    # The other model gets the very same arrays, checked against its own signature.
    other_feeds = inputs.feeds(other, Given(dict(feeds.arrays))).arrays if other else {}
    python = run.find_python(options.python)
    repeats = 2 if options.twice else 1
    trial = Trial(run.run(call, feeds.arrays, python, repeats, options.seconds), feeds)
    if options.twice:
        trial.between_runs = run.output_differences(*trial.result.runs)
    if other:
        second = run.run(other, other_feeds, python, 1, options.seconds)
        trial.against_other = run.output_differences(trial.outputs, second.runs[0])
    return trial
