// Prints where each value of one dat is loaded from, and by which thread. The values themselves say which they are.
#pragma once

constexpr int ROWS = 12000, DIM = 3;
// The dat's values count up from this, which no other number of the program comes near.
constexpr double FIRST_VALUE = 0x1234567p20;

// Starts a loop's record. Only the first load of each value counts, as later ones may be from a copy.
void record(const char *loop);
