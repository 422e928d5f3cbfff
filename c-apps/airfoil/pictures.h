// --vtk and --vtk-every. They use lop2's own call, so with another OP2 library they are refused.
#pragma once

#include <op_lib_cpp.h>

#include "options.h"

// All its calls are collective, and do nothing without --vtk.
class Pictures {
public:
  Pictures(const PictureOptions &options, op_map cell_nodes, op_dat x, op_dat q);

  // Call it before the first iteration. A series starts here, which drops the later steps of an earlier run.
  void begin(const app::Run &run) const;

  // Call it at the end of each iteration.
  void write_if_due(const app::Run &run) const;

private:
  void write(const app::Run &run) const;

  PictureOptions options_;
  op_map cell_nodes_;
  op_dat x_, q_;
};
