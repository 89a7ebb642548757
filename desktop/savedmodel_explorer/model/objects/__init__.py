"""The objects view holds the stored object graph, field for field."""
