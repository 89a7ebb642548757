"""The decoded document: objects, functions, signatures, tensors and assets."""
