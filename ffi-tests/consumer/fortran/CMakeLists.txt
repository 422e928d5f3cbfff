# A user's CMake project, which test_install_fortran.py builds against an installed lop2.
cmake_minimum_required(VERSION 3.20)
project(sum Fortran CXX)
find_package(lop2 0.1 REQUIRED)

function(add_sum name)
  add_executable(${name} main.F90 kernels.f90 constants.F90)
  target_include_directories(${name} PRIVATE kernels)
  target_compile_definitions(${name} PRIVATE FACTOR=3)
  set_property(TARGET ${name} PROPERTY Fortran_MODULE_DIRECTORY ${name}_modules)
endfunction()

add_sum(sum_seq)
target_link_libraries(sum_seq PRIVATE lop2::fortran)

add_sum(sum_openmp)
lop2_translate(sum_openmp)

if(TARGET lop2::fortran_mpi)
  add_sum(sum_mpi_genseq)
  lop2_translate(sum_mpi_genseq BACKEND seq MPI)
endif()
