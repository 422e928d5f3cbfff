#include "pictures.h"

#if __has_include(<lop2.h>)
#include <lop2.h>

void Pictures::write(const app::Run &run) const {
  lop2_vtk_write(options_.file.c_str(), run.iteration(), cell_nodes_, x_, {q_});
}

static const bool can_write = true;
#else
void Pictures::write(const app::Run &) const {}

static const bool can_write = false;
#endif

Pictures::Pictures(const PictureOptions &options, op_map cell_nodes, op_dat x, op_dat q)
    : options_(options), cell_nodes_(cell_nodes), x_(x), q_(q) {
  app::require(can_write || options.file.empty(), "--vtk needs lop2, and this airfoil was built for another OP2 library");
}

void Pictures::begin(const app::Run &run) const {
  if (options_.is_series || (!options_.file.empty() && run.iteration() == run.last_iteration()))
    write(run);
}

void Pictures::write_if_due(const app::Run &run) const {
  if (!options_.file.empty() && run.is_due(options_.is_series ? options_.every : run.last_iteration()))
    write(run);
}
