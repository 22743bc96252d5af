#include "planner/planner.h"

#include <mutex>

#include "catalog_tables.h"
#include "planner/design.h"

namespace cubutterfly {
namespace {

// Ranking tries every choice of these many variants. The rest stand on their first legal one.
constexpr size_t kContenders = 12;
constexpr double kHostLaunchMicroseconds = 3.4;

// Calls follow each other no faster than the host can launch. The GPU's time settles ties.
double time_of_call(const Design& design) {
  const bool clears = design.kernels.front().skeleton == Skeleton::kTrail;
  const double device = estimate_time(design);
  return std::max(device, kHostLaunchMicroseconds * (design.kernels.size() + clears) + device / 16);
}

}  // namespace

bool sketch(Design& design) {
  std::optional<std::vector<Pass>> passes = split_into_passes(design);
  if (!passes || !shape_kernels(design, std::move(*passes))) return false;
  plan_caching(design);
  return true;
}

Schedule complete(Design design) {
  for (KernelDesign& kernel : design.kernels) pad_shared_memory(design, kernel);
  Tables tables = build_tables(design);
  return schedule_launches(design, std::move(tables));
}

// Goes through the choices that one variant leaves open, no further than it is asked to.
class Planner::Search {
 public:
  struct Estimate {
    double microseconds;
    Choice choice;
  };

  Search(const Workload& workload, const Device& device, const VariantInfo& variant)
      : workload_(workload), device_(device), variant_(variant) {
    if ((variant.rings & bit_of(workload.op->ring)) != 0) next_ = Choice{};
  }

  std::optional<Estimate> first() {
    const std::lock_guard lock(mutex_);
    while (next_ && !first_) advance();
    return first_;
  }

  std::optional<Estimate> best() {
    const std::lock_guard lock(mutex_);
    while (next_) advance();
    return best_;
  }

  Schedule lower(Choice choice) const {
    Options options;
    Design design{workload_, device_, variant_, options, choice};
    sketch(design);
    return complete(std::move(design));
  }

 private:
  void advance() {
    const Choice choice = *next_;
    Design design{workload_, device_, variant_, options_, choice};
    if (sketch(design)) {
      const Estimate estimate{time_of_call(design), choice};
      if (!first_) first_ = estimate;
      if (!best_ || estimate.microseconds < best_->microseconds) best_ = estimate;
    }
    next_ = options_.after(choice);
  }

  const Workload& workload_;
  const Device& device_;
  const VariantInfo& variant_;
  std::mutex mutex_;
  Options options_;
  std::optional<Choice> next_;
  std::optional<Estimate> first_, best_;
};

Planner::Planner(const Workload& workload, const Device& device) {
  for (const VariantInfo& variant : kVariants) {
    searches_[&variant] = std::make_unique<Search>(workload, device, variant);
  }
}

Planner::~Planner() = default;

bool Planner::is_legal(const VariantInfo& variant) const {
  return searches_.at(&variant)->first().has_value();
}

std::vector<const VariantInfo*> Planner::rank_variants() const {
  std::vector<std::pair<double, const VariantInfo*>> estimates;
  for (const auto& [variant, search] : searches_) {
    if (const auto first = search->first()) estimates.emplace_back(first->microseconds, variant);
  }
  std::ranges::sort(estimates);
  for (auto& [time, variant] :
       std::span(estimates).first(std::min(kContenders, estimates.size()))) {
    time = searches_.at(variant)->best()->microseconds;
  }
  std::ranges::sort(estimates);
  std::vector<const VariantInfo*> ranked;
  for (const auto& [time, variant] : estimates) ranked.push_back(variant);
  return ranked;
}

std::optional<Schedule> Planner::lower(const VariantInfo& variant) const {
  Search& search = *searches_.at(&variant);
  const auto best = search.best();
  if (!best) return {};
  return search.lower(best->choice);
}

}  // namespace cubutterfly
