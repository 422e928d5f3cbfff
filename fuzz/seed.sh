#!/bin/sh
# Puts the first inputs of each fuzz target in the folder $1/TARGET: those in fuzz/seeds, and the project's own samples.
set -eu
corpus=$1
mkdir -p "$corpus/fortran" "$corpus/meshes" "$corpus/profile"
cp -R fuzz/seeds/. "$corpus"
cp tests/formats/gmsh/*.msh fuzz/seeds/applications/mesh "$corpus/meshes"
cp tests/formats/profile-1.json "$corpus/profile"

for source in ffi-tests/fortran/*.[fF]90; do
    cp "$source" "$corpus/fortran"
done
# A loop is converted only if its kernel is in the same input.
cat fortran-apps/airfoil/*_constants.F90 fortran-apps/airfoil/*_kernels.F90 fortran-apps/airfoil/airfoil.F90 \
    >"$corpus/fortran/airfoil"
cat ffi-tests/fortran/constructs/*.[fF]90 >"$corpus/fortran/constructs"
for source in ffi-tests/fortran/*.f ffi-tests/fortran/constructs/*.f; do
    { echo '!-ffixed-form -fopenmp'; cat "$source"; printf '\0'; cat ffi-tests/fortran/constructs/legacy.inc; } \
        >"$corpus/fortran/$(basename "$source")"
done

{ printf d; cat include/op_gpu_shims.h; } >"$corpus/short_texts/directives"
{ printf k; cat tests/formats/cache-1.kernel; } >"$corpus/short_texts/cache"
