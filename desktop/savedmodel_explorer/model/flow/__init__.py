"""The flow is what an entry point computes: one typed graph, with its calls inlined."""
