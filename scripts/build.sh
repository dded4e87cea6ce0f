#!/usr/bin/env bash
# build.sh DIRECTORY [TARGET...]: configures one of the four builds and builds its targets.
set -euo pipefail
directory=$1
shift

case $directory in
build) options=(-DCMAKE_BUILD_TYPE=Release) ;;
build-address)
    # With Clang and its coverage counters, the tests and the fuzz targets share one build.
    export CC=clang CXX=clang++
    options=(-DCMAKE_BUILD_TYPE=Debug "-DSTINT_SANITIZE=address,undefined,fuzzer-no-link")
    grep -qs fuzzer-no-link "$directory/CMakeCache.txt" || rm -rf "$directory"
    ;;
build-coverage) options=(-DCMAKE_BUILD_TYPE=Debug -DSTINT_COVERAGE=ON) ;;
build-thread) options=(-DCMAKE_BUILD_TYPE=Debug -DSTINT_SANITIZE=thread) ;;
*)
    echo "build.sh: no such build: $directory" >&2
    exit 2
    ;;
esac

# Configuring every time finds new files, and libraries that were installed since.
[[ -e $directory/CMakeCache.txt ]] || options+=(-G Ninja)
cmake -S . -B "$directory" --log-level=WARNING "${options[@]}" >/dev/null
if (($#)); then
    cmake --build "$directory" --parallel "$(nproc)" --target "$@"
fi
