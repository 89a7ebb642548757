"""Say why a model will not load or serve. `runner.CHECKS` lists each check."""
