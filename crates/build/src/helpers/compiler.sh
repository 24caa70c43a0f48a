#!/bin/sh
# Stands in for a C or C++ compiler. It runs the chosen one, if there is one, with repair's flags and then a side's
# after the project's.
chosen_cc='' chosen_cxx='' original='' gcc_prefix='' checked_sources=''
fix_cppflags='' fix_cflags='' fix_cxxflags='' fix_ldflags='' fix_libs=''
# SETTINGS
name=${0##*/}
wrappers=/buildmend/helpers/compilers
case $PATH in *"$wrappers:"*) PATH=${PATH%%"$wrappers:"*}${PATH#*"$wrappers:"} ;; esac

run_original() {
    case ${original##*/}:$name in
    :*) exec "$name" "$@" ;;
    *clang*:*++*) exec "$original" --driver-mode=g++ "$@" ;;
    *clang*) exec "$original" "$@" ;;
    esac
    [ -z "$gcc_prefix" ] || export GCC_EXEC_PREFIX="${GCC_EXEC_PREFIX:-$gcc_prefix}"
    exec "$original" "$@"
}

# The chosen compiler may itself be a script that calls another.
[ -z "${BUILDMEND_IN_COMPILER-}" ] || run_original "$@"
export BUILDMEND_IN_COMPILER=1

arguments=" $* "
# What only clang can do is left to clang: code for other machines, and telling libclang where its headers are.
case $name:${chosen_cc##*/}:$arguments in
*clang*:gcc:*" -target "* | *clang*:gcc:*" --target="* | *clang*:gcc:*" -emit-llvm "* | *clang*:gcc:*" -Xclang "* | \
    *clang*:gcc:*" -print-resource-dir "* | *clang*:gcc:*" -E "*" -v "*) run_original "$@" ;;
esac

case $name in
*++*) language=cxx chosen=$chosen_cxx ;;
*) language=c chosen=$chosen_cc ;;
esac
has_input='' links=yes first='' extra='' is_checked=''
for argument; do
    case $argument in
    -c | -S | -E | -M | -MM | -r | -fsyntax-only) links='' ;;
    -cc1*) has_input='' && break ;;
    -?*) ;;
    *.cc | *.cpp | *.cxx | *.c++ | *.C) has_input=yes language=cxx ;;
    *) has_input=yes ;;
    esac
    case $checked_sources:$argument in
    :* | *:-* | *.o | *.a) ;;
    *) ! grep -qsxF -- "$(realpath -- "$argument" 2>/dev/null || echo none)" "$checked_sources" || is_checked=yes ;;
    esac
done

# Where the project has passed the flags on, only those that its own could have overridden are given again.
add() {
    case $arguments in
    *" $1 "*) extra="$extra $3" ;;
    *) extra="$extra $2" ;;
    esac
}
compile() {
    if [ -n "$has_input" ]; then
        if [ "$language" = c ]; then extra="$fix_cppflags $fix_cflags"; else extra="$fix_cppflags $fix_cxxflags"; fi
        [ -z "$links" ] || first=$fix_ldflags extra="$extra $fix_libs"
        add_cppflags
        "add_${language}flags"
        [ -z "$links" ] || add_ldflags
        eval "set -- $first \"\$@\" $extra"
    fi
    [ -n "$chosen" ] || run_original "$@"
    exec "$chosen" "$@"
}

# Repair's flags are for old code. A source that has changed since must compile without them too.
if [ -n "$is_checked" ]; then
    messages=$(
        fix_cppflags='' fix_cflags='' fix_cxxflags=''
        compile "$@" 2>&1 >/dev/null
    ) || {
        printf '%s\n' "$messages" >&2
        exit 1
    }
fi
compile "$@"
