#!/bin/sh
# usage: make-dist.sh NAME OUTPUT
# Packs the sources under the folder NAME: the files that git tracks or, in an unpacked package, those it came with.
set -eu
name=$1 output=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ -e .git ]; then
    git ls-files >"$work/listed"
else
    cp MANIFEST "$work/listed"
fi
while read -r file; do
    if [ -e "$file" ]; then echo "$file"; fi
done <"$work/listed" >"$work/MANIFEST"

tar -czf "$output" --owner=0 --group=0 --numeric-owner --transform "s|^|$name/|S" \
    --verbatim-files-from -T "$work/MANIFEST" -C "$work" MANIFEST
echo "Wrote $output"
