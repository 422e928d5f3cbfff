#include "other.h"

#include <cmath>

double pure(double x) { return std::sqrt(x * x + 1); }
double with_scratch(double x) { static double scratch[2]; scratch[0] = x; return scratch[0]; }
double calls_back(double x) { return here(x); }
static double helper(double x) { return x + 1; }
double pure_with_static(double x) { return helper(x); }
static bool odd(int n) { return n > 0 && even(n - 1); }
bool even(int n) { return n <= 0 || odd(n - 1); }
double Curve::at(double x) const { return points[int(x)]; }
double Curve::cached(double x) const { last = int(x); return points[last]; }

double lerp(double t, double a, double b) { return a + t * (b - a); }
double erf(double x) noexcept { return x / (1 + std::fabs(x)); }
