! The command line, the mesh, the clock, checkpoints and the output, which come from the C++ airfoil through io.cpp.
module airfoil_io
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: options_type, mesh_type, read_options, load_mesh, free_mesh, require, start_clock, next_iteration, report, finish
  public :: plan_checkpoints, plan_pictures, restore, save_if_due

  ! A file's name is empty if none was given.
  type :: options_type
    character(len=:), allocatable :: hdf5_mesh, hdf5_to_write, out_file
  end type

  ! This rank's rows. Entries are global, and count from 0 as they do in the files.
  type :: mesh_type
    real(8), pointer, contiguous :: x(:, :)
    integer(4), pointer, contiguous :: bedge_kind(:)
    integer(4), pointer, contiguous, dimension(:, :) :: cell_nodes, edge_nodes, edge_cells, bedge_nodes, bedge_cell
  end type

  type, bind(c) :: c_text
    type(c_ptr) :: start
    integer(c_int) :: length
  end type

  type, bind(c) :: c_request
    type(c_text) :: hdf5_mesh, hdf5_to_write, out_file
  end type

  type, bind(c) :: c_mesh
    integer(c_int) :: nodes, cells, edges, bedges
    type(c_ptr) :: x, cell_nodes, edge_nodes, edge_cells, bedge_nodes, bedge_cell, bedge_kind
  end type

  interface
    subroutine airfoil_start(argc, words, request) bind(c)
      import
      integer(c_int), value :: argc
      character(kind=c_char) :: words(*)
      type(c_request), intent(out) :: request
    end subroutine

    subroutine airfoil_load_mesh(part) bind(c)
      import
      type(c_mesh), intent(out) :: part
    end subroutine

    subroutine free_mesh() bind(c, name='airfoil_free_mesh')
    end subroutine

    subroutine airfoil_require(holds, problem) bind(c)
      import
      logical(c_bool), value :: holds
      character(kind=c_char), intent(in) :: problem(*)
    end subroutine

    subroutine start_clock() bind(c, name='airfoil_start_clock')
    end subroutine

    ! Comes before op_partition, with the dats' C handles.
    subroutine plan_checkpoints(q, x, bedge_kind) bind(c, name='airfoil_plan_checkpoints')
      import
      type(c_ptr), value :: q, x, bedge_kind
    end subroutine

    subroutine plan_pictures(cell_nodes, x, q) bind(c, name='airfoil_plan_pictures')
      import
      type(c_ptr), value :: cell_nodes, x, q
    end subroutine

    ! With --restart, takes q and the count of iterations to the checkpoint's, and gives the rms of that.
    real(c_double) function restore() bind(c, name='airfoil_restore')
      import
    end function

    subroutine save_if_due(rms) bind(c, name='airfoil_save_if_due')
      import
      real(c_double), value :: rms
    end subroutine

    ! Begins the next iteration, or is false if all are done.
    logical(c_bool) function next_iteration() bind(c, name='airfoil_next_iteration')
      import
    end function

    ! Now and then prints a line, and stops if the flow is not finite. Its cells count from 0.
    subroutine report(rms, largest_change, cell) bind(c, name='airfoil_report')
      import
      real(c_double), value :: rms, largest_change
      integer(c_int), value :: cell
    end subroutine

    ! Prints the loops' times, and the last lines.
    subroutine finish(rms) bind(c, name='airfoil_finish')
      import
      real(c_double), value :: rms
    end subroutine
  end interface

contains

  ! Starts MPI, if there is any. Stops the program on a mistake.
  subroutine read_options(options)
    type(options_type), intent(out) :: options
    type(c_request) :: request
    character(len=:), allocatable :: words, word
    integer :: n, length

    words = ''
    do n = 0, command_argument_count()
      call get_command_argument(n, length=length)
      word = repeat(' ', length)
      call get_command_argument(n, word)
      words = words//word//c_null_char
    end do
    call airfoil_start(command_argument_count() + 1, words, request)
    call copy_text(request%hdf5_mesh, options%hdf5_mesh)
    call copy_text(request%hdf5_to_write, options%hdf5_to_write)
    call copy_text(request%out_file, options%out_file)
  end subroutine

  subroutine copy_text(text, copy)
    type(c_text), intent(in) :: text
    character(len=:), allocatable, intent(out) :: copy
    character, pointer :: letters(:)
    call c_f_pointer(text%start, letters, [text%length])
    copy = transfer(letters, repeat(' ', text%length))
  end subroutine

  ! Reads or makes the mesh that the options ask for. It lasts until free_mesh.
  subroutine load_mesh(mesh)
    type(mesh_type), intent(out) :: mesh
    type(c_mesh) :: part
    call airfoil_load_mesh(part)
    call c_f_pointer(part%x, mesh%x, [2, part%nodes])
    call c_f_pointer(part%cell_nodes, mesh%cell_nodes, [4, part%cells])
    call c_f_pointer(part%edge_nodes, mesh%edge_nodes, [2, part%edges])
    call c_f_pointer(part%edge_cells, mesh%edge_cells, [2, part%edges])
    call c_f_pointer(part%bedge_nodes, mesh%bedge_nodes, [2, part%bedges])
    call c_f_pointer(part%bedge_cell, mesh%bedge_cell, [1, part%bedges])
    call c_f_pointer(part%bedge_kind, mesh%bedge_kind, [part%bedges])
  end subroutine

  ! Stops all ranks, with one message, unless the condition holds on each. Collective.
  subroutine require(holds, problem)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: problem
    call airfoil_require(logical(holds, c_bool), problem//c_null_char)
  end subroutine

end module airfoil_io
