"""Turn a signature into a working call: a ready request, or a test run."""
