// c-apps/multigrid without lop2: the same method on one core, in plain loops over dense cubes.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>

#include "../c-apps/multigrid/problem.h"

namespace {

using Vector = std::vector<double>;

struct Level {
  std::ptrdiff_t size, row, plane;
  Vector x, b, residual;

  explicit Level(int intervals)
      : size(intervals), row(size + 1), plane(row * row), x(plane * row), b(x), residual(x) {}

  std::ptrdiff_t at(int k, int j, int i) const { return k * plane + j * row + i; }

  // Calls `visit` with every `step`th unknown along each axis, from the given one.
  template <int step = 1, class Visit> void for_each(Visit visit, int k0 = 1, int j0 = 1, int i0 = 1) const {
    for (int k = k0; k < size; k += step) {
      for (int j = j0; j < size; j += step) {
#pragma GCC ivdep
        for (int i = i0; i < size; i += step)
          visit(k, j, i);
      }
    }
  }

  // The sum over a point's neighbourhood, with `weight` as a factor for each axis along which a neighbour is off centre.
  double sum_around(const double *centre, double weight = 1.0) const {
    const auto in_row = [&](const double *p) { return p[0] + weight * (p[-1] + p[1]); };
    const auto in_plane = [&](const double *p) { return in_row(p) + weight * (in_row(p - row) + in_row(p + row)); };
    return in_plane(centre) + weight * (in_plane(centre - plane) + in_plane(centre + plane));
  }

  double product(const double *centre) const { return (DIAGONAL + 1.0) * *centre - sum_around(centre); }
};

[[gnu::flatten]] void multiply(const Level &l, const Vector &p, Vector &v) {
  l.for_each([&](int k, int j, int i) { v[l.at(k, j, i)] = l.product(&p[l.at(k, j, i)]); });
}

[[gnu::flatten]] void smooth(Level &l) {
  for (int turn = 0; turn < 15; turn++) {
    const int colour = std::min(turn, 14 - turn);
    const auto relax = [&](int k, int j, int i) {
      const std::ptrdiff_t point = l.at(k, j, i);
      l.x[point] += (l.b[point] - l.product(&l.x[point])) * (1.0 / DIAGONAL);
    };
    l.for_each<2>(relax, 1 + colour / 4, 1 + colour / 2 % 2, 1 + colour % 2);
  }
}

// A fine point lies between two coarse ones along each axis, which are the same one if its index is even.
void prolong(const Level &coarse, Level &fine) {
  Vector line(coarse.row);
  for (int k = 1; k < fine.size; k++) {
    for (int j = 1; j < fine.size; j++) {
      const auto in_plane = [&](int at_k, int i) {
        return coarse.x[coarse.at(at_k, j / 2, i)] + coarse.x[coarse.at(at_k, (j + 1) / 2, i)];
      };
      for (int i = 0; i < coarse.row; i++)
        line[i] = in_plane(k / 2, i) + in_plane((k + 1) / 2, i);
      for (int i = 1; i < fine.size; i++)
        fine.x[fine.at(k, j, i)] += 0.125 * (line[i / 2] + line[(i + 1) / 2]);
    }
  }
}

[[gnu::flatten]] void restrict_residual(Level &fine, Level &coarse) {
  fine.for_each([&](int k, int j, int i) {
    const std::ptrdiff_t point = fine.at(k, j, i);
    fine.residual[point] = fine.b[point] - fine.product(&fine.x[point]);
  });
  coarse.for_each([&](int k, int j, int i) {
    coarse.b[coarse.at(k, j, i)] = COARSENING / 8.0 * fine.sum_around(&fine.residual[fine.at(2 * k, 2 * j, 2 * i)], 0.5);
  });
}

void v_cycle(std::vector<Level> &levels, std::size_t depth) {
  Level &level = levels[depth];
  std::fill(level.x.begin(), level.x.end(), 0.0);
  smooth(level);
  if (depth + 1 == levels.size())
    return;
  restrict_residual(level, levels[depth + 1]);
  v_cycle(levels, depth + 1);
  prolong(levels[depth + 1], level);
  smooth(level);
}

double dot(const Vector &a, const Vector &b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

void solve(const Cube &cube, int iterations) {
  const auto began = std::chrono::steady_clock::now();
  std::vector<Level> levels;
  for (int depth = 0; depth < cube.levels; depth++)
    levels.emplace_back(cube.size >> depth);
  Level &finest = levels[0];
  Vector &r = finest.b;
  Vector &z = finest.x;
  Vector exact(z.size()), u(z.size()), p(z.size()), v(z.size());
  finest.for_each([&](int k, int j, int i) { exact[finest.at(k, j, i)] = exact_solution(k, j, i); });
  multiply(finest, exact, r);

  const double first = sqrt(dot(r, r));
  const auto started = std::chrono::steady_clock::now();
  double residual = 1.0;
  double last_r_dot_z = INFINITY;
  int done = 0;
  for (; done < iterations && residual >= TOLERANCE; done++) {
    v_cycle(levels, 0);
    const double r_dot_z = dot(r, z);
    const double beta = r_dot_z / last_r_dot_z;
    last_r_dot_z = r_dot_z;
    for (std::size_t point = 0; point < p.size(); point++)
      p[point] = z[point] + beta * p[point];
    multiply(finest, p, v);
    const double alpha = r_dot_z / dot(p, v);
    for (std::size_t point = 0; point < p.size(); point++) {
      u[point] += alpha * p[point];
      r[point] -= alpha * v[point];
    }
    residual = sqrt(dot(r, r)) / first;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  const std::chrono::duration<double> set_up = started - began;

  double error = 0.0;
  for (std::size_t point = 0; point < u.size(); point++)
    error = fmax(error, fabs(u[point] - exact[point]));
  std::printf("error %.6e\ntimed_iterations %d\nsetup_seconds %.6f\nresidual %.16e\nsolve_seconds %.6f\n", error, done,
              set_up.count(), residual, taken.count());
}

} // namespace

int main(int argc, char **argv) {
  app::start("multigrid_by_hand", &argc, &argv);
  Cube cube;
  int iterations = USUAL_ITERATIONS;
  std::vector<app::Flag> flags = cube.flags();
  flags.push_back({"--iters", "N", "iterations, at most", [&](const std::string &v) { iterations = app::positive_int(v); }});
  app::parse_flags(argc, argv, "Solves a 27-point problem by multigrid and conjugate gradients, without lop2.", flags);
  cube.check();
  app::together([&] { solve(cube, iterations); });
}
