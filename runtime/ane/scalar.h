// The functions of formulas that <cmath> lacks, on doubles. Each passes a NaN on.
#pragma once

#include <cmath>

namespace ane::scalar {

inline double max(double a, double b) { return a > b || a != a ? a : b; }
inline double min(double a, double b) { return a < b || a != a ? a : b; }
inline double mod(double a, double b) { return a - std::floor(a / b) * b; }
inline double pow(double a, double b) { return std::pow(a, b); }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace ane::scalar
