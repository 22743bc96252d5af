// One execution's arguments, and how its batch is cut into chunks.
#pragma once

#include <algorithm>

#include "modular.h"
#include "workload.h"

struct Operands;

namespace cubutterfly {

struct Job {
  uint64_t input = 0, output = 0, workspace = 0, spectra = 0, tables = 0;  // device addresses
  uint64_t batch = 1;  // as the caller counts it
  double scale = 1;    // beyond the workload's own
  uint64_t first_filter = 0, first_prime = 0;
  const Operands* operands = nullptr;  // of a pipeline
};

class Chunks {
 public:
  Chunks(const Workload& workload, uint64_t most)
      : axis_(workload.batch()),
        factor_(workload.batch_factor),
        most_(most),
        filters_(workload.filters()),
        primes_(workload.primes.size()),
        element_bytes_{workload.input().type->bytes, workload.output().type->bytes} {}

  // Calls `body` with a job for each chunk, whose batch counts entries of the workload's own.
  void each(const Job& job, const auto& body) const {
    const uint64_t total = factor_ != 0 ? job.batch * factor_ : axis_.count;
    Job part = job;
    for (uint64_t start = 0;;) {
      part.batch = std::min(most_, total - start);
      body(part);
      if ((start += most_) >= total) return;
      part.input += most_ * axis_.strides[0] * element_bytes_[0];
      part.output += most_ * axis_.strides[1] * element_bytes_[1];
      part.first_filter = advance(part.first_filter, axis_.filter_step, filters_);
      part.first_prime = advance(part.first_prime, axis_.prime_step, primes_);
    }
  }

 private:
  uint64_t advance(uint64_t first, uint64_t step, uint64_t count) const {
    return count == 0 ? 0 : (first + multiply_mod(most_, step, count)) % count;
  }

  BatchAxis axis_;
  uint64_t factor_, most_, filters_, primes_;
  Both<uint32_t> element_bytes_;
};

}  // namespace cubutterfly
