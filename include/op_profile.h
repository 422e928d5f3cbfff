// Generated from src/ffi/profile.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_OP_PROFILE_H
#define LOP2_OP_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include "lop2/standard_headers.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Starts timing a tree of sections with this name. `OP_PROFILE_LEVEL` says how much is recorded.
void op_profile_start(const char *name);

// Enters a section, within the one that is open.
void op_profile_enter(const char *name);

// Enters a section for a kernel, named `name/target/variant`.
void op_profile_enter_kernel(const char *name, const char *target, const char *variant);

// Leaves the open section, and enters another beside it.
void op_profile_next(const char *name);

// Leaves the open section.
void op_profile_exit(void);

// Leaves all sections, and stops timing.
void op_profile_end(void);

// Collective. Prints the tree, merged over the ranks, and writes it to `OP_PROFILE_JSON_OUTPUT` if that is set.
void op_profile_output(void);

// Collective. Writes the tree, merged over the ranks, as JSON.
void op_profile_output_json(const char *filename);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_OP_PROFILE_H */
