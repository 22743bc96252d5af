// A convolution of several axes runs as a few workloads, its legs: the transform of every axis but
// one, a fused convolution along that one, and the way back. A real plane can also take two: its
// whole transform, and an inverse that multiplies as it loads. An FFT's plane or volume can also go
// there and back in one launch. That, like any other workload, is a single leg.
#pragma once

#include <deque>

#include "planner/planner.h"

namespace cubutterfly {

// One way to cut a workload into legs. A route lists the stages of each in turn.
struct Cut {
  std::deque<Planner> legs;
  std::optional<Chain> chain;  // how several leave their values for each other
  double chunks = 1;           // how often each runs
  bool takes_stages = true;    // otherwise each leg is one variant

  // A route's share for each leg. Empty unless one of its stages ends where each leg does.
  std::vector<Route> split(const Route& route) const;
};

// A convolution of several axes as one workload that goes there and back, if it can be.
std::optional<Workload> as_one_leg(const Workload& whole);

class Legs {
 public:
  Legs(const Workload& workload, const Device& device);

  // Null unless the route is legal.
  const Cut* cut_for(const Route& route) const;

  // The static model's choice comes first.
  std::vector<Route> rank_routes() const;

 private:
  std::deque<Cut> cuts_;
};

}  // namespace cubutterfly
