"""The parts of the Windows and macOS builds that can be checked anywhere."""

import runpy

from support import ROOT

platforms = runpy.run_path(str(ROOT / "packaging" / "platforms.py"))
contents = runpy.run_path(str(ROOT / "packaging" / "contents.py"))


def test_windows_gets_a_windowed_program_and_a_console_twin():
    consoles = dict(platforms["executables"]("win32"))
    assert consoles == {"SavedModelExplorer": False, "savedmodel-explorer": True}


def test_the_macos_bundle_is_never_the_default_handler():
    types = platforms["macos_bundle"]()["info_plist"]["CFBundleDocumentTypes"]
    assert {one["LSHandlerRank"] for one in types} == {"Alternate"}


def test_each_system_keeps_its_platform_plugin_and_drops_unused_ones():
    kept = ["platforms/qwindows.dll", "platforms/libqcocoa.dylib", "platforms/libqwayland.so"]
    dropped = ["platforms/libqvnc.so", "tls/qschannelbackend.dll", "imageformats/libqtiff.so"]
    assert [n for n in kept + dropped if contents["_is_wanted"](f"PySide6/plugins/{n}")] == kept
