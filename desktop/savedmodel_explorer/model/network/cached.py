"""Build a document's network on first use, and import the code that builds it only then."""

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Network, every_layer


@once_per_owner
def network_of(document: Document) -> Network:
    """Return a document's network for the input shapes that it declares, built once."""
    from savedmodel_explorer.model.network.building import build_network

    return build_network(document, {})


def network_with_steps(document: Document) -> Network:
    """Return a network whose layers know their tensors in the main flow."""
    from savedmodel_explorer.model.network.building import build_network

    network = network_of(document)
    # A network that its configuration describes fully is built without following the flow.
    has_steps = any(layer.tensors for layer in network.model.layers)
    return network if has_steps else build_network(document, {}, needs_steps=True)


@once_per_owner
def layer_paths(document: Document) -> dict[int, tuple[str, ...]]:
    """Map each layer's object, and each of its weights, to the layer's path."""
    paths: dict[int, tuple[str, ...]] = {}
    for path, layer in every_layer(network_of(document).model.layers):
        nodes = [layer.node, *(weight.node for weight in layer.own_weights)]
        # Node 0 is the root, which also stands in for a weight that has no object.
        paths |= {node: path for node in nodes if node}
    return paths
