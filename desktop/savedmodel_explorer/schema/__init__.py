"""Protobuf messages, element types and op tables: what TensorFlow's files are made of."""
