"""What TensorFlow's files are made of: messages, element types and ops."""
