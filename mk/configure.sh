#!/bin/sh
# usage: configure.sh OUTPUT SETTING=VALUE...
# Finds what this machine has, and writes that as lines of `LOP2_NAME := value`, for everything else to read.
# It looks again only when a setting has changed or a library has been installed, and keeps an unchanged OUTPUT's date.
set -u
output=$1
shift
inputs="$* $(stat -c %Y "$0" Cargo.toml /etc/ld.so.cache 2>/dev/null)"
if [ -f "$output" ] && [ "$(cat "$output.inputs" 2>/dev/null)" = "$inputs" ]; then exit; fi
for setting; do export "${setting?}"; done

say() { printf 'LOP2_%s := %s\n' "$1" "$2"; }
# The path of a command that may have flags.
found() { command -v "${1%% *}"; }
# dynamic LIBRARY TAG: the values of that tag in its dynamic section.
dynamic() { ${OBJDUMP:-objdump} -p "$1" 2>/dev/null | awk -v tag="$2" '$1 == tag { print $2 }'; }

# The translator loads libclang, and the MPI bindings are generated with it.
has_libclang() {
    usual="$(echo "$LD_LIBRARY_PATH" | tr : ' ') $(llvm-config --libdir 2>/dev/null)"
    for place in ${LIBCLANG_PATH:-$usual /usr/lib/llvm-*/lib /usr/lib/*-linux-gnu /usr/lib64 /usr/lib /usr/local/lib}; do
        for file in "${place%.so}.so" "$place"/libclang.so* "$place"/libclang-[0-9]*.so*; do
            if [ -e "$file" ]; then return; fi
        done
    done
    false
}

# Sets mpi_libs, for the probes that follow.
probe_mpi() {
    why='' mpi_libs='' flavour=serial
    header=$($MPICC -M -include mpi.h -x c /dev/null 2>/dev/null | tr ' ' '\n' | grep -m1 '/mpi\.h$')
    if [ "$MPI" = no ]; then
        why="MPI=no was given"
    elif [ -z "$header" ] || [ -z "$(found "$MPICXX")" ]; then
        why="$MPICC, $MPICXX or mpi.h is missing: run 'make deps'"
    elif ! has_libclang; then
        why="libclang, which generates the MPI bindings, is missing: run 'make deps'"
    else
        mpi_libs=$($MPICC -show | tr ' ' '\n' | grep '^-[Ll]' | tr '\n' ' ')
        flavour=mpi-$(realpath "$header" | cksum | cut -d' ' -f1)
    fi
    say WHY_NO_MPI "$why"
    say HAVE_MPI "$([ -n "$why" ] || echo true)"
    say MPICC "$([ -n "$why" ] || found "$MPICC")"
    say MPICXX "$([ -n "$why" ] || found "$MPICXX")"
    say MPI_INC "$([ -n "$why" ] || dirname "$header")"
    echo "# What a static link of liblop2.a needs, and a name for this MPI or the lack of one."
    say NATIVE_LIBS "$mpi_libs-lm -ldl -lpthread"
    say FLAVOUR "$flavour"
}

mpi_soname() {
    for name in $(echo "$mpi_libs" | tr ' ' '\n' | sed -n 's/^-l\(mpi.*\)/lib\1.so/p'); do
        for folder in $(echo "$mpi_libs" | tr ' ' '\n' | sed -n 's/^-L//p') "$(dirname "$($MPICC -print-file-name="$name")")"; do
            dynamic "$folder/$name" SONAME | grep . && return
        done
    done
}

# hdf5_in FOLDER MPI_SONAME FLAGS: if FOLDER has an HDF5 for that MPI, or a serial one for none, prints it and FLAGS.
hdf5_in() {
    soname=$(dynamic "$1/libhdf5.so" SONAME)
    its_mpi=$(dynamic "$1/libhdf5.so" NEEDED | grep -m1 -E '^libmpi(ch|_[a-z_0-9]*)?\.so')
    [ -n "$soname" ] && [ "$its_mpi" = "$2" ] && echo "$(dirname "$(realpath "$1/libhdf5.so")")/$soname ${3% }"
}

# find_hdf5 PREFIX MPI_SONAME: under that prefix, if there is one, and otherwise where the system has it.
find_hdf5() {
    if [ -n "$1" ]; then
        prefix=$(realpath -ms -- "$1")
        for folder in "$prefix/lib" "$prefix/lib64"; do
            hdf5_in "$folder" "$2" "-I$prefix/include -L$folder -Wl,-rpath,$folder -lhdf5" && return
        done
        return
    fi
    for package in hdf5 hdf5-serial hdf5-openmpi hdf5-mpich; do
        flags=$(pkg-config --cflags --libs "$package" 2>/dev/null) || continue
        for folder in $(pkg-config --libs-only-L "$package") $(pkg-config --variable=libdir "$package"); do
            hdf5_in "${folder#-L}" "$2" "$flags" && return
        done
    done
    hdf5_in "$(dirname "$($CC -print-file-name=libhdf5.so 2>/dev/null)")" "$2" -lhdf5
}

# The library is loaded at run time, so no link line names it. The settings beside HDF5_DIR are upstream's.
probe_hdf5() {
    serial='' parallel=''
    if [ "$HDF5" != no ]; then
        serial=$(find_hdf5 "${HDF5_DIR:-${HDF5_SEQ_INSTALL_PATH:-$HDF5_INSTALL_PATH}}" '')
        mpi=$(mpi_soname)
        [ -z "$mpi" ] || parallel=$(find_hdf5 "${HDF5_DIR:-${HDF5_PAR_INSTALL_PATH:-$HDF5_INSTALL_PATH}}" "$mpi")
    fi
    best=${parallel:-$serial}
    say HAVE_HDF5 "${best:+true}"
    say DEFAULT_HDF5 "${best%% *}"
    echo "# Each is a library, and then the flags for a program's own HDF5 code."
    say HDF5_SERIAL "$serial"
    say HDF5_PARALLEL "$parallel"
}

probe_fortran() {
    why=''
    if [ "$FORTRAN" = no ]; then
        why="FORTRAN=no was given"
    elif [ -z "$(found "$FC")" ]; then
        why="$FC is missing: run 'make deps'"
    elif ! $FC --version 2>/dev/null | grep -q 'GNU Fortran'; then
        why="$FC is not gfortran; with another compiler, compile the modules' sources in share/lop2/fortran yourself"
    fi
    say WHY_NO_FORTRAN "$why"
    say HAVE_FORTRAN "$([ -n "$why" ] || echo true)"
    say FC "$([ -n "$why" ] || found "$FC")"
    say MPIFC "$([ -n "$why" ] || found "$MPIFC")"
    say FC_VERSION "$([ -n "$why" ] || $FC -dumpfullversion)"
}

mkdir -p "$(dirname "$output")"
temporary=$output.$$
{
    echo "# How this copy of lop2 was built."
    say VERSION "$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)"
    say SONAME liblop2.so.0
    say HAVE_LIBCLANG "$(has_libclang && echo true)"
    probe_mpi
    probe_hdf5
    probe_fortran
} >"$temporary"
cmp -s "$temporary" "$output" || mv -f "$temporary" "$output"
# Replaced, not rewritten, as `sudo make install` may have left it to root.
printf '%s\n' "$inputs" >"$temporary"
mv -f "$temporary" "$output.inputs"
