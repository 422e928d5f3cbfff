/* Defines symbols that liblop2.a also has inside, as a program with its own METIS, Rust or CUDA code does. */
#include <stdlib.h>

int METIS_PartGraphKway(void) { abort(); }
int METIS_SetDefaultOptions(void) { abort(); }
void rust_eh_personality(void) { abort(); }
void op_decl_const_char(void) {}
