/* Linked by each of upstream's library names, to tell lop2 which back end the program asked for. */
#include "lop2/loop_abi.h"

/* Priority 101 is the first that programs may use, so this runs before their static initialisers. */
__attribute__((constructor(101))) static void announce_backend(void) { lop2_announce(BACKEND); }
