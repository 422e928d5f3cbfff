//! Orders elements so that neighbours are close in memory: a graph in, a permutation out.
