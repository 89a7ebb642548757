#!/usr/bin/env bash
# Run a command in the Debian 13 tree below $W. The mounts are private, and end with it.
export WINEPREFIX=$W/prefix WINEDEBUG=-all DISPLAY=:73 LANG=C.UTF-8 LC_ALL=C.UTF-8
export WINEDLLOVERRIDES="mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d"
# shellcheck disable=SC2016
exec unshare --mount sh -c '
    tree=$W/trixie
    mkdir -p "$tree$W" "$tree/tmp/.X11-unix"
    for folder in "$W" /tmp/.X11-unix; do mount --bind "$folder" "$tree$folder"; done
    for folder in /sys /dev /proc; do mount --rbind $folder "$tree$folder"; done
    exec chroot "$tree" env -C "$PWD" -u PYTHONUNBUFFERED -u PYTHONDONTWRITEBYTECODE \
        PATH=/usr/bin "$@"' sh "$@"
