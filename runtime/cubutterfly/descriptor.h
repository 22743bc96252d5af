// A workload as the caller describes it. Each setting is sound alone; `check_workload` relates
// them.
#pragma once

#include <optional>
#include <string>

#include "pipelines/settings.h"
#include "workload.h"

namespace cubutterfly {

// As SetStrides and SetInnerBatch give one side's.
struct Strides {
  std::vector<uint64_t> axes;  // row-major if empty
  uint64_t inner = 0;
  uint64_t batch = 0;  // the span of one transform if 0
};

// As SetLayout gives it.
struct FreeLayout {
  Both<std::vector<int64_t>> strides;  // row-major if empty
  std::vector<cubutterflyBatchAxis_t> batches;
};

template <class Item>
using ByAxis = std::array<std::vector<Item>, CUBUTTERFLY_MAX_EXECUTION_RANK>;

struct Descriptor {
  cubutterflyOperator_t op = CUBUTTERFLY_OPERATOR_FFT;
  cubutterflyFftTransformType_t fft_type = CUBUTTERFLY_FFT_C2C;
  cubutterflyDataType_t storage = CUBUTTERFLY_DATA_COMPLEX_FP32;
  cubutterflyComputeType_t compute = CUBUTTERFLY_COMPUTE_FP32;
  std::optional<Both<cubutterflyDataType_t>> stored_types;
  std::vector<uint64_t> extents{256};
  Both<std::vector<uint64_t>> stored_extents;  // the transform's own if empty
  Both<std::vector<cubutterflyLogicalOrder_t>> orders;
  uint64_t inner_batch = 1;
  uint64_t batch = 1;
  Both<Strides> strides;
  std::optional<FreeLayout> layout;  // in place of the three settings above
  bool inverse = false;
  bool normalize_inverse = true;
  bool in_place = false;
  bool embedded = false;
  std::optional<cubutterflySpectrumOrder_t> spectrum_order;  // the field's own if absent
  uint64_t spectra = 0;
  double scale = 1;
  std::vector<uint64_t> moduli{CUBUTTERFLY_DEFAULT_MODULUS};
  uint32_t word_bits = 64;
  const FieldInfo* field = nullptr;  // in place of the two settings above
  ByAxis<uint64_t> roots, shifts;
  uint64_t blowup = 0;
  cubutterflyElementwise_t elementwise = CUBUTTERFLY_ELEMENTWISE_NONE;
  ByAxis<StageMatrix> matrices;
  std::string hadamard_set;  // the name of one, or else
  HadamardMatrix hadamard;   // the caller's own matrix, or neither
  pipelines::Settings pipeline;
  uint32_t cluster_limit = 0;
  cubutterflyAlgorithmPolicy_t policy = CUBUTTERFLY_ALGORITHM_DEFAULT;
  std::string algorithm;
};

}  // namespace cubutterfly
