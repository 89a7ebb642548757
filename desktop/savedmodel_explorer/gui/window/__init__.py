"""Make the main window: its tabs, menus and status line."""
