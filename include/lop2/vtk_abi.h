// Generated from src/ffi/vtk.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_VTK_ABI_H
#define LOP2_VTK_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Collective. Adds a step to the time series of a `.pvd` file, in place of any at `time` or later; or writes one `.vtu`
// file. `cells` maps each cell to its nodes, and each dat is on one of those two sets. `dimension` is that of the cells,
// or 0 for that of the coordinates: it tells quadrilaterals in space from tetrahedra.
void lop2_vtk_write(const char *file,
                    double time,
                    op_map cells,
                    op_dat coordinates,
                    int ndats,
                    const op_dat *dats,
                    int dimension);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_VTK_ABI_H */
