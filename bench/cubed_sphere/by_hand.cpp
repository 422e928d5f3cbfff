// c-apps/cubed_sphere without lop2: the same kernels and command line, in plain loops over tiles, with MPI.
#include "../../c-apps/common/ranks.h"
#include "../../c-apps/cubed_sphere/study.h"
#include "ghosts.h"

namespace {

// Calls `visit` with each of this rank's cells: its frame, its place in an array of states, and its count.
template <class Visit> void for_each_cell(int n, const std::vector<Tile> &tiles, Visit visit) {
  std::size_t cell = 0;
  for (const Tile &tile : tiles) {
    for (int j = tile.box.j0; j < tile.box.j1; j++) {
      for (int i = tile.box.i0; i < tile.box.i1; i++) {
        double frame[FRAME];
        make_frame(n, tile.box.panel, j, i, frame);
        visit(frame, tile.stored.at(j, i), cell++);
      }
    }
  }
}

// Each number of the frames has an array of its own, `frame_gap` from the last. Only so does GCC vectorise this loop.
[[gnu::flatten, gnu::noinline]] void advance_row(int cells, std::ptrdiff_t row_gap, std::ptrdiff_t frame_gap,
                                                 const double *__restrict stage, const double *__restrict q,
                                                 const double *__restrict frames, double *__restrict trends,
                                                 double *__restrict next) {
  for (std::ptrdiff_t i = 0; i < cells; i++) {
    double frame[FRAME];
    for (int k = 0; k < FRAME; k++)
      frame[k] = frames[k * frame_gap + i];
    const double *cross[CROSS] = {q + i * STATE};
    for (int away = 1; away <= REACH; away++) {
      cross[2 * away - 1] = cross[0] - away * STATE;
      cross[2 * away] = cross[0] + away * STATE;
      cross[2 * (REACH + away) - 1] = cross[0] - away * row_gap;
      cross[2 * (REACH + away)] = cross[0] + away * row_gap;
    }
    advance(stage, cross, frame, trends + i * STATE, next + i * STATE);
  }
}

struct Fields {
  std::size_t cells;
  std::vector<double> q, next, frames, trends;
};

Fields initial_fields(int n, const Ghosts &ghosts) {
  std::size_t cells = 0;
  for (const Tile &tile : ghosts.tiles)
    cells += tile.box.cells();
  using Array = std::vector<double>;
  Fields f{cells, Array(ghosts.values), Array(ghosts.values), Array(cells * FRAME), Array(cells * STATE)};
  for_each_cell(n, ghosts.tiles, [&](const double *frame, std::size_t state, std::size_t cell) {
    steady_flow(frame, &f.q[state]);
    for (int k = 0; k < FRAME; k++)
      f.frames[k * cells + cell] = frame[k];
  });
  return f;
}

void advance_tiles(const std::vector<Tile> &tiles, const double *stage, Fields &f) {
  std::size_t cell = 0;
  for (const Tile &tile : tiles) {
    for (int j = tile.box.j0; j < tile.box.j1; j++, cell += tile.box.width()) {
      const std::size_t state = tile.stored.at(j, tile.box.i0);
      advance_row(tile.box.width(), tile.stored.box.width() * STATE, f.cells, stage, &f.q[state], &f.frames[cell],
                  &f.trends[cell * STATE], &f.next[state]);
    }
  }
  f.q.swap(f.next);
}

double time_on_all_ranks() {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

Results solve(const Resolution &resolution) {
  Results results;
  const double began = time_on_all_ranks();
  Ghosts ghosts(resolution.n);
  results.boundary_seconds = time_on_all_ranks() - began;

  Fields fields = initial_fields(resolution.n, ghosts);
  const auto stages = resolution.stages();
  const double started = time_on_all_ranks();
  for (int step = 0; step < resolution.steps; step++) {
    for (const auto &stage : stages) {
      ghosts.fill(fields.q.data());
      advance_tiles(ghosts.tiles, stage.data(), fields);
    }
  }
  for_each_cell(resolution.n, ghosts.tiles, [&](const double *frame, std::size_t state, std::size_t) {
    compare(frame, &fields.q[state], results.integrals, &results.worst_depth);
  });
  MPI_Allreduce(MPI_IN_PLACE, results.integrals, INTEGRALS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &results.worst_depth, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  results.solve_seconds = MPI_Wtime() - started;
  return results;
}

} // namespace

int main(int argc, char **argv) {
  app::start("cubed_sphere_by_hand", &argc, &argv);
  const std::vector<Resolution> resolutions = parse_resolutions(argc, argv);
  std::vector<Results> runs;
  for (const Resolution &resolution : resolutions)
    runs.push_back(solve(resolution));
  report(resolutions, runs);
  MPI_Finalize();
}
