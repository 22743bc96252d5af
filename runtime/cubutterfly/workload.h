// A descriptor after checking, with every default filled in. Plans and the planner read only this.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "catalog_types.h"

namespace cubutterfly {

using Extents = std::array<uint64_t, 2>;  // slowest axis first; rank 1 uses only [0]

// One of the caller's buffers. Strides count that side's own elements.
struct Side {
  Extents extents{1, 1};
  Extents strides{1, 1};
  uint64_t inner_stride = 0;
  uint64_t batch_stride = 0;
  uint32_t element_bytes = 0;  // half the storage's on the signal side of a real FFT
  uint64_t bytes = 0;
  bool packed = false;
};

struct Modulus {
  uint64_t prime = 0;
  Extents roots{};  // each axis's forward root: of order length, or twice that if negacyclic
};

struct Workload {
  const OperatorInfo* op = nullptr;
  const StorageInfo* storage = nullptr;
  uint32_t rank = 1;
  Extents extents{1, 1};  // as the descriptor gives them
  Extents lengths{1, 1};  // as they are transformed: padded under embedding
  uint64_t inner_batch = 1;
  uint64_t batch = 1;
  Side input, output;
  bool inverse = false;   // false for a convolution
  bool in_place = false;  // both sides then have the same layout
  bool embedded = false;
  bool bit_reversed = false;
  uint64_t spectra = 0;  // the filters of a convolution; 0 for a plain transform
  double scale = 1;      // a float result's whole factor; the planner scales modular results
  std::vector<Modulus> moduli;
  // One matrix an index bit for each axis. Only plans that run an inverse fill the second list.
  std::array<std::vector<cubutterflyMatrix2x2_t>, 2> matrices, inverse_matrices;
};

}  // namespace cubutterfly
