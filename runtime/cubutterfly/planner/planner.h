// Turns a workload into kernels, tables and launches. Nothing here calls CUDA.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "device.h"
#include "planner/schedule.h"

namespace cubutterfly {

class Search;

// A variant, and the count of axes that it transforms.
struct Stage {
  const VariantInfo* variant;
  size_t axes = 0;  // 0 for all of them, in a route of one stage
};

using Route = std::vector<Stage>;

// Models each variant at most once on each stage, and only when asked. Threads may share it.
class Planner {
 public:
  Planner(const Workload& workload, const Device& device);
  ~Planner();

  // The axes that a route's stages share, once neighbours are merged.
  size_t rank() const { return workload_.rank(); }
  bool is_legal(const Route& route) const;

  // The legal variants and the likeliest routes of several stages, the static model's choice first.
  std::vector<Route> rank_routes() const;
  double time_of(const Route& route) const;

  // One for each stage of a legal route. The first reads the caller's input in its first kernel and
  // the last writes the caller's output in its last, converting, padding and cropping as they go.
  std::vector<Schedule> lower(const Route& route) const;
  Chain chain() const;

 private:
  using Timed = std::pair<double, Route>;

  const Search& search(size_t first, size_t axes) const;
  std::vector<const Search*> searches_of(const Route& route) const;
  std::vector<Timed> rank_partitions() const;

  const Workload workload_;
  const Device& device_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<size_t, size_t>, std::unique_ptr<Search>> searches_;
};

}  // namespace cubutterfly
