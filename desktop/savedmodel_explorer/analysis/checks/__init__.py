"""Why a model will not load or serve. `runner.CHECKS` registers each check."""
