"""These modules make the main window: its tabs, menus and status line."""
