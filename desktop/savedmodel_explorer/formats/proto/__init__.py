"""These modules read protobuf messages from files, and the tensors inside them."""
