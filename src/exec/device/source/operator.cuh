// Runs an operator's parts: a thread for each value of y. operator.rs writes the parameter and the tables it points to.
namespace lop2 {

struct Group {
  unsigned table, terms, mix;
};

struct Walk {
  int start, steps[LEVELS];
};

// A nest has walks, the first of which is y's. Bundles have rows and columns instead.
struct Part {
  const Group *groups;
  const Walk *walks;
  const int *rows, *columns;
  const double *weights;
  unsigned first_block, row_count, group_count, slots, counts[LEVELS];
};

struct Operand {
  Value *data;
  long long soa_stride, dim;
};

struct Parts {
  const Part *parts;
  const double *matrices;
  unsigned long long count;
  Operand tables[TABLES];
};

// Where one row finds its terms.
struct InNest {
  static constexpr unsigned MATRIX_SLOTS = 0;
  const Walk *walks;
  const double *weights;
  int counters[LEVELS];

  __device__ InNest(const Part &part, unsigned row) : walks(part.walks), weights(part.weights) {
    for (unsigned level = 0; level < LEVELS; ++level) counters[level] = row % part.counts[level], row /= part.counts[level];
  }
  __device__ int follow(const Walk &walk) const {
    int row = walk.start;
    for (unsigned level = 0; level < LEVELS; ++level) row += counters[level] * walk.steps[level];
    return row;
  }
  __device__ int target() const { return follow(walks[0]); }
  __device__ int column(unsigned slot) const { return follow(walks[slot + 1]); }
  __device__ double weight(unsigned slot) const { return weights[slot]; }
  __device__ unsigned matrix(const Group &group, unsigned) const { return group.mix; }
};

struct InBundle {
  static constexpr unsigned MATRIX_SLOTS = 1;
  const int *columns;
  const double *weights;
  int row;

  __device__ InBundle(const Part &part, unsigned index) : row(part.rows[index]) {
    const long long first = position(index / BUNDLE, 0, part.slots, 0) * BUNDLE + index % BUNDLE;
    columns = part.columns + first, weights = part.weights + first;
  }
  __device__ int target() const { return row; }
  __device__ int column(unsigned slot) const { return columns[in_rows<BUNDLE>(slot, 0)]; }
  __device__ double weight(unsigned slot) const { return weights[in_rows<BUNDLE>(slot, 0)]; }
  __device__ unsigned matrix(const Group &, unsigned slot) const { return column(slot); }
};

template <class Row>
__device__ inline double add_terms(double sum, const Row &row, unsigned first, unsigned count, const Operand &table,
                                   int component) {
#pragma unroll 4
  for (unsigned slot = first; slot < first + count; ++slot)
    sum += row.weight(slot) * table.data[position(row.column(slot), component, table.dim, table.soa_stride)];
  return sum;
}

// The order of the additions is that of host.rs.
template <class Row> __device__ inline void add_up(const Parts &p, const Part &part, const Row &row, int component) {
  double sum = part.group_count == 0 ? 0.0 : -0.0;
  for (unsigned at = 0, slot = 0; at < part.group_count; ++at) {
    const Group group = part.groups[at];
    const Operand table = p.tables[group.table];
    if (group.mix == UNMIXED) {
      sum = add_terms(sum, row, slot, group.terms, table, component);
    } else {
      const double *factors = p.matrices + row.matrix(group, slot) + position(component, 0, table.dim, 0);
      slot += Row::MATRIX_SLOTS;
      for (int read = 0; read < table.dim; ++read)
        sum += factors[read] * add_terms(-0.0, row, slot, group.terms, table, read);
    }
    slot += group.terms;
  }
  p.tables[Y].data[position(row.target(), component, DIM, p.tables[Y].soa_stride)] = static_cast<Value>(sum);
}

__device__ inline void apply(const Parts &p) {
  unsigned low = 0, high = p.count - 1;
  while (low < high) {
    const unsigned middle = high - (high - low) / 2;
    if (p.parts[middle].first_block <= blockIdx.x) low = middle;
    else high = middle - 1;
  }
  const Part &part = p.parts[low];
  const unsigned long long value = in_rows<THREADS>(blockIdx.x - part.first_block, threadIdx.x);
  await_previous_kernel();
  if (value / DIM >= part.row_count) return;
  if (part.walks) add_up(p, part, InNest(part, value / DIM), value % DIM);
  else add_up(p, part, InBundle(part, value / DIM), value % DIM);
}

} // namespace lop2

LOP2_ENTRY(THREADS, lop2::Parts) { lop2::apply(p); }
