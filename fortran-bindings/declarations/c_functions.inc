  ! The library's functions. Their strings end in NUL, and they count from 0.
  interface
#:include declarations/c_life_cycle.inc

#:include declarations/c_mesh.inc

#:include declarations/c_arguments.inc

#:include declarations/c_results.inc
  end interface
