// The integers that kernels take as arguments, so that another length needs no other kernel.
#pragma once

#include "pipelines/space.h"

namespace cubutterfly::pipelines {

class Numbers {
 public:
  Numbers(const Binding& binding, const Space& space);

  std::vector<int64_t> values;

  std::string of_size(Step step);
  std::string of_count(const std::string& key, int64_t count) {
    return argument(key, count, false);
  }
  std::string of_residue(const std::string& key, const Natural& residue);
  std::string of_stride(size_t array, size_t axis);
  std::string of_batch_stride(size_t array, size_t axis);

  // Gives the variables their digits of a number, the slowest first.
  struct Digit {
    std::string variable;
    int64_t count;
    bool is_constant;
  };
  std::string split(const std::string& number, const std::vector<Digit>& digits);

  bool is_constant(Step size) const;
  bool has_constant_stride(size_t array, size_t axis) const;

 private:
  std::string argument(const std::string& key, int64_t value, bool is_wide);

  const Binding& binding_;
  std::set<Step> constant_sizes_;
  // By key and value, since one key can have several values, as in two lines of `reduce`.
  std::map<std::pair<std::string, int64_t>, size_t> places_;
};

}  // namespace cubutterfly::pipelines
