// Generated from src/ffi/loops/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_LOOP_ABI_H
#define LOP2_LOOP_ABI_H

#include <stdbool.h>
#include <stddef.h>

// The version of the loop ABI. Translated code passes the one that it was written for.
#define LOP2_LOOP_ABI 4

// The kernel only reads the argument.
#define OP_READ 0

// The kernel writes the argument before it reads it.
#define OP_WRITE 1

// The kernel reads and writes the argument.
#define OP_RW 2

// The kernel adds to the argument.
#define OP_INC 3

// The kernel lowers a global.
#define OP_MIN 4

// The kernel raises a global.
#define OP_MAX 5

// The kernel uses a global as scratch space.
#define OP_WORK 6

// From `op_arg_gbl`.
#define OP_ARG_GBL 0

// From `op_arg_dat`.
#define OP_ARG_DAT 1

// From `op_arg_idx`.
#define OP_ARG_IDX 2

// From `op_arg_info`.
#define OP_ARG_INFO 3

// The kernel takes an array of pointers.
#define LOP2_TAKES_VECTOR 1

// Its type says that it only reads the values.
#define LOP2_TAKES_CONST 2

// Its type lets it write them.
#define LOP2_TAKES_MUTABLE 4

// Its statements show that it only adds to them.
#define LOP2_TAKES_TO_ADD 8

// Its statements show that it only assigns to them.
#define LOP2_TAKES_TO_ASSIGN 16

// It holds an integer that bounds a loop or scales an index, or leads to one. The library compiles the kernel for its
// value, unless that keeps changing.
#define LOP2_IS_COUNT 1

// It has a part in deciding which values of the `LOP2_TEAM_WRITES` parameters are stored to.
#define LOP2_CONTROLS_STORES 2

// A team may do anything to it.
#define LOP2_TEAM_WRITES 4

// A team only stores what it has just loaded from the same place, plus terms.
#define LOP2_TEAM_ADDS 8

// Each thread of a team takes a minimum or a maximum in it.
#define LOP2_TEAM_MIN_MAX 16

// Several threads of a team may add to one of its values at once.
#define LOP2_TEAM_NEEDS_ATOMICS 32

// A team needs each of its rows to be contiguous.
#define LOP2_TEAM_NEEDS_ROWS 64

// Loops run on one CPU thread.
#define LOP2_TARGET_SEQ 0

// Loops run on CPU threads.
#define LOP2_TARGET_OPENMP 1

// Loops run on an NVIDIA GPU.
#define LOP2_TARGET_CUDA 2

// Loops run on an AMD GPU.
#define LOP2_TARGET_HIP 3

// The announcement comes from the library's link name, which alone decides about MPI.
#define LOP2_LINKED 1

// The program runs on MPI ranks.
#define LOP2_USES_MPI 2

// The program needs an NVIDIA GPU.
#define LOP2_USES_CUDA 4

// The program needs an AMD GPU.
#define LOP2_USES_HIP 8

// Every dat is SoA on a GPU.
#define LOP2_USES_SOA 16

// The program is built for OpenMP.
#define LOP2_USES_OPENMP 32

// A number that is known only when the loop runs. It matches anything.
#define LOP2_UNKNOWN -1

// A kernel may print.
#define LOP2_PRINTS 1

// It may throw.
#define LOP2_THROWS 2

// It may ask which of two arguments has the lower address.
#define LOP2_COMPARES_ADDRESSES 4

// It may use the handle of a dat or a map.
#define LOP2_USES_HANDLES 8

// How a kernel may change a parameter's values.
typedef enum lop2_change {
  // It changes none of the values.
  LOP2_CHANGE_NONE,
  // It adds terms that do not depend on them.
  LOP2_CHANGE_ADDS,
  // It takes their minimum with something else.
  LOP2_CHANGE_LOWERS,
  // It takes their maximum with something else.
  LOP2_CHANGE_RAISES,
  // It only ever stores one number.
  LOP2_CHANGE_FLAGS,
  // It stores values that do not depend on them.
  LOP2_CHANGE_ASSIGNS,
  // It stores some other function of them, or mixes the ways above.
  LOP2_CHANGE_UPDATES,
  // It may do anything, in code that the translator cannot follow.
  LOP2_CHANGE_UNSEEN,
} lop2_change;

// Which of a parameter's values a kernel uses for more than its change.
typedef enum lop2_reading {
  // None.
  LOP2_READING_NONE,
  // Only those that it never changes.
  LOP2_READING_FIXED,
  // Also those that it changes, so that it can tell which elements came before.
  LOP2_READING_CHANGING,
} lop2_reading;

// How a candidate runs a kernel.
typedef enum lop2_body_kind {
  // It runs elements in SIMD lanes, and needs all that `lanes` does.
  LOP2_BODY_KIND_LANES,
  // It runs the loops within an element in vectors.
  LOP2_BODY_KIND_VECTORS,
  // It runs them one iteration at a time.
  LOP2_BODY_KIND_SCALAR,
} lop2_body_kind;

// How much can be read through a pointer.
typedef enum lop2_extent {
  // The pointer that follows it marks the end of its values, as in a `std::vector`.
  LOP2_EXTENT_UP_TO_NEXT,
  // It may lead to any value of an array. The library finds the heap block, the variable or the stack that holds that.
  LOP2_EXTENT_WITHIN_OBJECT,
  // Only the value that it points at is read.
  LOP2_EXTENT_ONE_VALUE,
  // It is `value_bytes` of a constant that the kernel never reads. They are sent as zeros, as they differ from run to run.
  LOP2_EXTENT_UNREAD,
} lop2_extent;

// How far the program reaches into one kind of array.
typedef enum lop2_exposure {
  // It leaves them to the library.
  LOP2_EXPOSURE_NEVER,
  // It reads or writes values through the handle, and keeps no pointer from one call of the library to the next.
  LOP2_EXPOSURE_DIRECT,
  // It may keep the pointer, replace it, or hand it to other code.
  LOP2_EXPOSURE_ESCAPES,
  // It also takes the pointer from an `op_arg`, where no guard notices, and not for a loop that it runs by hand.
  LOP2_EXPOSURE_IN_ARGUMENTS,
} lop2_exposure;

// What a kernel may do with one parameter, on any of its paths. It holds for any call, whatever that declares.
typedef struct lop2_usage {
  // How it may change the values.
  enum lop2_change change;
  // Which of them it reads.
  enum lop2_reading reading;
  // Whether each load of a value that it changes follows a store that may have covered it.
  bool assigns_first;
  // For an update: the sum, minimum or maximum that trials could not tell it from, if any.
  enum lop2_change resembles;
  // A bit for each parameter that it sets along with a new minimum or maximum of this one.
  unsigned long long followers;
  // If it only ever stores one number, what tells that from others.
  unsigned long long flag;
} lop2_usage;

// What translated bodies assume about one argument. A call that differs runs its own body, or on the GPU.
typedef struct lop2_arg_spec {
  // `OP_ARG_DAT`, `OP_ARG_GBL`, `OP_ARG_IDX` or `OP_ARG_INFO`, or unknown.
  int kind;
  // The access mode; for an info, the position of the argument that it follows. Or unknown.
  int access;
  // The values in a row, or unknown.
  int dim;
  // The size of one value as the kernel takes it, or 0 for `void`.
  int value_bytes;
  // The C type of the numbers that make up that value, or NULL if they differ.
  const char *number_type;
  // The size of one of those numbers.
  int number_bytes;
  // 1 if the argument goes through a map, 0 if not, or unknown.
  int indirect;
  // The slots of a vector argument, else 0. Or unknown.
  int slots;
  // Whether the bodies expect that the argument may be inactive.
  bool optional;
  // The first argument with the same map and slot, which may be this one. Bodies may reuse its index.
  int same_entry_as;
  // The first argument with the same dat, which may be this one. Only `candidates` rely on it.
  int same_dat_as;
  // If `dim` is unknown, the one without which `lanes` runs scalar: for a global that is only read, the least. Or 0.
  int lanes_dim;
  // Whether lanes do not copy its rows, but make or check all their loads and stores in the order of the elements.
  bool in_order;
  // What the kernel does with it. The bodies do just that, whatever `access` says.
  struct lop2_usage usage;
} lop2_arg_spec;

// Where one argument's values are while a body runs. Bodies read it through `lop2/layout.h`.
typedef struct lop2_binding {
  // Row 0 of a dat, or this thread's copy of a global or an info. NULL for an inactive argument. For an index, NULL or
  // an `int` for each row: the number to give the kernel in its place.
  char * data;
  // Element 0's map entry, in the argument's (first) slot. NULL if the argument is direct or inactive. A
  // reproducible loop gives `OP_INC` arguments maps of their own, and may give reproducible lanes one for a direct index.
  // A call's own body may get one for any dat or index.
  const int * map;
  // The distance between two elements' map entries.
  int map_dim;
  // The distance between two rows. 0 for a global, an info or an inactive argument; but a reproducible loop gives
  // a reproducible body, or a call's own, a row of each reduction for each element.
  int row_bytes;
  // The values in a row.
  int dim;
  // The slots of a vector argument, else 0.
  int slots;
  // `OP_ARG_DAT`, `OP_ARG_GBL`, `OP_ARG_IDX` or `OP_ARG_INFO`.
  int kind;
} lop2_binding;

// Runs a kernel on the elements `begin..end`, with one binding for each of the call's arguments.
//
// Reductions continue from the values that their bindings hold. Threads run bodies at the same time, on ranges whose
// writes never meet.
typedef void (*lop2_body)(const void *closure, const struct lop2_binding *args, int begin, int end);

// A body that the library may time against others. It takes any range, but never a dat that the kernel changes in
// arguments whose `same_dat_as` differ.
typedef struct lop2_candidate {
  // Never NULL.
  lop2_body body;
  // How it runs.
  enum lop2_body_kind kind;
} lop2_candidate;

// Raises each of `lengths` to what a call needs for `LOP2_CAPACITY_n`. `globals` has the values of each argument that
// is an `OP_READ` global, and NULL for the others. It returns false if a length depends on those, or is too great.
typedef bool (*lop2_measure)(const void *const *globals, long *lengths);

// What a GPU can make use of in a kernel.
typedef struct lop2_device_facts {
  // For each constant, those of `LOP2_IS_COUNT` and `LOP2_CONTROLS_STORES` that hold.
  const int *constants;
  // The same for each parameter, with the `LOP2_TEAM_*` bits.
  const int *params;
  // Follows `device_source`, and defines the form by which a team of threads runs one element; or NULL.
  const char *team_source;
  // The shared memory that a team needs, besides any for Fortran's automatic arrays.
  int scratch_bytes;
  // The trip count of the busiest loop that a team shares, or unknown. 0 if it shares none.
  int trip_count;
  // The number of a constant, an `int`, that multiplies that. Or unknown.
  int trip_count_factor;
  // Whether only what has `LOP2_CONTROLS_STORES` decides where a team stores.
  bool controls_are_known;
  // The variable-length arrays of a C++ kernel.
  int narrays;
  // Finds their lengths, or is NULL.
  lop2_measure measure;
} lop2_device_facts;

// A pointer that a kernel reads through, in a constant or in each value of another table. It may be NULL.
typedef struct lop2_pointer {
  // For messages.
  const char *name;
  // Where it is in the constant or the value.
  size_t offset;
  // How much it leads to.
  enum lop2_extent extent;
  // The size of a value that it points at.
  size_t value_bytes;
  // The length of `pointers`.
  int npointers;
  // The pointers in such a value.
  const struct lop2_pointer *pointers;
} lop2_pointer;

// A variable of the program that a kernel reads. The library copies it to the GPU whenever it has changed.
typedef struct lop2_constant {
  // Where the host keeps it, or NULL if each call brings its own.
  const void *address;
  // Its size.
  size_t bytes;
  // Its alignment.
  size_t align;
  // The length of `pointers`.
  int npointers;
  // The pointers in it. The GPU's copy has those of its own copies of what they lead to.
  const struct lop2_pointer *pointers;
  // If it has no address, its position among the kernel's captures.
  size_t capture;
} lop2_constant;

// Where a lambda or a function object has a value that it only reads. The value is in a holder: a captured variable
// itself, or the object that it is a member of.
typedef struct lop2_capture {
  // The name by which a lambda has captured the holder, which may be "this"; or NULL.
  const char *name;
  // Where the holder is in the call's object, or unknown.
  int closure_offset;
  // The size of the call's object, if that offset holds.
  size_t closure_bytes;
  // Whether only the holder's address is at that offset.
  bool by_address;
  // The size of the holder.
  size_t object_bytes;
  // Where the value is in the holder.
  size_t offset;
  // Whether only its address is there.
  bool is_reference;
  // The size of the value.
  size_t bytes;
} lop2_capture;

// One kernel with one pattern of arguments, as translated. Everything it points to lives as long as the program.
typedef struct lop2_loop_spec {
  // The kernel's address, by which calls find this, or the `lop2_object` of its class. NULL for a lambda, which they
  // find by `unit`, `file` and `line`.
  const void *kernel;
  // The kernel's name, for messages.
  const char *name;
  // The file of the `op_par_loop` call. Calls match on its last component.
  const char *file;
  // The line of the loop's name in that call.
  int line;
  // For a lambda that shares its line with others, the name that its calls give their loop. Otherwise NULL.
  const char *loop_name;
  // The length of `args`.
  int nargs;
  // What the bodies assume.
  const struct lop2_arg_spec *args;
  // Runs one element at a time, on the data in place. NULL means the call's own body.
  lop2_body scalar;
  // Runs elements in SIMD lanes, on copies of their rows, for any range; or NULL. Never used when a dat is written
  // and stands in several arguments or slots, unless all are indirect `OP_INC` or all are `in_order`.
  lop2_body lanes;
  // The length of `candidates`.
  int ncandidates;
  // Bodies that come before `lanes` and `scalar`, the likeliest to be fastest first. All give the same bits.
  const struct lop2_candidate *candidates;
  // Why there are no `lanes`.
  const char *scalar_reason;
  // Why the kernel must run on one thread, as it may have effects beyond its arguments; or NULL.
  const char *serial_reason;
  // Self-contained C++ for the GPU, as src/loop-abi/src/device_source.rs lays down; or NULL.
  const char *device_source;
  // What else a GPU can make use of, or NULL.
  const struct lop2_device_facts *device_facts;
  // Why there is no `device_source`.
  const char *host_reason;
  // The length of `constants`.
  int nconstants;
  // The variables that `device_source` reads.
  const struct lop2_constant *constants;
  // For a lambda, the `lop2::this_unit` of its source file.
  const void *unit;
  // For reproducible loops: a body that gives every element the same arithmetic. NULL means the call's own body. It
  // finds each `OP_INC` argument's rows through that one's own map, and a row of each reduction for each element.
  lop2_body reproducible;
  // Whether `reproducible` runs in lanes. It then needs what `lanes` does, whole batches, and every `lanes_dim` to hold.
  bool reproducible_in_lanes;
  // The length of `relies_on`.
  int nrelies_on;
  // The digests of other files, in whose functions the translator has found no state. If the program lacks one, it
  // has other functions of those names, and the kernel runs on one thread.
  const unsigned long long *relies_on;
  // The length of `captures`.
  int ncaptures;
  // What the last of `args` stand for. The library passes each as an `OP_READ` global, after the call's arguments.
  const struct lop2_capture *captures;
  // What else the kernel may do that could show the order of its elements: `LOP2_PRINTS` and the flags after it.
  int effects;
} lop2_loop_spec;

// The type of `dlsym`.
typedef void *(*lop2_symbol_finder)(void *handle, const char *name);

// A translated source file's raw access: how it reaches into the library's arrays, past the library's functions.
typedef struct lop2_raw_access {
  // To the values of dats.
  enum lop2_exposure dats;
  // To maps, halo lists and plans.
  enum lop2_exposure maps;
  // Whether it may change a map's entries.
  bool writes_maps;
  // The file and line of the first such access, or NULL.
  const char *place;
  // Whether each access starts at a handle's `data` or `map`, and the file sets no signal handler.
  bool is_guardable;
} lop2_raw_access;

// The class of a lambda or a function object.
typedef struct lop2_object {
  // Its size.
  size_t bytes;
  // The address of what a lambda has captured by this name, if that has so many bytes. Otherwise NULL.
  const void *(*find_capture)(const void *closure, const char *name, size_t bytes);
} lop2_object;

// One `op_par_loop` call, less its set and arguments.
typedef struct lop2_call {
  // The kernel's address, or NULL for a lambda.
  const void *kernel;
  // The loop's name.
  const char *name;
  // The file of the call.
  const char *file;
  // The line of the call.
  int line;
  // Runs the kernel with any arguments.
  lop2_body body;
  // The first parameter of `body`: the address of the function pointer or of the lambda. Translated bodies get the
  // address of this call instead.
  const void *closure;
  // For each argument, the size of one value as the kernel takes it, or 0 for `void`.
  const int *value_bytes;
  // For each argument, those of the `LOP2_TAKES_*` bits that are known to hold.
  const int *takes;
  // For a lambda, the `lop2::this_unit` of its source file.
  const void *unit;
  // For a lambda or a function object, its class. Otherwise NULL.
  const struct lop2_object *object;
} lop2_call;

// What `prepare` is told of one argument.
typedef struct lop2_fortran_arg {
  // NULL unless it is an active global.
  const void *global;
  // The values in a row.
  int dim;
  // Whether it is from `op_arg_idx`.
  bool is_index;
  // Whether it is switched on.
  bool is_active;
} lop2_fortran_arg;

// What is known of a converted kernel beyond its `lop2_loop_spec`.
typedef struct lop2_conversion {
  // Tells it of a call's arguments, and sets `lengths`. Returns why it cannot run that call, or NULL.
  const char *(*prepare)(const struct lop2_fortran_arg *args);
  // Whether threads may run the Fortran kernel.
  bool is_reentrant;
  // The number of its automatic arrays.
  int narrays;
  // Their lengths.
  const int *lengths;
  // NULL unless it may hand elements over to the Fortran kernel, and so takes each one's number last. The constant
  // that has the address of a device's marks: a byte that says whether there are any, and then one for each element.
  long long *marks;
  // Why it may do so.
  const char *error_path;
} lop2_conversion;

// One `op_par_loop_N` of a translated file, with one kernel.
typedef struct lop2_fortran_site {
  // The call, less its body.
  struct lop2_call call;
  // NULL unless the call's `kernel` is a converted one.
  const struct lop2_conversion *conversion;
} lop2_fortran_site;

// How to reduce one value of the program's own type. An operation that the type lacks is NULL.
typedef struct lop2_type_ops {
  // Writes the value that sums start from.
  void (*zero)(void *value);
  // Adds `term` to `sum`.
  void (*add)(void *sum, const void *term);
  // Whether `a` is below `b`.
  bool (*less)(const void *a, const void *b);
} lop2_type_ops;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Says, before `op_init`, what the program needs. Link names, headers and generated code call it from constructors.
void lop2_announce(int needs);

// Hands over loops that were translated for `target`. `abi` is the `LOP2_LOOP_ABI` that they were written for.
void lop2_register_loops(int abi, int target, const struct lop2_loop_spec *loops, int count);

// Says why the translator has left the call at this file and line as it is, and what to change. The library repeats that
// if the call is made, and no translated kernel fits it.
void lop2_left_untranslated(const char *file,
                            int line,
                            const char *reason);

// Stops a program whose translation is out of date, with this message.
void lop2_refuse(const char *message);

// For `lop2/exceptions.h`: the kernel has thrown at `element`, and its body is about to return. The library calls
// `discard`, unless it gives the exception back.
void lop2_kernel_threw(int element, void *exception, void (*discard)(void *exception));

// For a body that runs another: whether the kernel has thrown in that one.
bool lop2_has_thrown(void);

// For `op_seq.h`: the exception of the loop that has just ended, or NULL.
void *lop2_take_exception(void);

// For `lop2/heap.h`: `block`, which may be NULL, has just been allocated.
void lop2_remember_block(void *block, size_t bytes);

// For `lop2/heap.h`: `block` is about to be freed. Returns its size, or 0 if that was not known.
size_t lop2_forget_block(void *block);

// For `lop2/heap.h`, which must call `dlsym` itself, in a program that may not be linked with it.
lop2_symbol_finder lop2_dlsym(void);

// Says that a source file which includes our headers has not been read by the translator.
void lop2_announce_unread(const char *file);

// Says what a translated source file does with the library's arrays.
void lop2_announce_raw_access(const struct lop2_raw_access *access);

// Says that the program has the translated file whose functions some loops rely on, as `lop2_loop_spec` lists them.
void lop2_announce_digest(unsigned long long digest);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_LOOP_ABI_H */
