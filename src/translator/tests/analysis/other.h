#include <vector>

double pure(double x), with_scratch(double x), calls_back(double x), here(double x), nowhere(double x);
double pure_with_static(double x);
bool even(int n);

struct Curve {
  std::vector<double> points;
  mutable int last;
  double at(double x) const;
  double cached(double x) const;
};
extern Curve curve;

struct Model { virtual double pressure(double density) const = 0; };
struct Ideal final : Model { double pressure(double density) const override { return 0.4 * density; } };
