"""Every library that the standalone program bundles has a notice."""

import re
import runpy

from savedmodel_explorer.system.notices import required
from support import ROOT

notices = runpy.run_path(str(ROOT / "packaging" / "notices.py"))
TEXT = notices["all_notices"]([])
# Each native library inside a wheel, and each C library inside a crate, has words of its notice.
MARKS = {
    "aec|sz": "Mathis Rosenhauer",
    "hdf5(_hl)?": "The HDF Group",
    "crc32c": "\ncrc32c\n",
    "scipy_openblas.*": "The OpenBLAS Project",
    "gfortran|gcc_s": "GCC RUNTIME LIBRARY EXCEPTION",
    "quadmath": "libquadmath",
    "z": "Jean-loup Gailly",
    "zstd": "For Zstandard software",
    "lz4": "Yann Collet",
    "bzip2": "Julian R Seward",
    # Pillow's licence file has a section for each library in its wheel.
    "Xau": "\nXAU\n",
    "avif": "\nLIBAVIF\n",
    "brotli(common|dec)": "\nBROTLI\n",
    "freetype": "\nFREETYPE2\n",
    "harfbuzz": "\nHARFBUZZ\n",
    "jpeg": "\nLIBJPEG\n",
    "lcms2": "\nLCMS2\n",
    "openjp2": "\nOPENJPEG\n",
    "png16": "\nLIBPNG\n",
    "tiff": "\nLIBTIFF\n",
    "webp(demux|mux)?|sharpyuv": "\nLIBWEBP\n",
    "xcb": "\nXCB\n",
}
# These are Microsoft's redistributable runtime, a library under 0BSD, and a crate with no C in it.
NEED_NONE = "msvcp140.*|vcruntime.*|lzma|linux-raw"
LICENCES = ("MIT", "Apache-2.0", "BSD-3-Clause", "BSL-1.0", "MPL-2.0", "Unicode-3.0")
TEXTS_OF_LICENCES = {name: name for name in LICENCES} | {"Zlib": "Zlib-crates"}


def without_notice(libraries):
    covered = [NEED_NONE, *(pattern for pattern, mark in MARKS.items() if mark in TEXT)]
    return {name for name in libraries if not re.fullmatch("|".join(covered), name)}


def test_every_native_library_has_a_notice():
    packages = (p for p in required() if not p.name.lower().startswith(("pyside", "shiboken")))
    files = [file for package in packages for file in package.files]
    shared = (f for f in files if f.suffix in (".dll", ".dylib") or f.parts[0].endswith(".libs"))
    names = {re.split(r"[-.]", file.name.removeprefix("lib"))[0] for file in shared}
    names |= {c.name.removesuffix("-sys") for c in notices["crates"]() if c.name.endswith("-sys")}
    assert "hdf5" in names
    assert without_notice(names | {"a_newcomer"}) == {"a_newcomer"}


def test_every_crate_is_listed_with_the_text_of_a_licence_that_it_offers():
    crates = list(notices["crates"]())
    assert "petgraph" in {crate.name for crate in crates}
    for crate in crates:
        assert f"\n{crate.name} {crate.version}: " in TEXT
        for choice in crate.licence.split(" AND "):
            offered = TEXTS_OF_LICENCES.keys() & re.split(r"[ ()]", choice)
            assert any(f"\n{TEXTS_OF_LICENCES[name]}\n---" in TEXT for name in offered), crate


def test_every_package_and_the_lgpl_are_there():
    assert all(f"{package.name} {package.version}: " in TEXT for package in required())
    assert "GNU LESSER GENERAL PUBLIC LICENSE\n                       Version 3" in TEXT
