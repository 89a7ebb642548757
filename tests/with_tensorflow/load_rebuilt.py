"""Load each rebuilt copy in TensorFlow or Keras, and compare it with its source."""

import json
import sys

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from load_copies import feed

v1 = tf.compat.v1


def close(got, wanted):
    if np.asarray(wanted).dtype.kind in "fc":
        np.testing.assert_allclose(got, wanted, 1e-4, 1e-5)
    else:
        np.testing.assert_equal(got, wanted)


def in_a_session(path, key, feeds=None):
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], path).signature_def[key]
        if feeds is None:
            specs = {
                name: tf.TensorSpec(p.tensor_shape, p.dtype) for name, p in signature.inputs.items()
            }
            feeds = {name: feed(spec, name) for name, spec in specs.items()}
        fed = {port.name: feeds[name] for name, port in signature.inputs.items()}
        return feeds, session.run(
            {name: port.name for name, port in signature.outputs.items()}, fed
        )


def in_python(path, key, feeds):
    model = tf.saved_model.load(path, ["serve"])
    keys = model.signatures[key].structured_input_signature[1]
    outputs = model.signatures[key](**{name: tf.constant(feeds[name]) for name in keys})
    return {name: value.numpy() for name, value in outputs.items()}


def frozen(path, feeds, keys):
    graph = v1.GraphDef.FromString(open(path, "rb").read())  # noqa: SIM115
    fed = {f"{name}:0": feeds[name] for name in feeds if any(op.name == name for op in graph.node)}
    with tf.Graph().as_default(), v1.Session() as session:
        v1.import_graph_def(graph, name="")
        session.run({key: f"{key}:0" for key in keys}, fed)
        first = session.run({key: f"{key}:0" for key in keys}, fed)
    wrapped = v1.wrap_function(lambda: v1.import_graph_def(graph, name=""), [])
    second = wrapped.prune(list(fed), [f"{key}:0" for key in keys])(*map(tf.constant, fed.values()))
    return [first, {key: value.numpy() for key, value in zip(keys, second, strict=True)}]


def keras_layer(package, path, name, feeds):
    """Return what a layer gives within the whole model."""
    model = package.models.load_model(path, compile=False)
    inputs = [tf.constant(feed(tf.TensorSpec(x.shape, x.dtype), "x")) for x in model.inputs]
    part = package.Model(model.inputs, model.get_layer(name).output) if name else model
    return feeds or inputs, tf.nest.flatten(part(feeds or inputs, training=False))[0]


def check(case):
    source, copy, key = case["source"], case["copy"], case.get("key")
    if package := {"keras": keras, "tf_keras": tf_keras}.get(case.get("package")):
        feeds, wanted = keras_layer(package, source, case.get("layer"), None)
        close(keras_layer(package, copy, None, feeds)[1], wanted)
        return
    feeds, wanted = in_a_session(copy if case["edit"] == "input-shape" else source, key)
    if case["edit"] == "input-shape":
        wanted = in_a_session(source, key, feeds)[1]
    if layer := case.get("layer"):
        inputs = list(map(tf.constant, feeds.values()))
        wanted = {layer: keras_layer(keras, case["reference"], layer, inputs)[1].numpy()}
    if copy.endswith(".pb"):
        answers = frozen(copy, feeds, list(wanted))
    else:
        answers = [in_a_session(copy, key, feeds)[1], in_python(copy, key, feeds)]
    for answer in answers:
        if layer:
            # A layer that also gives its state has several outputs.
            shape = wanted[layer].shape
            answer = {layer: next(x for x in answer.values() if x.shape == shape)}
        assert answer.keys() == wanted.keys()
        for name in wanted:
            close(answer[name], wanted[name])


failures = []
for case in json.load(sys.stdin):
    try:
        check(case)
    except Exception as error:
        failures.append(
            f"{case['edit']} of {case['source']}: {type(error).__name__} {str(error)[-500:]}"
        )
print(json.dumps(failures))
