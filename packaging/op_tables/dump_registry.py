"""Print the op registry of the TensorFlow in this interpreter, as JSON.

Runs on Python 3.7 and TensorFlow 1.15 or later. `make_op_table.py` calls it once per release.
"""

import json

import tensorflow as tf
from tensorflow.core.framework import kernel_def_pb2, op_def_pb2

try:
    from tensorflow.python.client import pywrap_tf_session as c_api
except ImportError:
    from tensorflow.python import pywrap_tensorflow as c_api


def ignores_unknown_attributes() -> bool:
    v1 = tf.compat.v1
    with v1.Graph().as_default() as graph:
        tf.identity(tf.constant(1.0), name="probe")
    definition = graph.as_graph_def()
    definition.node[-1].attr["from_the_future"].b = True
    try:
        with v1.Graph().as_default(), v1.Session() as session:
            v1.import_graph_def(definition, name="")
            session.run("probe:0")
    except (ValueError, tf.errors.OpError):
        return False
    return True


def ops_with_cpu_kernel() -> set:
    listed = kernel_def_pb2.KernelList.FromString(
        c_api.TF_GetBuffer(c_api.TF_GetAllRegisteredKernels())
    )
    return {kernel.op for kernel in listed.kernel if kernel.device_type in ("CPU", "DEFAULT")}


def describe(op: op_def_pb2.OpDef, on_cpu: set) -> dict:
    default_types = {a.name: a.default_value.type for a in op.attr if a.type == "type"}

    def argument(arg: op_def_pb2.OpDef.ArgDef) -> list:
        default_type = arg.type or default_types.get(arg.type_attr, 0)
        return [arg.name, arg.type_attr or arg.type_list_attr, default_type, arg.number_attr]

    return {
        "attributes": [attribute.name for attribute in op.attr],
        "outputs": [argument(out) for out in op.output_arg],
        "signature": [
            [argument(given) for given in op.input_arg],
            {attribute.name: attribute.type for attribute in op.attr},
        ],
        "defaults": {
            attribute.name: attribute.default_value.SerializeToString().hex()
            for attribute in op.attr
            if attribute.HasField("default_value")
        },
        "functions": [attribute.name for attribute in op.attr if "func" in attribute.type],
        "stateful": op.is_stateful,
        "on_cpu": op.name in on_cpu,
    }


def main() -> None:
    ops = op_def_pb2.OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    on_cpu = ops_with_cpu_kernel()
    registry = {
        "ignores_unknown_attributes": ignores_unknown_attributes(),
        "ops": {op.name: describe(op, on_cpu) for op in ops},
    }
    print(json.dumps(registry))


if __name__ == "__main__":
    main()
