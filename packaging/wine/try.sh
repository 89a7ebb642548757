#!/usr/bin/env bash
# Set Wine up from nothing, then run the tests, the build, the installer and the smoke test in it.
#
#     packaging/wine/try.sh FOLDER [setup] [tests] [build] [installer] [screenshots]
#
# It runs as root on Debian with micromamba, and takes about half an hour. With no step named, it
# does them all. It tries the last commit. Its build holds stand-in libraries: never ship it.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
W=$(cd "$1" && pwd)
shift
export W
cd "$W"
wine() { timeout "${LIMIT:-300}" "$root/packaging/wine/inside.sh" wine "$@" </dev/null 2>&1 | cat; }
windows_path() { printf 'Z:%s' "${1//\//\\}"; }
python=$W/py/python.exe
installed="$W/prefix/drive_c/users/root/AppData/Local/Programs/SavedModel Explorer"

install_wine() {
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends \
        mmdebstrap gcc-mingw-w64-x86-64-win32 nsis xvfb binutils debian-archive-keyring >/dev/null
    # Debian 12's Wine 8 cannot load the Rust libraries, so Wine 10 comes in a Debian 13 tree.
    local mirror packages=wine,wine64,fonts-wine,fonts-dejavu-core,fonts-liberation,libfreetype6
    packages+=,libfontconfig1,libxrender1,libxi6,libxcursor1,libxrandr2,libxfixes3,libxcomposite1
    mirror=$(awk '/^URIs/ {print $2; exit}' /etc/apt/sources.list.d/debian.sources)
    mmdebstrap --quiet --variant=apt --include=$packages trixie trixie \
        "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main"
}

install_python() {
    MAMBA_ROOT_PREFIX=$W/mamba micromamba create -y -q -p "$W/py" --platform win-64 \
        -c conda-forge python=3.11 icu
    # The first clashes with Lib, and the second with the stand-in below.
    rm -rf py/lib py/Library/bin/icuuc.dll
    python3 -m venv tools && tools/bin/pip install -q uv
    tools/bin/uv pip install -q --python python3 --target py/Lib/site-packages --only-binary :all: \
        --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
        -r "$root/pyproject.toml" --extra test --extra package pip hatchling editables
}

# Qt needs icuuc.dll, which Wine lacks, and Wine's mscms.dll aborts when Qt calls it.
make_stand_ins() {
    local icu link=(x86_64-w64-mingw32-gcc -shared -nostdlib "-Wl,-e,0")
    icu=$(basename py/Library/bin/icuuc[0-9]*.dll .dll | tr -dc 0-9)
    objdump -p py/Lib/site-packages/PySide6/Qt6Core.dll | awk -v icu="$icu" '
        BEGIN {print "LIBRARY icuuc.dll\nEXPORTS"}
        /DLL Name/ {wanted = /icuuc/}
        wanted && $NF ~ /^(ucnv|UCNV)_/ {print $NF " = icuuc" icu "." $NF "_" icu}' >icuuc.def
    "${link[@]}" -o icuuc.dll icuuc.def
    printf '__declspec(dllexport) long long %s(void){return 0;}\n' GetColorProfileFromHandle \
        CloseColorProfile WcsCreateIccProfile OpenColorProfileW >mscms.c
    "${link[@]}" -o mscms.dll mscms.c
}

setup() {
    install_wine
    install_python
    make_stand_ins
    start_screen
    wine wineboot -i
    local overrides='HKCU\Software\Wine\DllOverrides'
    for library in ucrtbase mscms; do wine reg add "$overrides" /v $library /d native,builtin /f; done
    # Wine's crash dialog would wait for ever.
    wine reg add "$overrides" /v winedbg.exe /d '' /f
    wine reg add 'HKCU\Environment' /v QT_QPA_FONTDIR /d 'Z:\usr\share\fonts\truetype\dejavu' /f
    "$root/packaging/wine/inside.sh" wineserver -w
    cp icuuc.dll mscms.dll py/ucrtbase.dll py/Library/bin/icu{uc,dt}[0-9]*.dll \
        prefix/drive_c/windows/system32/
}

start_screen() {
    [ -e /tmp/.X11-unix/X73 ] ||
        setsid Xvfb :73 -screen 0 2000x1300x24 -nolisten tcp >xvfb.log 2>&1 </dev/null &
    sleep 2
}

check_out() {
    start_screen
    setsid "$root/packaging/wine/inside.sh" wineserver -p </dev/null >/dev/null 2>&1 || true
    "$root/packaging/wine/inside.sh" wine wineboot </dev/null >/dev/null 2>&1
    [ -d app ] || git clone -q "$root" app
    git -C app pull -q --ff-only
    wine "$python" -m pip install -q --no-index --no-deps --no-build-isolation -e app
}

tests() {
    (cd app && LIMIT=3000 wine "$python" -m pytest -n 2 -q --timeout 240 --tb=short)
}

build() {
    export WINEPATH="Z:$W/py;Z:$W/py/Library/bin"
    (cd app && LIMIT=1500 wine "$python" packaging/build.py --folder-only)
    unset WINEPATH
    python3 app/packaging/windows/installer.py app/dist/savedmodel-explorer setup.exe
}

installer() {
    local settings="$W/prefix/drive_c/users/root/AppData/Roaming/savedmodel-explorer/kept.txt"
    wine setup.exe /S
    mkdir -p "$(dirname "$settings")" && touch "$settings" "$installed/_internal/older.txt"
    wine setup.exe /S
    test -e "$settings"
    test ! -e "$installed/_internal/older.txt"
    test -n "$(find prefix/drive_c/users -name 'SavedModel Explorer.lnk')"
    wine reg query 'HKCU\Software\Classes\.keras\OpenWithProgids' | grep SavedModelExplorer
    LIMIT=900 wine "$python" app/packaging/smoke_test.py "$(windows_path "$installed")\\savedmodel-explorer.exe"
    wine "$installed/Uninstall.exe" /S
    sleep 10
    test ! -e "$installed"
    test -z "$(find prefix/drive_c/users -name 'SavedModel Explorer.lnk')"
    wine reg export 'HKCU\Software' after.reg /y
    if iconv -f UTF-16 after.reg | grep -i 'SavedModel.\?Explorer\|\\\.keras'; then return 1; fi
    echo "The installer installs, upgrades and uninstalls cleanly"
}

screenshots() {
    local example=app/resources/example/image-classifier deep
    deep=$W/deep/$(printf 'a-folder-with-a-long-name-%s/' {1..12})
    mkdir -p "$deep" && cp -r $example "$deep"
    wine "$python" -m savedmodel_explorer check "$(windows_path "${deep}image-classifier")"
    for dots in 96 144; do
        wine reg add 'HKCU\Control Panel\Desktop' /v LogPixels /t REG_DWORD /d $dots /f
        "$root/packaging/wine/inside.sh" wineserver -k || true
        sleep 3
        wine "$python" -m savedmodel_explorer $example --select serving_default --screenshot "window-$dots.png"
    done
    wine reg delete 'HKCU\Control Panel\Desktop' /v LogPixels /f
    echo "Look at $W/window-96.png and window-144.png"
}

[ $# -gt 0 ] || set -- setup tests build installer screenshots
for step in "$@"; do
    printf '\n== %s\n' "$step"
    [ "$step" = setup ] || check_out
    "$step"
done
"$root/packaging/wine/inside.sh" wineserver -k || true
