// Adds the increments that a reproducible loop has staged to their rows, in order. staged.rs writes the parameter.
namespace lop2 {

struct Staged {
  Table<Value, DIM, SOA> table;
  const Value *staged;
  const int *rows;         // the rows that have queues, or NULL for all
  const unsigned *starts;  // of each queue in `sources`
  const unsigned *sources; // rows of `staged`
  unsigned count, backwards;
};

// Neighbouring threads take neighbouring values of a row, and so read each staged row together.
__device__ inline void add_staged(const Staged &p) {
  const unsigned long long value = long_thread_number(p.backwards);
  const bool has_value = value / DIM < p.count;
  const unsigned queue = has_value ? value / DIM : 0, component = value % DIM;
  const unsigned first = p.starts[queue], end = p.starts[queue + 1];
  Value *sum = p.table.at(p.rows ? p.rows[queue] : queue, component);
  await_previous_kernel();
  if (!has_value || first == end) return;
  Value total = *sum;
  for (unsigned at = first; at < end; at += AT_ONCE) {
    // Past the queue's end, a thread loads its last increment again: a branch would keep the loads apart.
    Value terms[AT_ONCE];
#pragma unroll
    for (unsigned k = 0; k < AT_ONCE; ++k) terms[k] = p.staged[in_rows<DIM>(p.sources[at + k < end ? at + k : end - 1], component)];
#pragma unroll
    for (unsigned k = 0; k < AT_ONCE; ++k) total = at + k < end ? total + terms[k] : total;
  }
  *sum = total;
}

} // namespace lop2

LOP2_ENTRY(THREADS, lop2::Staged) { lop2::add_staged(p); }
