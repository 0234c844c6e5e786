#!/bin/sh
# Runs the programs that `cargo xtask bundle` put beside this script.
set -u
dir=$(dirname -- "$0")

archive=$dir/programs.tar.gz
if [ -f "$archive" ] && ! { tar -xzf - -C "$dir" <"$archive" && rm -- "$archive"; }; then
    echo "error: cannot unpack $archive. Copy the whole bundle again, to a folder that you can write to" >&2
    exit 1
fi

# The tests load the same PTX hundreds of times, and only the driver's cache spares compiling it each time.
for cache in "${CUDA_CACHE_PATH-}" "${HOME:+$HOME/.nv/ComputeCache}" "$dir/jit-cache" ""; do
    mkdir -p -- "$cache" 2>/dev/null && [ -w "$cache" ] && break
done
cache=${cache:-$(mktemp -d)}
export CUDA_CACHE_PATH="$cache" CUDA_CACHE_DISABLE=0 CUDA_CACHE_MAXSIZE="${CUDA_CACHE_MAXSIZE:-2147483648}"

# The names of the bundle's programs of one kind.
programs() {
    sed -n "s|^$1/||p" "$dir/devalloc-bundle.txt"
}

# Loads, uses and unloads the shared library, on the device named.
plugin() {
    "$dir/plugin/unload" "$dir/plugin/libplugin.so" "$1"
}

usage() {
    echo "usage: $0 test|bench|EXAMPLE [ARGS]"
    echo "       $0 plugin [cpu|gpu]"
    echo "examples: $(programs example | tr '\n' ' ')"
}

command=${1-}
[ $# -eq 0 ] || shift
case $command in
test)
    tests=$(programs test) || exit 1
    failed=
    for name in $tests; do
        echo "== $name"
        "$dir/test/$name" --include-ignored "$@" || failed="$failed $name"
    done
    if [ "${1-gpu}" = gpu ]; then
        echo "== plugin"
        plugin gpu || failed="$failed plugin"
    fi
    if [ -n "$failed" ]; then
        echo "error: tests failed in:$failed" >&2
        exit 1
    fi
    ;;
plugin)
    plugin "${1-gpu}"
    ;;
bench)
    exec "$dir/bench/workloads" "$@"
    ;;
help | --help | -h)
    usage
    ;;
*)
    if [ ! -f "$dir/example/$command" ]; then
        usage >&2
        exit 2
    fi
    exec "$dir/example/$command" "$@"
    ;;
esac
