// Runs slow, independent jobs, such as compilations, at the same time.
#pragma once

#include <future>
#include <vector>

namespace cubutterfly {

// Gives `job(item)` for each of a few items, in order. The first runs on the calling thread, and so
// does any other for which no thread can be started.
template <class Item, class Job>
auto map_in_parallel(const std::vector<Item>& items, const Job& job) {
  using Result = decltype(job(items.front()));
  std::vector<std::future<Result>> pending;
  for (const Item& item : items) {
    const auto policy =
        pending.empty() ? std::launch::deferred : std::launch::async | std::launch::deferred;
    pending.push_back(std::async(policy, [&job, &item] { return job(item); }));
  }
  std::vector<Result> results;
  for (auto& result : pending) results.push_back(result.get());
  return results;
}

}  // namespace cubutterfly
