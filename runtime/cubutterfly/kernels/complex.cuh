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

template <class Real>
DEVICE Complex<Real> operator*(Complex<Real> a, Complex<Real> b) {
  return {{a.part[0] * b.part[0] - a.part[1] * b.part[1],
           a.part[0] * b.part[1] + a.part[1] * b.part[0]}};
}

template <class Real>
DEVICE Complex<Real> times_i(Complex<Real> a) {
  return {{-a.part[1], a.part[0]}};
}

// The forward DFT of one radix, in place and in natural order. generated/cuda/ specialises it.
template <u32 Radix>
struct Codelet;
