inline void add_scaled(const int *value, int *sum) { *sum += FACTOR * *value; }
