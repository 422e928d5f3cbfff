// The sizes and offsets that compiled programs rely on, on x86-64. test_interface.py compiles this as C and as C++.
#include <assert.h>
#include <op_lib_c.h>
#ifndef USE_MPI
#define OP_MPI_CORE_NOMPI
#endif
#include <op_mpi_core.h>

// A field of the structure S has this offset and size.
#define AT(field, offset, size) static_assert(offsetof(S, field) == offset && sizeof(((S *)0)->field) == size, #field);
#define SIZE(size) static_assert(sizeof(S) == size, "the size");

#define S op_set_core
AT(index, 0, 4) AT(size, 4, 4) AT(name, 8, 8) AT(core_size, 16, 4) AT(exec_size, 20, 4) AT(nonexec_size, 24, 4)
AT(stride, 28, 4) SIZE(32)
#undef S

#define S op_map_core
AT(index, 0, 4) AT(from, 8, 8) AT(to, 16, 8) AT(dim, 24, 4) AT(map, 32, 8) AT(map_gbl, 40, 8) AT(map_d, 48, 8)
AT(name, 56, 8) AT(user_managed, 64, 4) AT(force_part, 68, 1) SIZE(72)
#undef S

#define S op_dat_core
AT(index, 0, 4) AT(set, 8, 8) AT(dim, 16, 4) AT(size, 20, 4) AT(data, 24, 8) AT(data_d, 32, 8) AT(type, 40, 8)
AT(name, 48, 8) AT(buffer_d, 56, 8) AT(buffer_d_r, 64, 8) AT(dirtybit, 72, 4) AT(dirty_hd, 76, 4)
AT(user_managed, 80, 4) AT(mpi_buffer, 88, 8) SIZE(96)
#undef S

#define S op_arg
AT(index, 0, 4) AT(dat, 8, 8) AT(map, 16, 8) AT(dim, 24, 4) AT(idx, 28, 4) AT(size, 32, 4) AT(data, 40, 8)
AT(data_d, 48, 8) AT(map_data, 56, 8) AT(map_data_d, 64, 8) AT(type, 72, 8) AT(acc, 80, 4) AT(argtype, 84, 4)
AT(sent, 88, 4) AT(opt, 92, 4) SIZE(96)
#undef S

#define S op_kernel
AT(name, 0, 8) AT(count, 8, 4) AT(time, 16, 8) AT(times, 24, 8) AT(ntimes, 32, 4) AT(plan_time, 36, 4)
AT(transfer, 40, 4) AT(transfer2, 44, 4) AT(mpi_time, 48, 8) SIZE(56)
#undef S

#define S op_kernel_timing_summary
AT(name, 0, 8) AT(count, 8, 4) AT(plan_time, 12, 4) AT(mpi_time, 16, 4) AT(mpi_time_std, 20, 4) AT(time, 24, 4)
AT(time_std, 28, 4) AT(transfer, 32, 4) AT(transfer2, 36, 4) SIZE(40)
#undef S

#define S op_dat_entry
AT(dat, 0, 8) AT(orig_ptr, 8, 8) AT(entries.tqe_next, 16, 8) AT(entries.tqe_prev, 24, 8) SIZE(32)
#undef S

#define S Double_linked_list
AT(tqh_first, 0, 8) AT(tqh_last, 8, 8) SIZE(16)
#undef S

#define S op_plan
AT(name, 0, 8) AT(set, 8, 8) AT(nargs, 16, 4) AT(ninds, 20, 4) AT(ninds_staged, 24, 4) AT(part_size, 28, 4)
AT(maps, 32, 8) AT(dats, 40, 8) AT(idxs, 48, 8) AT(optflags, 56, 8) AT(accs, 64, 8) AT(inds_staged, 72, 8)
AT(nthrcol, 80, 8) AT(thrcol, 88, 8) AT(col_reord, 96, 8) AT(col_offsets, 104, 8) AT(color2_offsets, 112, 8)
AT(offset, 120, 8) AT(offset_d, 128, 8) AT(ind_map, 136, 8) AT(ind_maps, 144, 8) AT(ind_offs, 152, 8)
AT(ind_sizes, 160, 8) AT(nindirect, 168, 8) AT(loc_map, 176, 8) AT(loc_maps, 184, 8) AT(nblocks, 192, 4)
AT(nelems, 200, 8) AT(nelems_d, 208, 8) AT(ncolors_core, 216, 4) AT(ncolors_owned, 220, 4) AT(ncolors, 224, 4)
AT(ncolblk, 232, 8) AT(blkmap, 240, 8) AT(blkmap_d, 248, 8) AT(nsharedCol, 256, 8) AT(nshared, 264, 4)
AT(transfer, 268, 4) AT(transfer2, 272, 4) AT(count, 276, 4) SIZE(280)
#undef S

#define S halo_list_core
AT(set, 0, 8) AT(size, 8, 4) AT(ranks, 16, 8) AT(ranks_size, 24, 4) AT(disps, 32, 8) AT(sizes, 40, 8) AT(list, 48, 8)
SIZE(56)
#undef S

#define S part_core
AT(set, 0, 8) AT(g_index, 8, 8) AT(elem_part, 16, 8) AT(is_partitioned, 24, 4) SIZE(32)
#undef S

#ifdef USE_MPI
#define S op_mpi_buffer_core
AT(buf_exec, 0, 8) AT(buf_nonexec, 8, 8) AT(s_req, 16, 8) AT(r_req, 24, 8) AT(s_num_req, 32, 4) AT(r_num_req, 36, 4)
SIZE(40)
#undef S
#endif

#define S op_dat_mpi_comm_info_core
AT(name, 0, 20) AT(size, 20, 4) AT(index, 24, 4) AT(count, 28, 4) AT(bytes, 32, 8) SIZE(40)
#undef S

#define S op_mpi_kernel
AT(name, 0, 20) AT(time, 24, 8) AT(count, 32, 4) AT(num_indices, 36, 4) AT(comm_info, 40, 8) AT(cap, 48, 4) SIZE(56)
#undef S
