"""Read protobuf messages from files, and the tensors inside them."""
