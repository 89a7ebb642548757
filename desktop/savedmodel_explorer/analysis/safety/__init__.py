"""Say what loading or calling a model can do to the machine."""
