#!/bin/sh
# Follows the README in a minimal Debian root that has only make and GCC 16. Then installs the
# resulting package in a second root, which has no compiler and so only Debian's libraries.
# Requires root, micromamba, npm, and access to Debian's, conda-forge's and npm's packages.
set -eu

checkout=$(cd "$(dirname "$0")/../.." && pwd)
roots=$(mktemp -d)
trap 'rm -rf --one-file-system "$roots"' EXIT
gcc_directory=/root/.local/gcc-16

# run_in_root ROOT SCRIPT. The mounts are in a private namespace, which ends with the script.
run_in_root() {
    # shellcheck disable=SC2016 # The inner shell expands $1 and $2.
    unshare --mount sh -ec '
        mount -t proc proc "$1/proc"
        mount -t devpts -o newinstance,ptmxmode=0666 devpts "$1/dev/pts"
        exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin sh -ec "$2"' sh "$roots/$1" "$2"
}

debootstrap --variant=minbase "${SUITE:-bookworm}" "$roots/runtime" >"$roots/log" ||
    { cat "$roots/log" && exit 1; }
cp /etc/hosts "$roots/runtime/etc/hosts"
cp -a "$roots/runtime" "$roots/builder"

git clone --quiet "$checkout" "$roots/builder/pairscore"
# Run outside the root, which has no micromamba. The compiler is relocatable.
"$roots/builder/pairscore/.ci/install-gcc" "$roots/builder$gcc_directory"
# The root has no npm either, so DuckDB is downloaded into the root's cache from outside.
XDG_CACHE_HOME=$roots/builder/root/.cache "$roots/builder/pairscore/.ci/install-duckdb" "$roots/duckdb"
run_in_root builder "
    apt-get install -y -qq --no-install-recommends make
    export PATH=$gcc_directory/bin:\$PATH MAKEFLAGS=-j$(nproc)
    cd /pairscore
    make demo
    make test
    .ci/install package
    make deb"

cp "$roots"/builder/pairscore/build/pairscore_*.deb "$roots/runtime/tmp/pairscore.deb"
cp "$checkout/tests/cases/parquet/polars.parquet" "$roots/runtime/root/results.parquet"
run_in_root runtime '
    apt-get install -y -qq --no-install-recommends /tmp/pairscore.deb
    cd /root
    ldd -r /usr/bin/pairscore /usr/bin/pairscored /usr/lib/*/libpairscore.so.0 >ldd.log 2>&1
    if grep -E "not found|undefined symbol" ldd.log; then exit 1; fi
    printf "y,p\n1,2\n2,2\n3,1\n" >results.csv
    pairscore score results.csv:y results.csv:p | grep -F 1.6666666666666667
    pairscore score results.parquet:y results.parquet:p | grep -F 1.6666666666666667
    apt-get purge -y -qq pairscore
    test ! -e /usr/bin/pairscore'
echo "The tests pass in a minimal root, and the package runs with only Debian's libraries."
