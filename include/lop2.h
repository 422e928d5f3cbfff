// What lop2 adds to OP2, for C and C++. The C calls are in the headers that this includes.
#ifndef LOP2_H
#define LOP2_H

#include "lop2/checkpoint_abi.h"
#include "lop2/operator_abi.h"
#include "lop2/vtk_abi.h"

#ifdef __cplusplus
extern "C++" {

#include <type_traits>
#include <vector>

#include "lop2/operators.h"
#include "lop2/types.h"

namespace lop2 {

// A scalar for a checkpoint: the `dim` values at `data`.
template <class T> lop2_scalar scalar(const char *name, T *data, int dim) {
  static_assert(std::is_trivially_copyable<T>::value && !std::is_pointer<T>::value,
                "pass a variable or an array of plain values, or else a pointer and a count");
  const char *type = type_name(data);
  if (!type) type = !std::is_integral<T>::value ? "bytes" : std::is_signed<T>::value ? "int" : "uint";
  return {name, dim, type, int(sizeof(T)), data};
}

// The same for a variable, or a whole array.
template <class T> lop2_scalar scalar(const char *name, T &variable) {
  using Value = typename std::remove_all_extents<T>::type;
  return scalar(name, reinterpret_cast<Value *>(&variable), int(sizeof(T) / (sizeof(Value))));
}

// A list that a checkpoint takes as LOP2_ALL_DATS, unless it has been changed.
struct AllDats : std::vector<op_dat> {};

// The dats that exist now.
inline AllDats all_dats() {
  AllDats dats;
  for (op_dat_entry *entry = OP_dat_list.tqh_first; entry; entry = entry->entries.tqe_next) dats.push_back(entry->dat);
  return dats;
}

namespace detail {
inline int count_of(const AllDats &dats) { return dats == all_dats() ? LOP2_ALL_DATS : int(dats.size()); }
template <class Dats> using IfAllDats = typename std::enable_if<std::is_same<Dats, AllDats>::value>::type;
} // namespace detail

} // namespace lop2

// Collective. For example, lop2_checkpoint_save("run.h5", {q, k}, {lop2::scalar("step", step)}).
inline void lop2_checkpoint_save(const char *file, const std::vector<op_dat> &dats,
                                 const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_save(file, int(dats.size()), dats.data(), int(scalars.size()), scalars.data());
}

// Collective. It takes the same arguments.
inline void lop2_checkpoint_load(const char *file, const std::vector<op_dat> &dats,
                                 const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_load(file, int(dats.size()), dats.data(), int(scalars.size()), scalars.data());
}

// The same two for all dats. They are templates so that a list in braces never matches them.
template <class Dats = lop2::AllDats, class = lop2::detail::IfAllDats<Dats>>
void lop2_checkpoint_save(const char *file, const Dats &dats = lop2::all_dats(),
                          const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_save(file, lop2::detail::count_of(dats), dats.data(), int(scalars.size()), scalars.data());
}

template <class Dats = lop2::AllDats, class = lop2::detail::IfAllDats<Dats>>
void lop2_checkpoint_load(const char *file, const Dats &dats = lop2::all_dats(),
                          const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_load(file, lop2::detail::count_of(dats), dats.data(), int(scalars.size()), scalars.data());
}

// Collective. For example, lop2_checkpoint_save_keyed("run.h5", {{"now", u}, {"before", old}}).
inline void lop2_checkpoint_save_keyed(const char *file, const std::vector<lop2_keyed_dat> &dats,
                                       const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_save_keyed(file, int(dats.size()), dats.data(), int(scalars.size()), scalars.data());
}

// Collective. It takes the same arguments.
inline void lop2_checkpoint_load_keyed(const char *file, const std::vector<lop2_keyed_dat> &dats,
                                       const std::vector<lop2_scalar> &scalars = {}) {
  lop2_checkpoint_load_keyed(file, int(dats.size()), dats.data(), int(scalars.size()), scalars.data());
}

// Collective. For example, lop2_vtk_write("flow.pvd", time, cell_nodes, x, {q, p}).
inline void lop2_vtk_write(const char *file, double time, op_map cells, op_dat coordinates,
                           const std::vector<op_dat> &dats = {}, int dimension = 0) {
  lop2_vtk_write(file, time, cells, coordinates, int(dats.size()), dats.data(), dimension);
}
}
#endif

#endif
