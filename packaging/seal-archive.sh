#!/bin/sh
# usage: seal-archive.sh CARGO_ARCHIVE SHARED_LIBRARY OUTPUT
# Makes a static library whose only global symbols are those that the shared one exports, so that the METIS
# and the Rust standard library inside cannot clash with a program's own.
set -eu
archive=$1 shared=$2 output=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${NM:-nm}" -D --defined-only "$shared" | awk '{ print $NF }' >"$work/exported"
sed 's/^/--undefined=/' "$work/exported" >"$work/roots"

# Section groups are dissolved: the final link could otherwise drop ours for a namesake that it cannot use.
"${LD:-ld}" -r --gc-sections --force-group-allocation -d --strip-debug "@$work/roots" "$archive" -o "$work/lop2.o"

# Upstream's generated CUDA code defines op_decl_const_char itself. Programs may define the small helpers too,
# since upstream's C libraries lack them or keep them apart, and whatever they may define beside the C library.
printf '%s\n' op_decl_const_char compute_local_size op_barrier op_mpi_rank op_mpi_size op_mpi_free_data op_get_dat \
    op_put_dat op_get_g_index sigaction signal sigprocmask pthread_sigmask >"$work/replaceable"
# A program or a profiling tool may stand in for MPI's functions, as we do.
sed -n '/^P\{0,1\}MPI_/p' "$work/exported" >>"$work/replaceable"
"${OBJCOPY:-objcopy}" --keep-global-symbols="$work/exported" --weaken-symbols="$work/replaceable" \
    --remove-section=.llvmbc --remove-section=.llvmcmd --remove-section=.llvm_addrsig "$work/lop2.o"

rm -f "$output"
"${AR:-ar}" rcsD "$output" "$work/lop2.o"
