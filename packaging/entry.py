"""The script that PyInstaller freezes."""

from savedmodel_explorer.__main__ import start

start()
