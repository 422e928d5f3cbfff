#!/bin/sh
# Usage: find-hdf5.sh [MPI_LIBRARY]
# Prints the shared library of a serial HDF5, or of one built for MPI_LIBRARY, and then the flags for programs that call
# it themselves. Prints nothing if there is none. HDF5_DIR, or one of upstream's settings, limits the search to a prefix.
set -u

dynamic() { ${OBJDUMP:-objdump} -p "$1" 2>/dev/null | awk -v tag="$2" '$1 == tag { print $2 }'; }

wanted_mpi=
prefix=${HDF5_DIR:-${HDF5_SEQ_INSTALL_PATH:-${HDF5_INSTALL_PATH:-}}}
if [ $# -gt 0 ]; then
    wanted_mpi=$(dynamic "$1" SONAME)
    [ -n "$wanted_mpi" ] || exit 0
    prefix=${HDF5_DIR:-${HDF5_PAR_INSTALL_PATH:-${HDF5_INSTALL_PATH:-}}}
fi

# offer FOLDER FLAGS: ends the search if FOLDER has the kind of HDF5 that is wanted.
offer() {
    soname=$(dynamic "$1/libhdf5.so" SONAME)
    its_mpi=$(dynamic "$1/libhdf5.so" NEEDED | grep -m1 -E '^libmpi(ch|_[a-z_0-9]*)?\.so')
    [ -n "$soname" ] && [ "$its_mpi" = "$wanted_mpi" ] || return 0
    echo "$(dirname "$(realpath "$1/libhdf5.so")")/$soname $2"
    exit 0
}

if [ -n "$prefix" ]; then
    prefix=$(realpath -ms -- "$prefix")
    for folder in "$prefix/lib" "$prefix/lib64"; do
        offer "$folder" "-I$prefix/include -L$folder -Wl,-rpath,$folder -lhdf5"
    done
    exit 0
fi
for package in hdf5 hdf5-serial hdf5-openmpi hdf5-mpich; do
    flags=$(pkg-config --cflags --libs "$package" 2>/dev/null) || continue
    for folder in $(pkg-config --libs-only-L "$package") $(pkg-config --variable=libdir "$package"); do
        offer "${folder#-L}" "$flags"
    done
done
found=$(${CC:-cc} -print-file-name=libhdf5.so 2>/dev/null)
[ ! -f "$found" ] || offer "$(dirname "$found")" -lhdf5
