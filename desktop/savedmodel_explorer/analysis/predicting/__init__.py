"""Compute a model's answer with the program's own engine, and judge what each layer gives."""
