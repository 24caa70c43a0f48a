#!/bin/sh
# Stands in front of rustc, and compiles only the packages whose folders are listed in ONLY_THESE.
# Cargo's own questions to rustc come from no package.
case "$ONLY_THESE" in
*"|$CARGO_MANIFEST_DIR|"*) ;;
*) [ -z "$CARGO_MANIFEST_DIR" ] || exit 1 ;;
esac
# With huge pages and one arena, rustc's allocator has a quarter of the page faults. Its output is the same.
export MALLOC_CONF="${MALLOC_CONF:-thp:always,metadata_thp:always,narenas:1}"
exec "$@"
