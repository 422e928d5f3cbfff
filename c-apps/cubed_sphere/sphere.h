// The equiangular cubed sphere. Each of six panels has n x n cells, and a cell is named by (panel, j, i).
// Panel p faces along axis p % 3, forwards if p < 3. Its i runs along the next axis, and its j along the one after.
#pragma once

#include <math.h>

constexpr int PANELS = 6;
constexpr int REACH = 3; // of the differences, and so the depth of the ghosts
constexpr double RADIUS = 6.37122e6;

inline double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

// The angle across a cell.
inline double spacing(int n) { return M_PI / (2 * n); }

// Where the cells with index i, or j, lie on the face of a cube that runs from -1 to 1.
inline double on_cube(int n, int index) { return tan((index + 0.5) * spacing(n) - M_PI / 4); }

// A cell's frame has three vectors: the vertical, and the gradients of i and of j over the sphere.
constexpr int UP = 0, GRADIENT_I = 3, GRADIENT_J = 6, FRAME = 9;

inline void make_frame(int n, int panel, int j, int i, double *frame) {
  const double x = on_cube(n, i), y = on_cube(n, j), r = sqrt(1.0 + x * x + y * y);
  const double scale = r / (RADIUS * spacing(n));
  for (int axis = 0; axis < 3; axis++) {
    const int turns = (axis + PANELS - panel) % 3;
    const double out = turns != 0 ? 0.0 : panel < 3 ? 1.0 : -1.0;
    const double along_i = turns == 1;
    const double along_j = turns == 2;
    frame[UP + axis] = (out + x * along_i + y * along_j) / r;
    frame[GRADIENT_I + axis] = scale * (along_i - x * out) / (1.0 + x * x);
    frame[GRADIENT_J + axis] = scale * (along_j - y * out) / (1.0 + y * y);
  }
}

inline double cell_area(const double *frame) {
  const double *a = frame + GRADIENT_I, *b = frame + GRADIENT_J;
  return 1.0 / sqrt(dot(a, a) * dot(b, b) - dot(a, b) * dot(a, b));
}
