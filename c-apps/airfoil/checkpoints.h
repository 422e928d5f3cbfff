// --checkpoint, --every and --restart. They use lop2's own calls, so with another OP2 library they are refused.
#pragma once

#include <cstdint>

#include <op_lib_cpp.h>

#include "options.h"

// All its calls are collective, and do nothing without --checkpoint.
class Checkpoints {
public:
  // Make it before op_partition. q is all that one iteration hands to the next.
  Checkpoints(const CheckpointOptions &options, op_dat q, op_dat x, op_dat bedge_kind);

  // With --restart, takes q and `run` to the file's iteration, and returns the rms of that.
  double restore(app::Run &run) const;

  // Call it at the end of each iteration.
  void save_if_due(const app::Run &run, double rms) const;

private:
  CheckpointOptions options_;
  op_dat q_;
  // lop2 compares the meshes' sets and maps. This hash stands for the coordinates and the kinds of boundary.
  std::uint64_t geometry_ = 0;
};
