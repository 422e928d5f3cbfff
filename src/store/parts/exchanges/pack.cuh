// Moves halo rows between tables and a buffer of messages, in which rows are AoS. packer.rs writes the parameter.
namespace lop2 {

struct Segment {
  char *table;
  const int *rows;
  char *packed;
  long long soa_stride;
  unsigned count, dim, value_bytes, unused;
};

struct Segments {
  unsigned count, blocks_each, into_tables, unused;
  Segment at[SEGMENTS];
};

// Threads take consecutive words of the buffer, which is across the bus.
template <class Word> __device__ inline void move(const Segment &segment, bool into_table, unsigned first, unsigned step) {
  const unsigned words = segment.value_bytes / sizeof(Word);
  Word *table = reinterpret_cast<Word *>(segment.table), *packed = reinterpret_cast<Word *>(segment.packed);
  for (long long at = first; at / words < position(segment.count, 0, segment.dim, 0); at += step) {
    const long long value = at / words;
    const int row = segment.rows[value / segment.dim];
    const long long place = position(row, value % segment.dim, segment.dim, segment.soa_stride);
    Word &stored = table[place * words + at % words];
    if (into_table) stored = packed[at];
    else packed[at] = stored;
  }
}

} // namespace lop2

LOP2_ENTRY(THREADS, lop2::Segments) {
  const lop2::Segment segment = p.at[blockIdx.x / p.blocks_each];
  const unsigned first = blockIdx.x % p.blocks_each * THREADS + threadIdx.x, step = p.blocks_each * THREADS;
  if (segment.value_bytes % 8 == 0) lop2::move<long long>(segment, p.into_tables, first, step);
  else if (segment.value_bytes % 4 == 0) lop2::move<int>(segment, p.into_tables, first, step);
  else lop2::move<char>(segment, p.into_tables, first, step);
}
