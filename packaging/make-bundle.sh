#!/bin/sh
# usage: make-bundle.sh BUILD FOLDER [PEER_BIN]
# Gathers the test runner, the benchmark and their executables in FOLDER and FOLDER.tar.gz.
set -eu
build=$1 bundle=$2 peers=${3:-}

rm -rf "$bundle"
mkdir -p "$bundle/build/lib" "$bundle/build/share/lop2"
cp -R ffi-tests pytest.ini conftest.py bench LICENSE "$bundle"
find "$bundle" -name __pycache__ -prune -exec rm -r {} +
cp -R "$build/bin" "$build/include" "$bundle/build"
for folder in test meshes; do
  if [ -d "$build/$folder" ]; then cp -R "$build/$folder" "$bundle/build"; fi
done
cp -R "$build/share/lop2/makefiles" "$bundle/build/share/lop2"
cp -L "$build"/lib/liblop2.so.? "$bundle/build/lib"
cp "$build"/lib/lop2_use_*.o "$bundle/build/lib"
ln -s "$(basename "$build"/lib/liblop2.so.?)" "$bundle/build/lib/liblop2.so"
find "$bundle/build" -type f -perm -u+x -exec strip {} +
if [ -n "$peers" ]; then cp -RL "$peers" "$bundle/peers"; fi

cat >"$bundle/run" <<'SCRIPT'
#!/bin/sh
# Runs the tests that need a GPU, then the GPU benchmark. Both have --help, for anything else.
set -eu
cd "$(dirname "$0")"
python3 -m pytest -m gpu
if [ -d peers ]; then set -- --peers peers "$@"; fi
exec python3 bench/run.py --only gpu "$@"
SCRIPT
chmod +x "$bundle/run"

tar -czf "$bundle.tar.gz" -C "$(dirname "$bundle")" "$(basename "$bundle")"
echo "Wrote $bundle.tar.gz ($(du -m "$bundle.tar.gz" | cut -f1) MB). Unpack it, and start $(basename "$bundle")/run"
