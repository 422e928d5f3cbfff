#include "checkpoints.h"

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "../common/ranks.h"

#if __has_include(<lop2.h>)
#include <lop2.h>

namespace {

// What a checkpoint holds beside q.
struct Progress {
  int iteration;
  double rms;
  std::uint64_t geometry;

  std::vector<lop2_scalar> scalars() {
    return {lop2::scalar("iteration", iteration), lop2::scalar("rms", rms), lop2::scalar("geometry", geometry)};
  }
};

// A sum of the FNV-1a hashes of the rows and their numbers, which is the same on any number of ranks.
std::uint64_t hash_of(op_dat dat) {
  const std::uint64_t basis = 0xcbf29ce484222325, prime = 0x100000001b3;
  std::vector<unsigned char> bytes;
  app::together([&] { bytes.resize(std::size_t(dat->set->size) * dat->size); });
  op_fetch_data(dat, bytes.data());
  std::uint64_t sum = 0, row = op_get_global_set_offset(dat->set);
  for (auto byte = bytes.begin(); byte != bytes.end(); row++) {
    std::uint64_t hash = (basis ^ row) * prime;
    for (const auto end = byte + dat->size; byte != end; ++byte)
      hash = (hash ^ *byte) * prime;
    sum += hash ^ (hash >> 32);
  }
  return app::sum_over_ranks(sum);
}

} // namespace

Checkpoints::Checkpoints(const CheckpointOptions &options, op_dat q, op_dat x, op_dat bedge_kind)
    : options_(options), q_(q) {
  if (options.file.empty())
    return;
  geometry_ = hash_of(x);
  geometry_ += hash_of(bedge_kind);
}

double Checkpoints::restore(app::Run &run) const {
  const std::string &file = options_.file;
  // Asking also stops a run that could never save, before it has done any work.
  const bool exists = !file.empty() && lop2_checkpoint_exists(file.c_str());
  if (!options_.restart)
    return 0.0;
  if (!exists) {
    op_printf("there is no checkpoint %s yet, so starting from the beginning\n", file.c_str());
    return 0.0;
  }
  Progress saved{};
  lop2_checkpoint_load(file.c_str(), {q_}, saved.scalars());
  app::require(saved.geometry == geometry_,
               "checkpoint " + file + " is for another mesh: its coordinates or kinds of boundary differ");
  app::require(saved.iteration >= 0 && saved.iteration <= run.last_iteration(),
               "checkpoint " + file + " is from iteration " + std::to_string(saved.iteration) + ", but --iters is " +
                   std::to_string(run.last_iteration()));
  run.resume_after(saved.iteration);
  op_printf("restarting from %s, after iteration %d\n", file.c_str(), saved.iteration);
  std::fflush(stdout);
  return saved.rms;
}

// A flow that has blown up must not replace the last sound one.
void Checkpoints::save_if_due(const app::Run &run, double rms) const {
  if (options_.file.empty() || !run.is_due(options_.every) || !std::isfinite(rms))
    return;
  Progress now{run.iteration(), rms, geometry_};
  lop2_checkpoint_save(options_.file.c_str(), {q_}, now.scalars());
}

#else

Checkpoints::Checkpoints(const CheckpointOptions &options, op_dat q, op_dat, op_dat) : options_(options), q_(q) {
  app::require(options.file.empty(), "--checkpoint needs lop2, and this airfoil was built for another OP2 library");
}

double Checkpoints::restore(app::Run &) const { return 0.0; }

void Checkpoints::save_if_due(const app::Run &, double) const {}

#endif
