#include "tables.h"

#include <cstdlib>

int length;
double *weights, *weights_end, *second, **rows;
float *floats[3];
int pairs[][2] = {{1, 2}, {3, 5}, {8, 13}};
std::vector<double> listed;
std::vector<std::vector<int>> ragged;
std::array<std::vector<double>, 2> pair_of_lists;
std::unique_ptr<double[]> owned;
std::shared_ptr<std::vector<double>> shared;
Element element(64), *chosen;
double *Element::common;

double *filled(double *values, int count) {
  static int next;
  for (int i = 0; i < count; i++) values[i] = next++ % 101;
  return values;
}

Element::Element(int count) : values(filled(new double[count], count)) {}
Element::~Element() { delete[] values; }

static void renew(double **table, int count) {
  delete[] *table;
  *table = filled(new double[count], count);
}

void make_tables(int count) {
  length = count;
  renew(&Element::common, count);
  listed.resize(count);
  filled(listed.data(), count);
  ragged.assign(count, {});
  for (int i = 0; i < count; i++) ragged[i].assign(i % 4, i + count);
  pair_of_lists = {std::vector<double>(count, 3), listed};
  owned.reset(filled(new double[count], count));
  shared = std::make_shared<std::vector<double>>(listed.rbegin(), listed.rend());
  for (int i : {0, 2}) {
    floats[i] = static_cast<float *>(realloc(floats[i], count * sizeof(float)));
    for (int at = 0; at < count; at++) floats[i][at] = float(at * i + count);
  }

  // All rows but the last are in one block.
  if (rows) delete[] rows[0], delete[] rows[3], delete[] rows;
  rows = new double *[4]();
  renew(&rows[0], 3 * count);
  renew(&rows[3], count);
  for (int i : {1, 2}) rows[i] = rows[0] + i * count;
}
