// A workload as the caller describes it. Each setting is sound alone; `check_workload` relates
// them.
#pragma once

#include <optional>
#include <string>

#include "workload.h"

namespace cubutterfly {

inline constexpr uint64_t kDefaultModulus = 1152921504606584833;  // 2^60 - 2^18 + 1

struct Strides {
  std::optional<Extents> axes;  // row-major if unset
  uint64_t inner = 0;
  uint64_t batch = 0;  // the span of one transform if 0
};

struct Descriptor {
  cubutterflyOperator_t op = CUBUTTERFLY_OPERATOR_FFT;
  cubutterflyDataType_t storage = CUBUTTERFLY_DATA_COMPLEX_FP32;
  cubutterflyComputeType_t compute = CUBUTTERFLY_COMPUTE_FP32;
  uint32_t rank = 1;
  Extents extents{256, 1};
  uint64_t inner_batch = 1;
  uint64_t batch = 1;
  Strides input, output;
  bool inverse = false;
  bool normalize_inverse = true;
  bool in_place = false;
  bool embedded = false;
  bool bit_reversed = false;
  uint64_t spectra = 0;
  double scale = 1;
  std::vector<uint64_t> moduli{kDefaultModulus};
  uint32_t word_bits = 64;
  std::array<std::vector<uint64_t>, 2> roots;
  std::array<std::vector<cubutterflyMatrix2x2_t>, 2> matrices;
  cubutterflyAlgorithmPolicy_t policy = CUBUTTERFLY_ALGORITHM_DEFAULT;
  std::string algorithm;
};

}  // namespace cubutterfly
