"""Follow a training run across its checkpoints."""
