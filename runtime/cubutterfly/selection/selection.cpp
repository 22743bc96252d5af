#include "selection/selection.h"

#include <algorithm>
#include <cmath>

#include "error.h"
#include "plan_kind.h"
#include "selection/application_table.h"
#include "selection/measure.h"
#include "selection/tuning_cache.h"

namespace cubutterfly {
namespace {

// A file's bytes as a message can show them.
std::string printable(std::string_view bytes) {
  std::string shown(bytes.substr(0, 100));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

class Selector {
 public:
  Selector(const Handle& handle, const Descriptor& descriptor, const Candidates& candidates)
      : handle_(handle),
        descriptor_(descriptor),
        candidates_(candidates),
        workload_(candidates.workload()),
        device_(candidates.target().device),
        key_(workload_key(descriptor, workload_, device_)) {}

  Selection by_name() const {
    const std::string& id = descriptor_.algorithm;
    const std::vector<Algorithm> meant = candidates_.resolve(id);
    if (meant.empty()) {
      if (candidates_.ranked().empty()) fail_as_unsupported();
      reject("the algorithm ", id, " is not legal for this workload on ", device_.name,
             "; these are: ", join(candidates_.ids(), ", "));
    }
    auto selection = build_first(meant, CUBUTTERFLY_SELECTION_EXPLICIT, "the caller named " + id);
    require(selection.has_value(), device_.name, " cannot place the kernels of ", id,
            ": it has no room for their blocks or clusters, so take another algorithm");
    return std::move(*selection);
  }

  Selection by_measuring() const {
    std::vector<Trial> trials = measure(candidates_, handle_.stream);
    if (trials.empty()) fail_as_unsupported();
    std::vector<std::string> times;
    for (const Trial& trial : trials) {
      times.push_back(
          text(trial.algorithm.id(), " ", std::lround(trial.milliseconds * 1e6), " ns"));
    }
    const std::string reason = text("the fastest on ", device_.name, ": ", join(times, ", "));
    Trial& fastest = trials.front();
    if (!handle_.cache_path.empty()) {
      append_to_tuning_cache(handle_.cache_path, key_to_store(), fastest.algorithm.id());
    }
    handle_.inform("measure-complete", text(key_, ": ", reason));
    return {fastest.algorithm, std::move(fastest.executable),
            CUBUTTERFLY_SELECTION_RUNTIME_MEASURED, reason};
  }

  Selection by_default() const {
    if (auto cached = from_user_cache()) return std::move(*cached);
    if (auto measured = from_application_table()) return std::move(*measured);
    auto modelled = build_first(candidates_.ranked(), CUBUTTERFLY_SELECTION_STATIC_MODEL,
                                "the static model's choice for the resources of " + device_.name);
    if (!modelled) fail_as_unsupported();
    const std::string fallback = text("; the static model chose ", modelled->algorithm.id(),
                                      ". Use the MEASURE policy to time the candidates");
    if (has_application_table(device_)) {
      handle_.warn("workload-profile-miss", text("no measurement covers ", key_, fallback));
    } else {
      handle_.warn("hardware-profile-miss",
                   text(device_.name, " (sm", device_.major, device_.minor, "-mp",
                        device_.multiprocessors, ") has no measured profile", fallback));
    }
    return std::move(*modelled);
  }

 private:
  std::optional<Selection> build_first(const std::vector<Algorithm>& algorithms,
                                       cubutterflySelectionSource_t source,
                                       const std::string& reason) const {
    for (const Algorithm& algorithm : algorithms) {
      if (auto executable = candidates_.build(algorithm)) {
        return Selection{algorithm, std::move(executable), source, reason};
      }
    }
    return {};
  }

  // A rank-1 embedding is stored under its one axis, as upstream stores it.
  std::string key_to_store() const {
    const bool by_axis = workload_.rank() == 1 && workload_.embedded;
    return by_axis ? axis_keys(descriptor_, workload_, device_).front() : key_;
  }

  std::optional<Selection> from_user_cache() const {
    if (handle_.cache_path.empty()) return {};
    if (auto whole = from_cache_key(key_)) return whole;
    for (const std::string& key : axis_keys(descriptor_, workload_, device_)) {
      if (auto axis = from_cache_key(key)) return axis;
    }
    return {};
  }

  std::optional<Selection> from_cache_key(const std::string& key) const {
    for (const std::string& id : read_tuning_cache(handle_.cache_path, key)) {
      std::vector<Algorithm> meant = candidates_.resolve(id);
      if (meant.empty() && key != key_) meant = candidates_.resembling(id);
      std::erase_if(meant, [&](const Algorithm& algorithm) {
        return algorithm.is_cufft() && !candidates_.includes_cufft();
      });
      const std::string entry = text(handle_.cache_path, " gives ", printable(id), " for ", key);
      if (auto found = build_first(meant, CUBUTTERFLY_SELECTION_USER_CACHE, entry)) return found;
      handle_.warn("cache-entry-skipped",
                   text(entry, is_known_algorithm(id) ? ", where it cannot run"
                                                      : ", but no algorithm has that ID"));
    }
    return {};
  }

  std::optional<Selection> from_application_table() const {
    if (workload_.ends) return {};  // its winners had no formulas to work out
    const auto entry = find_in_application_table(workload_, device_);
    if (!entry) return {};
    return build_first(candidates_.resolve(entry->winner->variant),
                       CUBUTTERFLY_SELECTION_MEASURED_TABLE,
                       text("the fastest at batch ", entry->winner->batch,
                            " in the measured profile ", entry->device->profile));
  }

  [[noreturn]] void fail_as_unsupported() const {
    throw Error(CUBUTTERFLY_STATUS_NOT_SUPPORTED, "no kernel variant runs this workload on ",
                device_.name, ": ", key_);
  }

  const Handle& handle_;
  const Descriptor& descriptor_;
  const Candidates& candidates_;
  const Workload& workload_;
  const Device& device_;
  const std::string key_;
};

}  // namespace

Selection select(const Handle& handle, const Descriptor& descriptor, const Candidates& candidates) {
  const Selector selector(handle, descriptor, candidates);
  if (descriptor.policy == CUBUTTERFLY_ALGORITHM_EXPLICIT) return selector.by_name();
  if (descriptor.policy == CUBUTTERFLY_ALGORITHM_MEASURE) return selector.by_measuring();
  return selector.by_default();
}

}  // namespace cubutterfly
