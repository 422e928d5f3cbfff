// Where device code finds an element's values: the device's side of layout.rs.
namespace lop2 {

// The widest access, up to 16 bytes, that every row of this size is aligned for.
__host__ __device__ constexpr unsigned row_alignment(unsigned long long bytes) {
  return bytes % 16 == 0 ? 16 : static_cast<unsigned>(bytes & (~bytes + 1));
}

// A row in registers. Its alignment lets an AoS row move in few, wide accesses.
template <class T, int Dim> struct alignas(T) alignas(row_alignment(sizeof(T) * Dim)) Row {
  T values[Dim];
};

// The position of one value in a table. An `soa_stride` of 0 stands for AoS.
__device__ inline long long position(int row, int component, int dim, long long soa_stride) {
  return soa_stride ? component * soa_stride + row : static_cast<long long>(row) * dim + component;
}

// The same in an AoS table that may have more rows than an int counts.
template <int Dim> __device__ inline unsigned long long in_rows(unsigned long long row, unsigned component) {
  return row * Dim + component;
}

template <class T, int Dim, bool Soa> struct Table {
  T *data;
  long long soa_stride;

  __device__ T *at(int row, int component = 0) const {
    return data + (Soa ? component * soa_stride + row : static_cast<long long>(row) * Dim + component);
  }

  // How far apart two values of a row are, if a contiguous row would have them `bytes` apart.
  __device__ long long distance(long long bytes) const { return Soa ? bytes * soa_stride : bytes; }

  // Staged increments are AoS tables, one after another for each slot. `soa_stride` is the rows in one.
  __device__ Table part(int slot) const { return {data + slot * soa_stride * Dim, 0}; }

  __device__ Row<T, Dim> load(int row) const {
    if constexpr (Soa) {
      Row<T, Dim> copy;
      for (int component = 0; component < Dim; ++component) copy.values[component] = *at(row, component);
      return copy;
    } else {
      return *reinterpret_cast<const Row<T, Dim> *>(at(row));
    }
  }

  __device__ void store(int row, const Row<T, Dim> &copy) const {
    if constexpr (Soa) {
      for (int component = 0; component < Dim; ++component) *at(row, component) = copy.values[component];
    } else {
      *reinterpret_cast<Row<T, Dim> *>(at(row)) = copy;
    }
  }
};

// Blocks may go through storage from either end.
__device__ inline unsigned block_number(bool backwards) { return backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x; }

// A thread's first position. Neighbouring threads take neighbouring elements, and a block takes `batch` for each of its
// threads.
__device__ inline unsigned thread_number(bool backwards = false, unsigned batch = 1) {
  return block_number(backwards) * blockDim.x * batch + threadIdx.x;
}

// The same for a launch that may have more threads than an unsigned counts.
__device__ inline unsigned long long long_thread_number(bool backwards) {
  return static_cast<unsigned long long>(block_number(backwards)) * blockDim.x + threadIdx.x;
}

} // namespace lop2
