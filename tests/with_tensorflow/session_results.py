"""Print a digest of what each SavedModel answers in a session, or null where it fails."""

import hashlib
import json
import sys

import numpy as np
import tensorflow.compat.v1 as tf


def result(path):
    with tf.Graph().as_default(), tf.Session() as session:
        signatures = tf.saved_model.load(session, ["serve"], path).signature_def
        public = sorted(key for key in signatures if not key.startswith("__"))
        signature = signatures["serving_default" if "serving_default" in public else public[0]]
        chance, feeds = np.random.default_rng(0), {}
        for _, port in sorted(signature.inputs.items()):
            shape = [3 if dim.size < 0 else dim.size for dim in port.tensor_shape.dim]
            feeds[port.name] = chance.uniform(0, 3, shape)
        names = [port.name for _, port in sorted(signature.outputs.items())]
        return hashlib.sha256(b"".join(v.tobytes() for v in session.run(names, feeds))).hexdigest()


def result_or_nothing(path):
    try:
        return result(path)
    except (ValueError, TypeError, tf.errors.OpError):
        return None


print(json.dumps([result_or_nothing(path) for path in sys.argv[1:]]))
