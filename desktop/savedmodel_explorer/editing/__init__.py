"""Write a changed copy of a model. The original is never touched."""
