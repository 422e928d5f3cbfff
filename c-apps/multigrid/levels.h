// The levels, and all that moves values onto and between them. They share one system of coordinates, in which a level
// has every `step`th point, and a colour every second point of its level.
#pragma once

#include <string>
#include <vector>

#include <lop2/operators.h>

#include "problem.h"

using Offsets = std::vector<std::vector<int>>;

inline op_dat zeros(op_set set, const std::string &name) {
  return op_decl_dat_temp(set, 1, "double", static_cast<double *>(nullptr), name.c_str());
}

inline lop2::Region cube_of(lop2::Range range) { return {range, range, range}; }

// Each way to take one of the given distances along each axis, in storage order.
inline Offsets combinations(const std::vector<int> &ks, const std::vector<int> &js, const std::vector<int> &is) {
  Offsets offsets;
  for (const int k : ks) {
    for (const int j : js) {
      for (const int i : is)
        offsets.push_back({k, j, i});
    }
  }
  return offsets;
}

inline Offsets neighbourhood(int step) { return combinations({-step, 0, step}, {-step, 0, step}, {-step, 0, step}); }

// A colour is named by how far its points lie past those of the next level.
inline Offsets colour_shifts(int step) { return combinations({step, 0}, {step, 0}, {step, 0}); }

inline lop2::Region colour_points(int size, int step, const std::vector<int> &shift) {
  const auto along = [&](int axis) { return lop2::Range(2 * step - shift[axis], size, 2 * step); };
  return {along(0), along(1), along(2)};
}

// Adds `factor` times the sum of each point's 26 neighbours. Like every piece here, it stores no indices.
inline void add_neighbours(const lop2::Input &x, const lop2::Region &points, int step, double factor) {
  Offsets others = neighbourhood(step);
  others.erase(others.begin() + others.size() / 2);
  x.weights(points, others, std::vector<double>(others.size(), factor));
}

struct Level {
  int step;
  std::string name;
  lop2::Block block; // its ghosts are the walls, where every vector stays zero
  op_dat x, b, residual;
  lop2::Operator find_residual; // residual = b - A x
  // Gauss-Seidel on each colour of x, given b. A colour's points are not neighbours, so they can be relaxed at once.
  std::vector<lop2::Operator> colours;

  Level(int size, int every, const Level *finer)
      : step(every), name("step" + std::to_string(step)), block(declare_block(size, finer)),
        x(zeros(block.points(), name + "_x")), b(zeros(block.points(), name + "_b")),
        residual(zeros(block.points(), name + "_residual")),
        find_residual(block.points(), 1, (name + "_find_residual").c_str()) {
    const lop2::Input from_x = find_residual.input(block.points(), 1), from_b = find_residual.input(block.points(), 1);
    from_b.copy(block.data());
    add_matrix(from_x, -1.0);

    for (const std::vector<int> &shift : colour_shifts(step)) {
      const lop2::Region points = colour_points(size, step, shift);
      if (points.size() == 0)
        continue;
      const lop2::Operator relax(block.points(), 1, (name + "_colour" + std::to_string(colours.size())).c_str());
      relax.input(block.points(), 1).copy(points).scale(1.0 / DIAGONAL);
      add_neighbours(relax, points, step, 1.0 / DIAGONAL);
      colours.push_back(relax);
    }
  }

  // Adds `factor` times A x to the operator that reads x.
  void add_matrix(const lop2::Input &from_x, double factor) const {
    from_x.copy(block.data()).scale(factor * DIAGONAL);
    add_neighbours(from_x, block.data(), step, -factor);
  }

private:
  lop2::Block declare_block(int size, const Level *finer) const {
    const lop2::Region data = cube_of({step, size, step}), full = cube_of({0, size + 1, step});
    return finer ? lop2::Block(data, full, finer->block, name.c_str()) : lop2::Block(data, full, name.c_str());
  }
};

// The weight that trilinear interpolation gives a coarse point at each of these offsets from a fine one.
inline std::vector<double> trilinear_weights(const Offsets &offsets) {
  std::vector<double> weights;
  for (const std::vector<int> &offset : offsets)
    weights.push_back((offset[0] ? 0.5 : 1.0) * (offset[1] ? 0.5 : 1.0) * (offset[2] ? 0.5 : 1.0));
  return weights;
}

// Between a level and the next. One is the other's transpose but for a factor, as conjugate gradients need.
struct Transfer {
  lop2::Operator restriction;  // coarse = the weighted mean of fine
  lop2::Operator prolongation; // fine += coarse, interpolated

  Transfer(int size, const Level &fine, const Level &coarse)
      : restriction(coarse.block.points(), 1, (fine.name + "_restriction").c_str()),
        prolongation(fine.block.points(), 1, (fine.name + "_prolongation").c_str()) {
    const Offsets around = neighbourhood(fine.step);
    restriction.input(fine.block.points(), 1)
        .weights(coarse.block.data(), around, trilinear_weights(around))
        .scale(COARSENING / 8.0);

    prolongation.copy(fine.block.data());
    const lop2::Input correction = prolongation.input(coarse.block.points(), 1);
    const auto either_side = [](int shift) { return shift ? std::vector{-shift, shift} : std::vector{0}; };
    for (const std::vector<int> &shift : colour_shifts(fine.step)) {
      const Offsets parents = combinations(either_side(shift[0]), either_side(shift[1]), either_side(shift[2]));
      correction.weights(colour_points(size, fine.step, shift), parents, trilinear_weights(parents));
    }
  }
};

struct Hierarchy {
  std::vector<Level> levels;       // finest first
  std::vector<Transfer> transfers; // from each but the last

  explicit Hierarchy(const Cube &cube) {
    for (int depth = 0; depth < cube.levels; depth++)
      levels.push_back(Level(cube.size, 1 << depth, depth > 0 ? &levels.back() : nullptr));
    for (int depth = 0; depth + 1 < cube.levels; depth++)
      transfers.emplace_back(cube.size, levels[depth], levels[depth + 1]);

    // Their first applications would do this, but within the timed iterations.
    for (const Level &level : levels) {
      level.find_residual.build();
      for (const lop2::Operator &colour : level.colours)
        colour.build();
    }
    for (const Transfer &transfer : transfers)
      transfer.restriction.build(), transfer.prolongation.build();
  }
};
