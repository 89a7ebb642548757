"""Write the JSON of `show`."""

from savedmodel_explorer.analysis.about.about import about
from savedmodel_explorer.analysis.folders.contents import Contents, RepositoryContents
from savedmodel_explorer.analysis.folders.members import VersionState
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.signatures import Encoding, Port, Signature, read_signatures
from savedmodel_explorer.presentation.answers.about import about_json
from savedmodel_explorer.presentation.answers.basics import Json, problems_json, shape_json
from savedmodel_explorer.schema import messages


def _location_json(where: Location) -> Json:
    return {"kind": where.kind.value, "path": str(where.shown_path)}


def _port_json(port: Port) -> Json:
    described: Json = {"name": port.name, "dtype": port.dtype, "shape": shape_json(port.shape)}
    if port.encoding != Encoding.DENSE:
        described["encoding"] = port.encoding.value
        described["parts"] = [_port_json(part) for part in port.parts]
    return described


def signature_json(signature: Signature) -> Json:
    """Give a signature's method, and the tensor name and type of each input and output."""
    return {
        "method_name": signature.method_name,
        "inputs": {key: _port_json(port) for key, port in signature.inputs.items()},
        "outputs": {key: _port_json(port) for key, port in signature.outputs.items()},
    }


def _meta_graph_json(meta: "messages.MetaGraphDef") -> Json:
    signatures = read_signatures(meta)
    return {
        "tags": list(meta.meta_info_def.tags),
        "tensorflow_version": meta.meta_info_def.tensorflow_version,
        "signatures": {key: signature_json(signature) for key, signature in signatures.items()},
    }


def model_json(contents: Contents) -> Json:
    """Describe one model: where it is, what it is, and its meta graphs."""
    document = contents.document
    graphs = [_meta_graph_json(meta) for meta in document.model.meta_graphs]
    for index, op_types in contents.op_types.items():
        graphs[index]["ops"] = op_types
    return _location_json(document.location) | {
        "about": about_json(about(document)),
        "meta_graphs": graphs,
        "others": [_location_json(other) for other in document.location.others],
        "problems": problems_json(contents.problems),
    }


def repository_json(contents: RepositoryContents) -> Json:
    """List the versions of each model in a serving repository."""
    versions: dict[str, list[Json]] = {}
    for member in contents.versions:
        versions.setdefault(member.model, []).append(
            {
                "path": str(member.location.shown_path),
                "tensorflow_version": member.writer,
                "version": member.number,
                "served": member.state == VersionState.SERVED,
                "bytes": member.size,
            }
        )
    return _location_json(contents.location) | {
        "meta_graphs": [],  # A repository has none, but its answer has this key as a model's does.
        "models": [{"name": name, "versions": rows} for name, rows in versions.items()],
        "problems": problems_json(contents.problems),
    }


def show_json(contents: Contents | RepositoryContents) -> Json:
    """Describe a model or a serving repository, whichever the contents are."""
    return model_json(contents) if isinstance(contents, Contents) else repository_json(contents)
