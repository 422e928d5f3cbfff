# A user's CMake project, which test_install.py builds against an installed lop2.
cmake_minimum_required(VERSION 3.20)
project(heat CXX)
find_package(lop2 0.1 REQUIRED)

add_executable(heat_plain heat.cpp)
target_link_libraries(heat_plain PRIVATE lop2::lop2)

add_executable(two_files main.cpp loops/main.cpp)
target_include_directories(two_files PRIVATE kernels)
target_compile_definitions(two_files PRIVATE FACTOR=3)
lop2_translate(two_files)

if(TARGET lop2::mpi)
  add_executable(heat_mpi heat.cpp)
  lop2_translate(heat_mpi BACKEND seq MPI)
endif()
