// Complex arithmetic, as the generated codelets use it.
#pragma once

#include "values.cuh"

template <class Real>
using Complex = Vector<Real, 2>;

template <class Real>
DEVICE Complex<Real> operator+(Complex<Real> a, Complex<Real> b) {
  return {{a.part[0] + b.part[0], a.part[1] + b.part[1]}};
}

template <class Real>
DEVICE Complex<Real> operator-(Complex<Real> a, Complex<Real> b) {
  return {{a.part[0] - b.part[0], a.part[1] - b.part[1]}};
}

template <class Real>
DEVICE Complex<Real> operator-(Complex<Real> a) {
  return {{-a.part[0], -a.part[1]}};
}

template <class Real>
DEVICE Complex<Real> operator*(Real k, Complex<Real> a) {
  return {{k * a.part[0], k * a.part[1]}};
}

struct NoScale {};

template <class Real>
DEVICE Complex<Real> operator*(NoScale, Complex<Real> a) {
  return a;
}

template <class Real>
DEVICE Complex<Real> operator*(Complex<Real> a, Complex<Real> b) {
  return {{a.part[0] * b.part[0] - a.part[1] * b.part[1],
           a.part[0] * b.part[1] + a.part[1] * b.part[0]}};
}

template <class Real>
DEVICE Complex<Real> times_i(Complex<Real> a) {
  return {{-a.part[1], a.part[0]}};
}

// The point `part / whole` of the way round, by Taylor's series from the nearest axis.
DEVICE constexpr Complex<double> unit_circle(u64 part, u64 whole) {
  const u64 quarters = (8 * part + whole) / (2 * whole);
  const double angle = 1.5707963267948966 * (4.0 * part - 1.0 * quarters * whole) / whole;
  double cosine = 1, sine = 1;
  for (u32 term = 20; term > 0; term -= 2) {
    cosine = 1 - cosine * angle * angle / (term * (term - 1));
    sine = 1 - sine * angle * angle / (term * (term + 1));
  }
  const double parts[] = {cosine, -sine * angle, -cosine, sine * angle};
  return {{parts[quarters % 4], parts[(quarters + 3) % 4]}};
}

// Makes a + w b and a - w b. The second is 2 a less the first, which spares the product.
template <class Real>
DEVICE void join(Complex<Real>& a, Complex<Real>& b, Complex<Real> w) {
  const Real real =
      multiply_add(-w.part[1], b.part[1], multiply_add(w.part[0], b.part[0], a.part[0]));
  const Real imaginary =
      multiply_add(w.part[1], b.part[0], multiply_add(w.part[0], b.part[1], a.part[1]));
  b = {{multiply_add(Real(2), a.part[0], -real), multiply_add(Real(2), a.part[1], -imaginary)}};
  a = {{real, imaginary}};
}

template <class Value>
DEVICE void exchange(Value& a, Value& b) {
  const Value first = a;
  a = b;
  b = first;
}

// The forward DFT of one radix, in place and in natural order. generated/cuda/ specialises it.
template <u32 Radix>
struct Codelet;
