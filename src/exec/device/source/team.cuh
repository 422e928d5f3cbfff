// What `lop2_team_kernel` is written against: its team, and its arguments. team.rs defines TEAM, INTERLEAVED and SCRATCH_BYTES.
#define LOP2_EACH(count) _Pragma("unroll") for (int t = 0; t < count; ++t)
#define LOP2_UNROLL_IN_TILE _Pragma("unroll 3")

namespace lop2 {

// Teams are formed within each 32 threads, of which some may be left over.
constexpr unsigned TEAMS_IN_32 = 32 / TEAM, TEAMS = THREADS / 32 * TEAMS_IN_32;

struct Team {
  char *scratch; // SCRATCH_BYTES of shared memory

  __device__ static unsigned member() { return threadIdx.x % 32 % TEAM; }
  __device__ static unsigned in_block() { return threadIdx.x / 32 * TEAMS_IN_32 + threadIdx.x % 32 / TEAM; }
  __device__ static bool leads() { return member() == 0; }

  // Its first position. A thread that is left over, or has no part in a serial wave, gets the end.
  __device__ static unsigned first(const Launch &launch) {
    const unsigned number = block_number(launch.backwards) * TEAMS + in_block();
    return threadIdx.x % 32 < TEAMS_IN_32 * TEAM && number < launch.step ? launch.begin + number : launch.end;
  }

  __device__ static void sync() {
    if constexpr (TEAM > 1) sync_lanes(lane() - member(), TEAM);
  }

  // A loop that is not `safe` to share falls to the leader.
  __device__ static int rounds(int count, bool safe) { return safe ? (count + int(TEAM) - 1) / int(TEAM) : leads() ? count : 0; }
  __device__ static int counter(int round, bool safe) { return safe ? round * int(TEAM) + int(member()) : round; }

  // In a tile a thread runs this many rounds side by side, for each field.
  static constexpr int INTERLEAVED = lop2::INTERLEAVED;
  __device__ static int at_once(bool safe) { return safe ? INTERLEAVED : 1; }

  // Sets the counter of a tile's item `t`, and returns whether that is a round of the loop. If not, it repeats the last.
  __device__ static bool place(int &counter, int round, int t, int count, bool safe) {
    const int wanted = safe || t % INTERLEAVED == 0 ? Team::counter(round + t % INTERLEAVED, safe) : count;
    counter = wanted < count ? wanted : count - 1;
    return wanted < count;
  }

  // Asks for all of a row at once, rather than for a piece in each round.
  template <class T, int Dim> __device__ static void prefetch_row(const Table<T, Dim, false> &table, int row) {
    constexpr unsigned BYTES = sizeof(Row<T, Dim>), PIECE = 64;
#pragma unroll
    for (unsigned first = 0; first < BYTES; first += TEAM * PIECE)
      if (const unsigned at = first + member() * PIECE; at < BYTES) prefetch(reinterpret_cast<char *>(table.at(row)) + at);
  }

  template <class T> __device__ static void start_sum(T &sum) {
    if (!leads()) sum = -T();
  }

  // Gives every member the fold of all their values.
  template <class T, class Fold> __device__ static void fold(T &mine, Fold fold) {
#pragma unroll
    for (unsigned distance = 1; distance < TEAM; distance *= 2) {
      const bool has_partner = member() + distance < TEAM;
      const T theirs = from_member(mine, has_partner ? member() + distance : member());
      if (has_partner) mine = fold(mine, theirs);
    }
    if constexpr (TEAM > 1) mine = from_member(mine, 0);
  }

  template <class T> __device__ static T from_member(T value, unsigned source) {
    int words[(sizeof value + sizeof(int) - 1) / sizeof(int)] = {};
    memcpy(words, &value, sizeof value);
    const unsigned first = lane() - member();
    for (int &word : words) word = shuffle_among(word, first + source, first, TEAM);
    memcpy(&value, words, sizeof value);
    return value;
  }

  // Reads a table. Those of one thread are in constant memory, which serves a warp only one address at a time.
  template <class T> __device__ static T look_up(const char *address) {
    if constexpr (TEAM > 1) return read_unchanging(reinterpret_cast<const T *>(address));
    else return *reinterpret_cast<const T *>(address);
  }
};

// A global, an index, or an inactive argument.
struct Contiguous {
  char *first;

  __device__ char *start() const { return first; }
  __device__ char *offset(char *address, long long bytes) const { return address + bytes; }
  template <class T> __device__ T load(const char *address) const { return *reinterpret_cast<const T *>(address); }
  template <class T> __device__ void store(char *address, T value) const { *reinterpret_cast<T *>(address) = value; }
};

// Finds out whether two elements store to one value. conflicts.rs describes the words, which are null in most launches.
struct Writers {
  unsigned *words;
  unsigned position;
  int element;

  __device__ void record(long long value) const {
    const unsigned mine = element + 1u, *start = words + 2 + 2 * position;
    const unsigned other = atomicExch(words + *reinterpret_cast<const long long *>(start) + value, mine);
    if (other != 0 && other != mine) words[0] = 1;
  }
};

enum Reach {
  PLAIN,
  UNCHANGING, // nothing writes it during the launch
  ATOMIC,     // the kernel only adds to what it loads, so it loads nothing, and what it stores is the term
  CHECKED,    // its stores are checked for conflicts
};

// A dat's row, or the pointers to those of a vector argument.
template <Reach How, class Value, int Dim, bool Soa> struct InPlace {
  char *first;
  Table<Value, Dim, Soa> table;
  Writers writers;

  __device__ char *start() const { return first; }
  __device__ char *offset(char *address, long long bytes) const { return address + table.distance(bytes); }

  template <class T> __device__ T load(const char *address) const {
    if constexpr (How == ATOMIC) return -T();
    else if constexpr (How == UNCHANGING) return read_unchanging(reinterpret_cast<const T *>(address));
    else return *reinterpret_cast<const T *>(address);
  }

  template <class T> __device__ void store(char *address, T value) const {
    if constexpr (How == ATOMIC) atomic_add(reinterpret_cast<T *>(address), value);
    else *reinterpret_cast<T *>(address) = value;
    if (How == CHECKED && writers.words) writers.record((address - reinterpret_cast<char *>(table.data)) / sizeof(Value));
  }
};

template <Reach How, class Value, int Dim, bool Soa>
__device__ inline InPlace<How, Value, Dim, Soa> in_place(char *first, const Table<Value, Dim, Soa> &table, Writers writers) {
  return {first, table, writers};
}

} // namespace lop2
