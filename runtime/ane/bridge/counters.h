// The Neural Engine's energy, bandwidth and throttling, from IOReport.
#pragma once

#include <libane.h>

#include <vector>

#include "bridge/objc.h"

namespace ane::bridge {

// Counts from its construction. On a system without the counters it reads all zeros.
class Meter {
 public:
  Meter();
  libane_perf_stats_t read() const;

 private:
  std::vector<Created> before_;  // one sample for each subscription
};

}  // namespace ane::bridge
