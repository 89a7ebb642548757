"""Load each edited copy, and require the answers of its original, bit for bit."""

import json
import sys

import keras
import numpy as np
import tensorflow as tf
import tf_keras


def feed(spec, name):
    chance = np.random.default_rng(list(name.encode()))
    shape = [2 if size is None else size for size in spec.shape]
    if spec.dtype == tf.string:
        return np.full(shape, b"the", object)
    return chance.uniform(0, 2, shape).astype(spec.dtype.as_numpy_dtype)


def in_python(path, key, first_names):
    model = tf.saved_model.load(path, ["serve"])
    specs = model.signatures[key].structured_input_signature[1]
    inputs = {
        name: tf.constant(feed(spec, first_names.get(name, name))) for name, spec in specs.items()
    }
    return {name: value.numpy() for name, value in model.signatures[key](**inputs).items()}


def in_a_session(path, key, first_names):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], path).signature_def[key]
        feeds = {
            port.name: feed(
                tf.TensorSpec(port.tensor_shape, port.dtype), first_names.get(name, name)
            )
            for name, port in signature.inputs.items()
        }
        return session.run({name: port.name for name, port in signature.outputs.items()}, feeds)


def check_export(case):
    for run in (in_python, in_a_session):
        for key, first_key in case["signatures"].items():
            wanted, got = run(case["source"], first_key, {}), run(case["copy"], key, case["inputs"])
            got = {case["outputs"].get(name, name): value for name, value in got.items()}
            np.testing.assert_equal(got, wanted)
    if case["is_keras_2"]:
        models = [tf_keras.models.load_model(case[side]) for side in ("source", "copy")]
        np.testing.assert_equal(*(model.get_weights() for model in models))


def check_keras(case):
    original = tf_keras.models.load_model(case["reference"])
    x = feed(original.inputs[0], "x")
    copy = {"keras": keras, "tf_keras": tf_keras}[case["package"]].models.load_model(case["copy"])
    np.testing.assert_equal(copy.get_weights(), original.get_weights())
    np.testing.assert_allclose(copy(x), original(x), 1e-5, 1e-6)


def check_checkpoint(case):
    """The guide's model is restored under a new name, and without its optimizer."""
    wanted = tf.train.load_variable(case["source"], "net/l1/kernel/.ATTRIBUTES/VARIABLE_VALUE")
    layer = tf.train.Checkpoint(
        kernel=tf.Variable(tf.zeros_like(wanted)), bias=tf.Variable(tf.zeros(wanted.shape[1:]))
    )
    program = tf.train.Checkpoint(model=tf.train.Checkpoint(l1=layer))
    program.restore(tf.train.latest_checkpoint(case["copy"])).assert_consumed()
    np.testing.assert_equal(layer.kernel.numpy(), wanted)


if __name__ == "__main__":
    for given in json.load(sys.stdin):
        print(given, file=sys.stderr)
        globals()[f"check_{given['kind']}"](given)
