// The reference triangle, with corners (r, s) = (0, 0), (1, 0) and (0, 1), and its tables for one polynomial order.
#pragma once

#define HIGHEST_ORDER 6
#define MOST_CELL_POINTS ((HIGHEST_ORDER + 1) * (HIGHEST_ORDER + 2) / 2)

// Upstream's translator takes only constant dims, and only arrays as tables. -DDG_ORDER=N gives it those, for that one
// order. The kernels stay the same.
#ifdef DG_ORDER
#define CELL_POINTS ((DG_ORDER + 1) * (DG_ORDER + 2) / 2)
#define SIDE_POINTS (DG_ORDER + 1)
#define TABLE(name, length) name[length]
#else
#define CELL_POINTS cell_points
#define SIDE_POINTS side_points
#define TABLE(name, length) *name
#endif

extern int cell_points, side_points;

// Where the points are, and the integral of each one's basis function.
extern double TABLE(point_r, CELL_POINTS);
extern double TABLE(point_s, CELL_POINTS);
extern double TABLE(point_weight, CELL_POINTS);

// Side k runs from corner k to the next. These are the points of each side in turn, and how far along it they are.
extern int TABLE(side_point, 3 * SIDE_POINTS);
extern double TABLE(side_fraction, SIDE_POINTS);

// A row for each point: the weak derivatives, and the lift from the sides. All include the inverse of the mass matrix.
extern double TABLE(weak_r, CELL_POINTS * CELL_POINTS);
extern double TABLE(weak_s, CELL_POINTS * CELL_POINTS);
extern double TABLE(lift, CELL_POINTS * 3 * SIDE_POINTS);

// Sets all of the above.
void make_element(int order);
