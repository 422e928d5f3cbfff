// Functions with the library's names and other meanings, and one with state.
double lerp(double t, double a, double b) { return a + t * (b - a); }
double max(double a, double b) { return a * a > b * b ? a : b; }
extern "C" double erf(double x) noexcept { return 8 * x; }

double ticket() {
  static double next = 0;
  return next++;
}
