"""Run under TensorFlow: execute each Python snippet, and feed each REST body to its signature."""

import base64
import json
import sys

import tensorflow as tf


def decoded(value):
    if isinstance(value, list):
        return [decoded(item) for item in value]
    return base64.b64decode(value["b64"]) if isinstance(value, dict) else value


def try_body(model, body):
    function = model.signatures[body["signature_name"]]
    specs = function.structured_input_signature[1]
    rows = body.get("instances")
    columns = {key: [row[key] for row in rows] for key in rows[0]} if rows else body["inputs"]
    assert columns.keys() == specs.keys()
    tensors = {key: tf.constant(decoded(value), specs[key].dtype) for key, value in columns.items()}
    assert all(specs[key].is_compatible_with(tensor) for key, tensor in tensors.items())
    assert function(**tensors)


def try_grpc(snippet, body):
    """Up to where it would connect, with TensorFlow Serving's own message classes."""
    names = {}
    exec(snippet.partition("with grpc.")[0], names)
    assert (
        names["request"].inputs.keys() == (body.get("instances") or [body.get("inputs")])[0].keys()
    )


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        cases = json.load(file)
    for case in cases:
        print(case["model"], file=sys.stderr)
        names = {}
        exec(case["snippets"]["python"], names)
        assert names["outputs"]
        try_body(names["model"], case["body"])
        try_grpc(case["snippets"]["grpc"], case["body"])
    print(f"{len(cases)} requests accepted")
