#!/bin/sh
# Runs a compiler through sccache. Whatever fails is run again without it, so that a cache never fails a build.
# It is called with the compiler as its first argument, or through a link that has the compiler's name.
links=/tmp/.compilers
case $0 in "$links"/*) set -- "${0##*/}" "$@" ;; esac
case $PATH in *"$links:"*) PATH=${PATH%%"$links:"*}${PATH#*"$links:"} ;; esac
[ -n "${BUILDMEND_SCCACHE-}" ] || exec "$@"
sccache=$BUILDMEND_SCCACHE
unset BUILDMEND_SCCACHE

compiles=
for argument; do
    case $argument in
    -c | --crate-name) compiles=yes ;;
    # A procedural macro may read any file of the project, unknown to sccache. A registry's crates never change.
    dependency=*)
        for macro in "${argument#*=}"/*.so; do
            case ${CARGO_MANIFEST_DIR-} in /buildmend/cargo/*) ;; *) [ ! -e "$macro" ] || exec "$@" ;; esac
        done
        ;;
    # With these, an object depends on files or on a processor that sccache does not see.
    *.s | *.S | -Wa,-I* | -B* | -fplugin* | -fpass-plugin* | -fprofile-*use* | -fauto-profile* | -f*list=* | -m*=native) exec "$@" ;;
    - | -fmodule*) exec "$@" ;; # Standard input cannot be read twice, and sccache does not know C++ modules.
    @*.modmap) [ -s "${argument#@}" ] && exec "$@" ;;
    esac
done
[ -n "$compiles" ] || exec "$@"

if { warnings=$("$sccache" "$@" 2>&1 >&9); } 9>&1; then
    [ -z "$warnings" ] || printf '%s\n' "$warnings" >&2
else
    exec "$@"
fi
