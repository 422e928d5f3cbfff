// Steady subsonic flow over a bump in a channel: the 3-D Euler equations on the edges of tetrahedra, by multigrid.
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "channel.h"
#include "kernels.h"

double gam, qinf[5];

static const double free_stream_mach = 0.5;
static const double stage_courant_numbers[] = {0.45, 1.2, 3.0};

struct Level {
  app::Set nodes, edges, faces;
  op_map edge_nodes, face_nodes;
  op_dat edge_area, face_area, face_kind;
  op_dat q, qold, res, rate, forcing;
  // Only on coarse levels. The map comes from the nodes of the level before.
  op_map parent;
  op_dat children, qstart;
};

static void declare_constants() {
  gam = 1.4;
  const double rho = 1.0;
  const double p = 1.0;
  const double u = free_stream_mach * sqrt(gam * p / rho);
  qinf[0] = rho;
  qinf[1] = rho * u;
  qinf[4] = p / (gam - 1.0) + 0.5 * rho * u * u;
  op_decl_const(1, "double", &gam);
  op_decl_const(5, "double", qinf);
}

static Level declare_level(const Channel &mesh, bool shuffled) {
  Level l{};
  l.nodes = app::declare_set(mesh.nodes(), shuffled, "nodes");
  l.edges = app::declare_set(mesh.edges(), shuffled, "edges");
  l.faces = app::declare_set(mesh.faces(), shuffled, "faces");
  l.edge_nodes = app::declare_map(l.edges, l.nodes, "edge_nodes", [&](int edge) { return mesh.edge_nodes(edge); });
  l.face_nodes = app::declare_map(l.faces, l.nodes, "face_nodes", [&](int face) { return mesh.face_nodes(face); });
  l.edge_area = app::declare_dat(l.edges, "edge_area", [&](int edge) { return mesh.edge_area(edge); });
  l.face_area = app::declare_dat(l.faces, "face_area", [&](int face) { return mesh.face_area(face); });
  l.face_kind = app::declare_dat(l.faces, "face_kind", [&](int face) { return std::array{mesh.face_kind(face)}; });
  l.q = app::declare_zeros<double>(l.nodes.handle, 5, "q");
  l.qold = app::declare_zeros<double>(l.nodes.handle, 5, "qold");
  l.res = app::declare_zeros<double>(l.nodes.handle, 5, "res");
  l.rate = app::declare_zeros<double>(l.nodes.handle, 1, "rate");
  l.forcing = app::declare_zeros<double>(l.nodes.handle, 5, "forcing");
  return l;
}

// The finest is first.
static std::vector<Level> declare_levels(Channel mesh, int most, bool shuffled) {
  const int smallest_side = 3;
  std::vector<Level> levels = {declare_level(mesh, shuffled)};
  for (; int(levels.size()) < most && mesh.coarser().side >= smallest_side; mesh = mesh.coarser()) {
    Level coarse = declare_level(mesh.coarser(), shuffled);
    coarse.parent = app::declare_map(levels.back().nodes, coarse.nodes, "parent",
                                     [&](int node) { return std::array{mesh.parent(node)}; });
    coarse.children = app::declare_zeros<double>(coarse.nodes.handle, 1, "children");
    coarse.qstart = app::declare_zeros<double>(coarse.nodes.handle, 5, "qstart");
    levels.push_back(coarse);
  }
  return levels;
}

static void check_closure(const Level &l) {
  op_par_loop(edge_closure, "edge_closure", l.edges.handle,
              op_arg_dat(l.edge_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.res, 0, l.edge_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 1, l.edge_nodes, 5, "double", OP_INC));
  op_par_loop(face_closure, "face_closure", l.faces.handle,
              op_arg_dat(l.face_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.res, 0, l.face_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 1, l.face_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 2, l.face_nodes, 5, "double", OP_INC));
  double widest = 0.0;
  op_par_loop(widest_gap, "widest_gap", l.nodes.handle,
              op_arg_dat(l.res, -1, OP_ID, 5, "double", OP_RW),
              op_arg_gbl(&widest, 1, "double", OP_MAX));
  app::require(widest < 1e-14, "a node's volume is not closed, on the mesh of " + std::to_string(l.nodes.total));
}

static void initialise(const std::vector<Level> &levels) {
  const Level &finest = levels[0];
  op_par_loop(fill_free_stream, "fill_free_stream", finest.nodes.handle,
              op_arg_dat(finest.q, -1, OP_ID, 5, "double", OP_WRITE));
  for (size_t n = 1; n < levels.size(); n++) {
    const Level &fine = levels[n - 1], &coarse = levels[n];
    op_par_loop(count_child, "count_child", fine.nodes.handle,
                op_arg_dat(coarse.children, 0, coarse.parent, 1, "double", OP_INC));
  }
}

static void add_residual(const Level &l) {
  op_par_loop(edge_flux, "edge_flux", l.edges.handle,
              op_arg_dat(l.edge_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.q, 0, l.edge_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 1, l.edge_nodes, 5, "double", OP_READ),
              op_arg_dat(l.res, 0, l.edge_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 1, l.edge_nodes, 5, "double", OP_INC));
  op_par_loop(face_flux, "face_flux", l.faces.handle,
              op_arg_dat(l.face_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.face_kind, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(l.q, 0, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 1, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 2, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.res, 0, l.face_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 1, l.face_nodes, 5, "double", OP_INC),
              op_arg_dat(l.res, 2, l.face_nodes, 5, "double", OP_INC));
}

// One Runge-Kutta step, as long at each node as is stable there.
static void smooth(const Level &l) {
  op_par_loop(begin_step, "begin_step", l.nodes.handle,
              op_arg_dat(l.q, -1, OP_ID, 5, "double", OP_READ),
              op_arg_dat(l.qold, -1, OP_ID, 5, "double", OP_WRITE),
              op_arg_dat(l.rate, -1, OP_ID, 1, "double", OP_WRITE));
  op_par_loop(edge_rate, "edge_rate", l.edges.handle,
              op_arg_dat(l.edge_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.q, 0, l.edge_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 1, l.edge_nodes, 5, "double", OP_READ),
              op_arg_dat(l.rate, 0, l.edge_nodes, 1, "double", OP_INC),
              op_arg_dat(l.rate, 1, l.edge_nodes, 1, "double", OP_INC));
  op_par_loop(face_rate, "face_rate", l.faces.handle,
              op_arg_dat(l.face_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.q, 0, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 1, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 2, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.rate, 0, l.face_nodes, 1, "double", OP_INC),
              op_arg_dat(l.rate, 1, l.face_nodes, 1, "double", OP_INC),
              op_arg_dat(l.rate, 2, l.face_nodes, 1, "double", OP_INC));

  for (double courant : stage_courant_numbers) {
    add_residual(l);
    op_par_loop(stage, "stage", l.nodes.handle,
                op_arg_gbl(&courant, 1, "double", OP_READ),
                op_arg_dat(l.qold, -1, OP_ID, 5, "double", OP_READ),
                op_arg_dat(l.forcing, -1, OP_ID, 5, "double", OP_READ),
                op_arg_dat(l.rate, -1, OP_ID, 1, "double", OP_READ),
                op_arg_dat(l.res, -1, OP_ID, 5, "double", OP_RW),
                op_arg_dat(l.q, -1, OP_ID, 5, "double", OP_WRITE));
  }
}

static void hand_down(const Level &fine, const Level &coarse) {
  op_par_loop(clear_coarse, "clear_coarse", coarse.nodes.handle,
              op_arg_dat(coarse.q, -1, OP_ID, 5, "double", OP_WRITE),
              op_arg_dat(coarse.forcing, -1, OP_ID, 5, "double", OP_WRITE));
  add_residual(fine);
  op_par_loop(restrict_down, "restrict_down", fine.nodes.handle,
              op_arg_dat(fine.q, -1, OP_ID, 5, "double", OP_READ),
              op_arg_dat(fine.forcing, -1, OP_ID, 5, "double", OP_READ),
              op_arg_dat(fine.res, -1, OP_ID, 5, "double", OP_RW),
              op_arg_dat(coarse.children, 0, coarse.parent, 1, "double", OP_READ),
              op_arg_dat(coarse.q, 0, coarse.parent, 5, "double", OP_INC),
              op_arg_dat(coarse.forcing, 0, coarse.parent, 5, "double", OP_INC));
  add_residual(coarse);
  op_par_loop(set_forcing, "set_forcing", coarse.nodes.handle,
              op_arg_dat(coarse.q, -1, OP_ID, 5, "double", OP_READ),
              op_arg_dat(coarse.res, -1, OP_ID, 5, "double", OP_RW),
              op_arg_dat(coarse.forcing, -1, OP_ID, 5, "double", OP_RW),
              op_arg_dat(coarse.qstart, -1, OP_ID, 5, "double", OP_WRITE));
}

// A V-cycle of the full approximation scheme, from level `n` down.
static void cycle(const std::vector<Level> &levels, size_t n) {
  const Level &fine = levels[n];
  smooth(fine);
  if (n + 1 == levels.size())
    return;
  const Level &coarse = levels[n + 1];
  hand_down(fine, coarse);
  cycle(levels, n + 1);
  op_par_loop(prolong_up, "prolong_up", fine.nodes.handle,
              op_arg_dat(coarse.q, 0, coarse.parent, 5, "double", OP_READ),
              op_arg_dat(coarse.qstart, 0, coarse.parent, 5, "double", OP_READ),
              op_arg_dat(fine.q, -1, OP_ID, 5, "double", OP_RW));
}

// Returns the root-mean-square change of q in the last cycle.
static double march(const std::vector<Level> &levels, app::Run &run) {
  const Level &finest = levels[0];
  double rms = 0.0;
  while (run.next()) {
    cycle(levels, 0);
    double sum = 0.0;
    op_par_loop(sum_changes, "sum_changes", finest.nodes.handle,
                op_arg_dat(finest.q, -1, OP_ID, 5, "double", OP_READ),
                op_arg_dat(finest.qold, -1, OP_ID, 5, "double", OP_READ),
                op_arg_gbl(&sum, 1, "double", OP_INC));
    rms = sqrt(sum / finest.nodes.total);
    if (run.is_due(20)) {
      app::require(isfinite(rms), "the flow is not finite by iteration " + std::to_string(run.iteration()));
      op_printf("iteration %5d: rms %.5e\n", run.iteration(), rms);
    }
  }
  return rms;
}

static void report(const Level &l) {
  double totals[3] = {0.0, 0.0, 0.0};
  op_par_loop(face_totals, "face_totals", l.faces.handle,
              op_arg_dat(l.face_area, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(l.face_kind, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(l.q, 0, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 1, l.face_nodes, 5, "double", OP_READ),
              op_arg_dat(l.q, 2, l.face_nodes, 5, "double", OP_READ),
              op_arg_gbl(totals, 3, "double", OP_INC));
  op_printf("inflow %.12e\noutflow %.12e\ndrag %.12e\n", totals[0], totals[1], totals[2]);
}

int main(int argc, char **argv) {
  app::start("euler", &argc, &argv);
  const int largest_side = 460; // OP2 counts the values of a dat in an int
  Channel mesh{36};
  int most_levels = 4;
  bool shuffled = false;
  using Value = const std::string &;
  const app::Schedule schedule = app::parse_schedule(
      argc, argv, "Solves the 3-D Euler equations in a channel with a bump.", 100,
      {{"--size", "N", "make a mesh of N*N*N nodes", [&](Value v) { mesh.side = app::int_between(v, 3, largest_side); }},
       {"--shuffle", nullptr, "number it at random", [&](Value) { shuffled = true; }},
       {"--levels", "N", "use at most N meshes (default 4)", [&](Value v) { most_levels = app::positive_int(v); }}});

  op_init(argc, argv, 1);
  app::Run run("euler", schedule);
  declare_constants();
  const std::vector<Level> levels = declare_levels(mesh, most_levels, shuffled);
  op_printf("mesh: %d nodes, %d edges, %d faces, %zu levels\n", mesh.nodes(), mesh.edges(), mesh.faces(), levels.size());
  op_partition("PARMETIS", "KWAY", levels[0].nodes.handle, levels[0].edge_nodes, NULL);

  for (const Level &level : levels)
    check_closure(level);
  initialise(levels);
  const double rms = march(levels, run);
  report(levels[0]);
  run.finish("rms", rms);
  op_exit();
}
