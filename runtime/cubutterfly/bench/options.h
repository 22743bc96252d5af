// The command line of cubutterfly_plan_bench.
#pragma once

#include <string>
#include <vector>

#include "catalog_types.h"

namespace cubutterfly::bench {

extern const char kUsage[];

struct Options {
  const OperatorInfo* op = nullptr;
  const StorageInfo* storage = nullptr;
  std::vector<size_t> shape{256};
  size_t batch = 1;
  bool embedded = false;
  cubutterflyAlgorithmPolicy_t policy = CUBUTTERFLY_ALGORITHM_DEFAULT;
  std::string algorithm;
  uint64_t modulus = 0;
  cubutterflyMatrix2x2_t matrix{1, 0.25, -0.5, 1};
  std::string cache;
  bool inverse = false;
  bool in_place = false;
  bool compare_cufft = false;
  bool help = false;
  int warmup = 10;
  int repeat = 100;
};

Options parse_options(std::vector<std::string_view> words);

}  // namespace cubutterfly::bench
