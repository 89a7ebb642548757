"""These modules follow a training run across its checkpoints."""
