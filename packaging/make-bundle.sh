#!/bin/sh
# usage: make-bundle.sh BUILD FOLDER [PEER_BIN]
# Gathers the tests, the benchmark and their executables in FOLDER and FOLDER.tar.xz.
set -eu
build=$1 bundle=$2 peers=${3:-}

rm -rf "$bundle"
mkdir -p "$bundle/build/lib" "$bundle/build/share/lop2" "$bundle/libraries" "$bundle/tests"
cp -R packaging/bundle/* ffi-tests pytest.ini conftest.py bench LICENSE "$bundle"
cp -R tests/formats "$bundle/tests"
find "$bundle" -name __pycache__ -prune -exec rm -r {} +
for folder in bin include test meshes; do
  if [ -d "$build/$folder" ]; then cp -R "$build/$folder" "$bundle/build"; fi
done
cp -R "$build/share/lop2/makefiles" "$bundle/build/share/lop2"
cp -L "$build"/lib/liblop2.so.? "$build"/lib/lop2_use_*.o "$bundle/build/lib"
ln -s "$(basename "$build"/lib/liblop2.so.?)" "$bundle/build/lib/liblop2.so"
find "$bundle/build" -type f -perm -u+x -exec strip {} +
if [ -n "$peers" ]; then cp -RL "$peers" "$bundle/peers"; fi

# Spare copies of HDF5 and of what the tests link, such as libgfortran. The other machine has what lop2 itself links.
linked_by() { ldd "$@" 2>/dev/null | awk '$3 ~ /^\// && $1 !~ /^liblop2/ { print $3 }' | sort -u; }
hdf5=$(sed -n 's/^LOP2_DEFAULT_HDF5 := *//p' "$build/share/lop2/makefiles/config.mk")
linked_by ${hdf5:+"$hdf5"} "$build"/test/* "$build"/bin/* | grep -vxF "$(linked_by "$build/lib/liblop2.so")" \
  | xargs -r cp -L -t "$bundle/libraries"
if [ -n "$hdf5" ]; then cp -L "$hdf5" "$bundle/libraries/libhdf5.so"; fi

tar -cf - -C "$(dirname "$bundle")" "$(basename "$bundle")" | xz -T0 -2 >"$bundle.tar.xz"
echo "Wrote $bundle.tar.xz ($(du -m "$bundle.tar.xz" | cut -f1) MB). Unpack it, and start $(basename "$bundle")/run"
