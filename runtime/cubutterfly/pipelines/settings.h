// A pipeline as the caller describes it.
#pragma once

#include <map>

#include "natural.h"
#include "pipelines/program.h"

namespace cubutterfly::pipelines {

struct GivenArray {
  cubutterflyDataType_t type;
  std::vector<uint64_t> shape;
  std::vector<int64_t> strides;  // row-major if empty
};

struct Settings {
  std::shared_ptr<const Program> program;  // null for a plain transform
  std::map<Step, int64_t> sizes{};
  std::map<Step, Natural> residues{};  // the scalars of a modular one
  std::map<size_t, GivenArray> arrays{};
};

}  // namespace cubutterfly::pipelines
