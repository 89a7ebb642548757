"""Each package here answers one question about documents, as plain data."""
