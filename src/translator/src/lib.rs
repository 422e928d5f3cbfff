//! Turns unmodified OP2 source into fast loops for lop2.
