"""Answer questions about documents as plain data, with a package for each question."""
