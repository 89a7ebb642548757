"""From a signature to a working call: ready requests, and a test run."""
