// What the planner needs to know of a kind of arithmetic. The kernels have a struct for each, and
// fourier.cpp, residues.cpp and bitwise.cpp have its record.
#pragma once

#include <set>
#include <string>

#include "catalog_types.h"
#include "field_types.h"
#include "kernels/description.cuh"
#include "planner/radices.h"

namespace cubutterfly {

struct Design;
struct KernelDesign;
struct Pass;
struct Tables;

// A butterfly's instructions and table loads, for each of its values.
struct Work {
  double instructions = 0, loads = 0;
  double twiddles = 0;  // those of the loads that come ahead of the values
  double called = 0;    // those of the instructions that lie in functions, and so add no code
};

struct Algebra {
  bool has_roots;         // so twiddles lie between an axis's digits, and its passes reverse them
  bool has_vectors;       // neighbouring elements can travel as one value
  bool joins_axes;        // one lane can hold several axes
  bool takes_rader;       // as well as Bluestein's method
  bool reverses = false;  // its rounds can work in place, to or from bit-reversed order
  bool is_expensive;      // so that its arithmetic can hide some waiting for memory

  // Whether the butterflies reach a length with no other method.
  bool (*is_direct)(u64 length);
  u64 (*bluestein_size)(Design& design, u64 least);

  // Those of a lane of that many values, and their rough cost.
  Radices (*radices)(const Design& design, u64 size);
  double (*lane_cost)(const Design& design, u64 size);
  Work (*work)(const Design& design, const Pass& pass, const Round& round, bool first, bool last);

  // Decides which passes scale or reduce their results.
  void (*plan_results)(Design& design);
  Tables (*build_tables)(Design& design);

  // The kernels' struct. Also adds the headers that it needs.
  std::string (*cuda_type)(const Design& design, const KernelDesign& kernel,
                           std::set<std::string>& headers);
};

extern const Algebra kFourier, kResidues, kBitwise, kComplexBitwise;

inline const Algebra& algebra_of(const OperatorInfo& op) {
  if (op.coefficient != Coefficient::kRoot)
    return op.ring == Ring::kComplex ? kComplexBitwise : kBitwise;
  return op.ring == Ring::kModular ? kResidues : kFourier;
}

// The halves of the records above that have a file of their own.
void plan_scales(Design& design);
Tables build_fourier_tables(Design& design);
Tables build_residue_tables(Design& design);

// The source of those that the kernel applies and that have no header.
std::string define_hadamard_matrices(const KernelDesign& kernel);

// The fastest that is exact for all of a modular workload's primes, on its card.
Arithmetic arithmetic_of(const Design& design);

// Says how the caller's spectra are stored. A turn that has a table of its own overrides the steps.
void describe_spectra(const Design& design, Pass& pass);

}  // namespace cubutterfly
