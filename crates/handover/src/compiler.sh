#!/bin/sh
# Runs the compiler of its own name, with flags that the project's build files cannot override.
cppflags='' cflags='' cxxflags='' ldflags='' libs=''
# SETTINGS
while case $PATH in *"${0%/*}:"*) ;; *) false ;; esac do PATH=${PATH%%"${0%/*}:"*}${PATH#*"${0%/*}:"}; done
case ${0##*/} in *++*) flags=$cxxflags ;; *) flags=$cflags ;; esac
has_input=''
for argument; do
    case $argument in
    -c | -S | -E | -M | -MM | -r | -fsyntax-only) ldflags='' libs='' ;;
    -?*) ;;
    *.cc | *.cpp | *.cxx | *.c++ | *.C) has_input=yes flags=$cxxflags ;;
    *) has_input=yes ;;
    esac
done
[ -z "$has_input" ] || eval "set -- $ldflags \"\$@\" $cppflags $flags $libs"
exec "${0##*/}" "$@"
