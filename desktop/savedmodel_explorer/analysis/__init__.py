"""Questions asked of documents. The window and the commands share these answers."""
