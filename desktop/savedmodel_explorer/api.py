"""The public Python API. All of it is kept working in later releases.

Every command imports this module, so each function imports what it needs only when it is called.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from savedmodel_explorer.model.document import Document

_Json = dict[str, Any]
_Path = str | os.PathLike[str]
_Tags = str | Sequence[str] | None


def open(path: _Path, tags: _Tags = None) -> "Model":
    """Open any path into a model. This raises ExplorerError if nothing can be read."""
    from savedmodel_explorer.model.opening import open_document

    return Model(open_document(path, tags))


@contextmanager
def _document_of(given: "Model | _Path", tags: _Tags) -> "Iterator[Document]":
    """Yield an open model's document, or open a path for the length of the block."""
    if isinstance(given, Model):
        yield given._document
    else:
        with closing(open(given, tags)) as model:
            yield model._document


def show(path: _Path, tags: _Tags = None, *, list_ops: bool = False) -> _Json:
    """Say what a path holds, which may be a serving repository."""
    from savedmodel_explorer.analysis.folders.contents import contents_of
    from savedmodel_explorer.locating.locate import locate
    from savedmodel_explorer.presentation.answers.show import show_json

    return show_json(contents_of(locate(path), tags, list_ops))


def check(
    path: _Path,
    tags: _Tags = None,
    *,
    quick: bool = False,
    runtime: str | None = None,
    ignore: Collection[str] = (),
    converters: Collection[str] = (),
) -> _Json:
    """Check a model, even one that does not open, or every model in a folder."""
    from savedmodel_explorer.analysis.folders.checking import check_path
    from savedmodel_explorer.presentation.answers.check import check_json

    return check_json(check_path(path, tags, quick, runtime, ignore, converters))


def scan(path: _Path, tags: _Tags = None, *, op_denylist: Collection[str] = ()) -> _Json:
    """Say what loading or calling a model, or each in a folder, can do to this machine."""
    from savedmodel_explorer.analysis.safety.scan import scan_path
    from savedmodel_explorer.presentation.answers.scan import scan_json

    return scan_json(scan_path(path, tags, op_denylist))


def explain(path: _Path, error: str, tags: _Tags = None) -> _Json:
    """Find the cause of a traceback or a server's log, even in a model that does not open."""
    from savedmodel_explorer.analysis.explaining.explain import explain_error
    from savedmodel_explorer.analysis.explaining.facts import Facts
    from savedmodel_explorer.presentation.answers.explain import explanation_json

    return explanation_json(explain_error(Facts.at_path(path, tags), error))


def timeline(folder: _Path) -> _Json:
    """Say how the weights moved over a training run, and which is the last good checkpoint."""
    from savedmodel_explorer.analysis.training.timeline import timeline_of
    from savedmodel_explorer.locating.locate import locate
    from savedmodel_explorer.presentation.answers.timeline import timeline_json

    return timeline_json(timeline_of(locate(folder)))


def diff(
    old: "Model | _Path",
    new: "Model | _Path",
    tags: _Tags = None,
    *,
    quick: bool = False,
    report: _Path | None = None,
    overwrite: bool = False,
) -> _Json:
    """Say what changed, and whether existing clients will break. `report` names an HTML file."""
    from savedmodel_explorer.analysis.diff.compare import compare
    from savedmodel_explorer.presentation.answers.diff import comparison_json

    with _document_of(old, tags) as before, _document_of(new, tags) as after:
        comparison = compare(before, after, quick)
        if report:
            from savedmodel_explorer.presentation.report import save_comparison

            save_comparison(comparison, Path(report), overwrite)
        return comparison_json(comparison)


def match(checkpoint: "Model | _Path", target: "Model | _Path", tags: _Tags = None) -> _Json:
    """Say what restoring the checkpoint into a program shaped like the target would do."""
    from savedmodel_explorer.analysis.restore.explain import explain
    from savedmodel_explorer.presentation.answers.match import outcome_json

    with _document_of(checkpoint, tags) as saved, _document_of(target, tags) as live:
        return outcome_json(explain(saved, live))


class Model:
    """An opened model, as `open` returns it.

    Its answers are plain data, the same as the commands' JSON.
    """

    def __init__(self, document: "Document") -> None:
        self._document = document

    def __repr__(self) -> str:
        return f"<Model {self.kind} {str(self.path)!r}>"

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the temporary copy of an archive. Other models hold nothing open."""
        self._document.close()

    @property
    def kind(self) -> str:
        """Name the kind of file or folder that holds the model."""
        return self._document.kind.value

    @property
    def path(self) -> Path:
        """Return where the model lies, as it is shown to the user."""
        return self._document.location.shown_path

    @property
    def tags(self) -> list[str]:
        """List the tags of the meta graph that was opened."""
        return self._document.tags

    @property
    def problems(self) -> list[_Json]:
        """List the damage that leaves other answers incomplete. No weights are read for it."""
        from savedmodel_explorer.model.parts import Part
        from savedmodel_explorer.presentation.answers.basics import problems_json

        return problems_json(self._document.problems(*Part))

    @property
    def signatures(self) -> dict[str, _Json]:
        """Describe each signature by its key. TensorFlow's internal ones are left out."""
        from savedmodel_explorer.presentation.answers.show import signature_json

        public = self._document.public_signatures
        return {signature.key: signature_json(signature) for signature in public}

    def summary(
        self, input_shapes: Mapping[str, Sequence[int | None]] | None = None, *, ops: bool = False
    ) -> _Json:
        """List the layers. `input_shapes` fixes unknown sizes, and `ops` adds op outputs."""
        from savedmodel_explorer.analysis.summary.summary import summarize
        from savedmodel_explorer.presentation.answers.summary import summary_json

        wanted = {key: tuple(shape) for key, shape in (input_shapes or {}).items()}
        return summary_json(summarize(self._document, wanted, ops))

    def picture(self, file: _Path, select: str | None = None, *, overwrite: bool = False) -> _Json:
        """Draw the architecture to .svg, .png or .pdf, and return its boxes and edges.

        Only PNG and PDF load Qt.
        """
        from savedmodel_explorer.gui.picture_files import save_picture
        from savedmodel_explorer.presentation.answers.picture import picture_json

        return picture_json(Path(file), save_picture(self._document, Path(file), select, overwrite))

    def objects(self) -> list[_Json]:
        """List every object of the object graph, with its fields."""
        from savedmodel_explorer.presentation.answers.objects import objects_json

        return list(objects_json(self._document))

    def concrete_functions(self) -> dict[str, _Json]:
        """Describe each trace of the saved functions, by its name."""
        from savedmodel_explorer.presentation.answers.objects import concrete_functions_json

        return concrete_functions_json(self._document)

    def tensors(self, *, stats: bool = False, sha256: bool = False) -> list[_Json]:
        """List the stored tensors, with statistics or a hash of the values if asked.

        A tensor that cannot be read has an "error"; a lost index raises ExplorerError.
        """
        from savedmodel_explorer.analysis.tensors.lookup import all_tensors
        from savedmodel_explorer.presentation.answers.tensors import named_tensor_json

        return [
            named_tensor_json(self._document, tensor, stats, sha256)
            for tensor in all_tensors(self._document)
        ]

    def tensor(self, key: str) -> "NDArray[Any]":
        """Read all values, and verify the checksum. `key` may also be a name or a path."""
        from savedmodel_explorer.analysis.tensors.lookup import find_tensor

        return find_tensor(self._document, key).array()

    def export(self, file: _Path, key: str | None = None, *, overwrite: bool = False) -> None:
        """Stream one tensor to .npy or .csv, or one or all to .npz or .safetensors."""
        from savedmodel_explorer.analysis.tensors.export import export_from

        export_from(self._document, key, Path(file), overwrite)

    def check(
        self, *, quick: bool = False, runtime: str | None = None, converters: Collection[str] = ()
    ) -> list[_Json]:
        """List the findings, errors first. Then come any obstacles to "tflite" or "onnx"."""
        from savedmodel_explorer.analysis.checks.runner import run_checks
        from savedmodel_explorer.analysis.converting.converters import conversions
        from savedmodel_explorer.presentation.answers.check import finding_json, obstacles_json

        report = run_checks(self._document, quick=quick, runtime=runtime)
        findings = [finding_json(finding, self._document) for finding in report.findings]
        return findings + obstacles_json(
            conversions(self._document, report.lets_python_load, converters)
        )

    def converters(self, names: Collection[str] = ("tflite", "onnx")) -> _Json:
        """Give each converter's verdict, with its obstacles or else the call that converts."""
        from savedmodel_explorer.analysis.checks.runner import run_checks
        from savedmodel_explorer.analysis.converting.converters import conversions
        from savedmodel_explorer.presentation.answers.check import conversions_json

        report = run_checks(self._document)
        return conversions_json(conversions(self._document, report.lets_python_load, names))

    def loaders(self) -> _Json:
        """Say which loaders take the model with their plain call, and give code that loads it."""
        from savedmodel_explorer.analysis.checks.runner import run_checks
        from savedmodel_explorer.analysis.loaders.loaders import loaders_of
        from savedmodel_explorer.presentation.answers.check import loaders_json

        return loaders_json(loaders_of(self._document, run_checks(self._document)))

    def scan(self) -> _Json:
        """Say what loading or calling the model can do to this machine, in any meta graph."""
        from savedmodel_explorer.analysis.safety.scan import scan_document
        from savedmodel_explorer.presentation.answers.scan import scan_json

        return scan_json([scan_document(self._document)])

    def vocabulary(
        self,
        find: str | None = None,
        id: int | None = None,
        *,
        nearest: int = 0,
        text: str | None = None,
    ) -> _Json:
        """List the vocabularies, look a token or an id up in each, and split a text."""
        from savedmodel_explorer.analysis.tokens.lookup import look_up
        from savedmodel_explorer.presentation.answers.vocabulary import vocabulary_json

        return vocabulary_json(look_up(self._document, find, id, nearest, text))

    def export_embedding(
        self, folder: _Path, name: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write a vocabulary and its embedding as the two files of the Embedding Projector."""
        from savedmodel_explorer.analysis.tensors.embeddings import export_for_projector
        from savedmodel_explorer.analysis.tokens.lookup import choose_vocabulary

        vocabulary = choose_vocabulary(self._document, name)
        export_for_projector(self._document, vocabulary, Path(folder), overwrite)

    def edit(
        self, out: _Path, edits: Sequence[tuple[str, str] | str], *, dry_run: bool = False
    ) -> _Json:
        """Write a changed copy. An edit is a flag's name, alone or paired with its value."""
        from savedmodel_explorer.editing.edits import parse_edit
        from savedmodel_explorer.editing.saving import edit_copy
        from savedmodel_explorer.presentation.answers.edit import edited_json

        wanted = [
            parse_edit(edit) if isinstance(edit, str) else parse_edit(*edit) for edit in edits
        ]
        return edited_json(edit_copy(self._document, wanted, Path(out), dry_run))

    def sizes(self) -> _Json:
        """Say where the bytes on disk go, by class and by object."""
        from savedmodel_explorer.analysis.sizes.breakdown import sizes
        from savedmodel_explorer.presentation.answers.sizes import sizes_json

        return sizes_json(sizes(self._document))

    def request(self, signature: str | None = None) -> _Json:
        """Write a TensorFlow Serving request. Nothing is sent."""
        from savedmodel_explorer.presentation.answers.request import any_request_json

        return any_request_json(self._export_to_call(), signature)

    def validate_request(self, body: str | bytes) -> _Json:
        """Say whether a server would take this REST body, and what is wrong with it."""
        from savedmodel_explorer.analysis.calls.validation import request_faults
        from savedmodel_explorer.presentation.answers.request import faults_json

        return faults_json(request_faults(self._export_to_call(), body))

    def save_warmup(
        self, file: _Path, signature: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write a warm-up file with one sample request, outside the model."""
        from savedmodel_explorer.analysis.calls.sample import sample_call
        from savedmodel_explorer.analysis.calls.warmup_file import save_warmup

        save_warmup(sample_call(self._export_to_call(), signature), Path(file), overwrite)

    def save_report(self, file: _Path, *, overwrite: bool = False) -> None:
        """Check the model in full, and write the HTML page that `check --report` writes."""
        from savedmodel_explorer.analysis.checks.runner import run_checks
        from savedmodel_explorer.formats import writing
        from savedmodel_explorer.locating import guard
        from savedmodel_explorer.presentation.report import document_page

        guard.require_outside(self._document.location, Path(file))
        with writing.replacing(Path(file), overwrite) as stream:
            stream.write(document_page(self._document, run_checks(self._document)))

    def explain(self, error: str) -> _Json:
        """Find the cause, in this model, of a traceback or a server's log."""
        from savedmodel_explorer.analysis.explaining.explain import explain_error
        from savedmodel_explorer.analysis.explaining.facts import Facts
        from savedmodel_explorer.presentation.answers.explain import explanation_json

        return explanation_json(explain_error(Facts.of_document(self._document), error))

    def run(
        self,
        inputs: Mapping[str, Any] | _Path | None = None,
        signature: str | None = None,
        *,
        python: str = "",
        seed: int | None = None,
        twice: bool = False,
        compare: "Model | None" = None,
        timeout: float = 120,
        text: str | None = None,
        pixels: str = "0-255",
        tokenizer: _Path | None = None,
        sample_rate: int | None = None,
    ) -> _Json:
        """Run one inference in a Python that has TensorFlow. This executes the model's code."""
        from savedmodel_explorer.analysis.calls.given import given_in_python
        from savedmodel_explorer.analysis.calls.sample import sample_call
        from savedmodel_explorer.analysis.calls.trial import Options, try_out
        from savedmodel_explorer.presentation.answers.run import trial_json

        other = compare._export_to_call() if compare else None
        given = given_in_python(inputs, text, seed, pixels, tokenizer, sample_rate)
        options = Options(python, given, twice, other, timeout)
        return trial_json(try_out(sample_call(self._export_to_call(), signature), options))

    def predict(
        self,
        inputs: Mapping[str, Any] | _Path | None = None,
        signature: str | None = None,
        *,
        text: str | None = None,
        seed: int | None = None,
        pixels: str = "0-255",
        tokenizer: _Path | None = None,
        sample_rate: int | None = None,
        labels: _Path | None = None,
        layers: bool = False,
        layer: str | None = None,
        compare: "Model | None" = None,
        timeout: float = 120,
        memory: float = 4,
    ) -> _Json:
        """Compute the answer without TensorFlow, in a worker process. `memory` is its cap in GB.

        `inputs` is the path of a file or a folder, or maps keys to arrays and `pathlib.Path`s.
        """
        from savedmodel_explorer.analysis.calls.given import given_in_python
        from savedmodel_explorer.analysis.predicting.prediction import Question, Source, predict
        from savedmodel_explorer.base.child_calls import Caps
        from savedmodel_explorer.presentation.answers.predict import prediction_json

        question = Question(
            Source.of(self._export_to_call()),
            given_in_python(inputs, text, seed, pixels, tokenizer, sample_rate),
            signature,
            wants_layers=layers,
            kept_layer=layer,
            other=Source.of(compare._export_to_call()) if compare else None,
            labels=Path(labels) if labels else None,
        )
        return prediction_json(predict(question, Caps(timeout, int(memory * 10**9))))

    def _export_to_call(self) -> "Document":
        """Return the document to call: this one, or a callable model that was found with it."""
        from savedmodel_explorer.model.opening import callable_member, read_document

        where = callable_member(self._document.location)
        return self._document if where is self._document.location else read_document(where)
