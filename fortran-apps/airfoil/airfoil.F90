! Airfoil, OP2's standard benchmark: the 2-D Euler equations around a NACA 0012 wing section.
! It uses only the plain OP2 API. Under MPI each rank declares its own rows of the mesh.
program airfoil
  use airfoil_io
  use airfoil_kernels, only: adt_calc, bres_calc, res_calc, save_soln, update
  use airfoil_constants, only: cfl, eps, gam, qinf
  use op2_fortran_declarations
  use op2_fortran_hdf5_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  implicit none

  type(options_type) :: options
  type(op_set) :: nodes, cells, edges, bedges
  type(op_map) :: cell_nodes, edge_nodes, edge_cells, bedge_nodes, bedge_cell
  type(op_dat) :: x, bedge_kind, q, qold, res, adt, no_coordinates
  integer(8) :: total_cells
  real(8) :: rms

  call read_options(options)
  ! Mesh files count from 0.
  call op_init_base(1, 0)
  call start_clock()
  if (len(options%hdf5_mesh) > 0) then
    call read_hdf5_mesh(options%hdf5_mesh)
  else
    call declare_mesh()
  end if
  call describe_mesh()
  call declare_constants()
  call declare_flow()

  if (len(options%hdf5_to_write) > 0) then
    call op_dump_to_hdf5(options%hdf5_to_write)
  else
    call plan_checkpoints(q%dataCptr, x%dataCptr, bedge_kind%dataCptr)
    call plan_pictures(cell_nodes%mapCptr, x%dataCptr, q%dataCptr)
    call op_partition("PARMETIS", "KWAY", cells, edge_cells, no_coordinates)
    call march()
    if (len(options%out_file) > 0) call op_print_dat_to_binfile(q, options%out_file)
    call finish(rms)
  end if
  call op_exit()

contains

  ! Maps and dats are named as in upstream's HDF5 meshes.
  subroutine declare_mesh()
    type(mesh_type) :: mesh
    call load_mesh(mesh)
    call op_decl_set(size(mesh%x, 2), nodes, "nodes")
    call op_decl_set(size(mesh%cell_nodes, 2), cells, "cells")
    call op_decl_set(size(mesh%edge_nodes, 2), edges, "edges")
    call op_decl_set(size(mesh%bedge_nodes, 2), bedges, "bedges")

    call op_decl_map(cells, nodes, 4, mesh%cell_nodes, cell_nodes, "pcell")
    call op_decl_map(edges, nodes, 2, mesh%edge_nodes, edge_nodes, "pedge")
    call op_decl_map(edges, cells, 2, mesh%edge_cells, edge_cells, "pecell")
    call op_decl_map(bedges, nodes, 2, mesh%bedge_nodes, bedge_nodes, "pbedge")
    call op_decl_map(bedges, cells, 1, mesh%bedge_cell, bedge_cell, "pbecell")

    call op_decl_dat(bedges, 1, "integer(4)", mesh%bedge_kind, bedge_kind, "p_bound")
    call op_decl_dat(nodes, 2, "real(8)", mesh%x, x, "p_x")
    call free_mesh()
  end subroutine

  subroutine read_hdf5_mesh(file)
    character(len=*), intent(in) :: file
    character(len=*), parameter :: names(7) = ["pcell  ", "pedge  ", "pecell ", "pbedge ", "pbecell", "p_bound", "p_x    "]
    integer(4) :: rows(size(names)), n
    call op_decl_set_hdf5(nodes, file, "nodes")
    call op_decl_set_hdf5(cells, file, "cells")
    call op_decl_set_hdf5(edges, file, "edges")
    call op_decl_set_hdf5(bedges, file, "bedges")

    call op_decl_map_hdf5(cells, nodes, 4, cell_nodes, file, trim(names(1)), rows(1))
    call op_decl_map_hdf5(edges, nodes, 2, edge_nodes, file, trim(names(2)), rows(2))
    call op_decl_map_hdf5(edges, cells, 2, edge_cells, file, trim(names(3)), rows(3))
    call op_decl_map_hdf5(bedges, nodes, 2, bedge_nodes, file, trim(names(4)), rows(4))
    call op_decl_map_hdf5(bedges, cells, 1, bedge_cell, file, trim(names(5)), rows(5))

    call op_decl_dat_hdf5(bedges, 1, bedge_kind, "integer(4)", file, trim(names(6)), rows(6))
    call op_decl_dat_hdf5(nodes, 2, x, "real(8)", file, trim(names(7)), rows(7))
    do n = 1, size(names)
      call require(rows(n) >= 0, file//' is not an airfoil mesh: it has no dataset "'//trim(names(n))//'"')
    end do
  end subroutine

  subroutine describe_mesh()
    character(len=*), parameter :: layout = '("mesh: ", i0, " nodes, ", i0, " cells, ", i0, " edges, ", i0, " boundary edges")'
    character(len=128) :: line
    total_cells = op_get_size(cells)
    write(line, layout) op_get_size(nodes), total_cells, op_get_size(edges), op_get_size(bedges)
    call op_print(trim(line))
  end subroutine

  ! The benchmark's check values come from single-precision numbers.
  subroutine declare_constants()
    real(8), parameter :: mach = real(0.4, 8), rho = 1d0, p = 1d0
    real(8) :: u
    gam = real(1.4, 8)
    cfl = real(0.9, 8)
    eps = real(0.05, 8)
    u = mach * sqrt(gam * p / rho)
    qinf = [rho, rho * u, 0d0, p / (gam - 1d0) + 0.5d0 * rho * u * u]

    call op_decl_const(gam, 1, "real(8)")
    call op_decl_const(cfl, 1, "real(8)")
    call op_decl_const(eps, 1, "real(8)")
    call op_decl_const(qinf, 4, "real(8)")
  end subroutine

  ! OP2 copies what is declared, so one array serves all four dats.
  subroutine declare_flow()
    real(8), allocatable :: values(:, :)
    integer :: status, n
    allocate(values(4, cells%setPtr%size), stat=status)
    call require(status == 0, "out of memory")
    do n = 1, size(values, 2)
      values(:, n) = qinf
    end do
    call op_decl_dat(cells, 4, "real(8)", values, q, "p_q")
    values = 0d0
    call op_decl_dat(cells, 4, "real(8)", values, qold, "p_qold")
    call op_decl_dat(cells, 4, "real(8)", values, res, "p_res")
    call op_decl_dat(cells, 1, "real(8)", values, adt, "p_adt")
  end subroutine

  ! Steps q from qold, by the fluxes of the current q. Of the squared changes, it gives the sum, the largest, and the cell
  ! that has it, as its rank numbers it.
  subroutine stage(total, largest, largest_cell)
    real(8), intent(out) :: total, largest
    integer(4), intent(out) :: largest_cell

    call op_par_loop_6(adt_calc, cells, &
                       op_arg_dat(x, 1, cell_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(x, 2, cell_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(x, 3, cell_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(x, 4, cell_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(q, -1, OP_ID, 4, "real(8)", OP_READ), &
                       op_arg_dat(adt, -1, OP_ID, 1, "real(8)", OP_WRITE))

    call op_par_loop_8(res_calc, edges, &
                       op_arg_dat(x, 1, edge_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(x, 2, edge_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(q, 1, edge_cells, 4, "real(8)", OP_READ), &
                       op_arg_dat(q, 2, edge_cells, 4, "real(8)", OP_READ), &
                       op_arg_dat(adt, 1, edge_cells, 1, "real(8)", OP_READ), &
                       op_arg_dat(adt, 2, edge_cells, 1, "real(8)", OP_READ), &
                       op_arg_dat(res, 1, edge_cells, 4, "real(8)", OP_INC), &
                       op_arg_dat(res, 2, edge_cells, 4, "real(8)", OP_INC))

    call op_par_loop_6(bres_calc, bedges, &
                       op_arg_dat(x, 1, bedge_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(x, 2, bedge_nodes, 2, "real(8)", OP_READ), &
                       op_arg_dat(q, 1, bedge_cell, 4, "real(8)", OP_READ), &
                       op_arg_dat(adt, 1, bedge_cell, 1, "real(8)", OP_READ), &
                       op_arg_dat(res, 1, bedge_cell, 4, "real(8)", OP_INC), &
                       op_arg_dat(bedge_kind, -1, OP_ID, 1, "integer(4)", OP_READ))

    total = 0d0
    largest = 0d0
    largest_cell = 1
    call op_par_loop_8(update, cells, &
                       op_arg_dat(qold, -1, OP_ID, 4, "real(8)", OP_READ), &
                       op_arg_dat(q, -1, OP_ID, 4, "real(8)", OP_WRITE), &
                       op_arg_dat(res, -1, OP_ID, 4, "real(8)", OP_RW), &
                       op_arg_dat(adt, -1, OP_ID, 1, "real(8)", OP_READ), &
                       op_arg_gbl(total, 1, "real(8)", OP_INC), &
                       op_arg_gbl(largest, 1, "real(8)", OP_MAX), &
                       op_arg_idx(-1, OP_ID), &
                       op_arg_info(largest_cell, 1, "integer(4)", 6))
  end subroutine

  ! Leaves in rms the root-mean-square change of q in the last update.
  subroutine march()
    real(8) :: total, largest
    integer(4) :: largest_cell

    rms = restore()
    do while (next_iteration())
      call op_par_loop_2(save_soln, cells, &
                         op_arg_dat(q, -1, OP_ID, 4, "real(8)", OP_READ), &
                         op_arg_dat(qold, -1, OP_ID, 4, "real(8)", OP_WRITE))
      call stage(total, largest, largest_cell)
      call stage(total, largest, largest_cell)
      rms = sqrt(total / total_cells)
      call save_if_due(rms)
      call report(rms, sqrt(largest), largest_cell - 1)
    end do
  end subroutine

end program airfoil
