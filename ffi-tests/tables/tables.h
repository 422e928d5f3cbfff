// Tables that one file fills and another's kernels read.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

extern int length;
extern double *weights, *weights_end, *second, **rows;
extern float *floats[3];
extern int pairs[][2];
extern std::vector<double> listed;
extern std::vector<std::vector<int>> ragged;
extern std::array<std::vector<double>, 2> pair_of_lists;
extern std::unique_ptr<double[]> owned;
extern std::shared_ptr<std::vector<double>> shared;

class Element {
public:
  explicit Element(int count);
  ~Element();
  double &at(int i) { return values[i]; }
  std::string name = "element";
  std::vector<int> order{1, 0};
  static double *common;

private:
  double *values = nullptr;
};
extern Element element, *chosen;

// Makes every table anew, with so many values.
void make_tables(int count);
// The first of `count` values that differ from all earlier ones.
double *filled(double *values, int count);
