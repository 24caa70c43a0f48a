#!/bin/sh
# Gives conda-forge's compiler its usual names in `exposed`, turned towards the system's headers and libraries.
# The arguments are the prefix, and the path at which it will be used.
set -eu
cd "$1"
mkdir -p exposed
arch=$(uname -m)
triple=$arch-conda-linux-gnu
if [ -e "bin/$triple-g++" ]; then
    bin=$(printf %s "$2/bin" | sed "s/'/'\\\\''/g")
    # Before version 14, conda-forge's gcc looks neither in Debian's folders for its platform nor in lib64.
    flags="--sysroot=/ -B/usr/lib/$arch-linux-gnu -B/usr/lib64 -idirafter /usr/include/$arch-linux-gnu"
    for pair in cc:gcc gcc:gcc c++:g++ g++:g++ cpp:cpp; do
        printf '%s\n' '#!/bin/sh' "exec '$bin/$triple-${pair#*:}' $flags \"\$@\"" >"exposed/${pair%:*}"
        chmod 755 "exposed/${pair%:*}"
    done
    # Its specs name the prefix's libraries, and would split that path at a space.
    find lib/gcc -name specs -type f -exec sed -i -E ':next; s/(:-rpath [^}]*[^\\}]) /\1\\ /; t next' {} +
    for name in gcc-ar gcc-nm gcc-ranlib gcov; do
        [ ! -e "bin/$triple-$name" ] || ln -sf "../bin/$triple-$name" "exposed/$name"
    done
else
    # Clang's configuration files point it at conda-forge's own C library.
    rm -f bin/*.cfg
    for name in cc c++ clang clang++; do ln -sf ../bin/clang "exposed/$name"; done
fi
