#include "planner/planner.h"

#include <mutex>

#include "catalog_tables.h"
#include "planner/design.h"

namespace cubutterfly {

struct Estimate {
  double microseconds;
  Choice choice;
};

namespace {

// As far as the model needs it: without tables or padding.
bool sketch(Design& design) {
  std::optional<std::vector<Pass>> passes = split_into_passes(design);
  if (!passes || !shape_kernels(design, std::move(*passes))) return false;
  plan_caching(design);
  return true;
}

// Tries each of the choices that the variant leaves open.
std::optional<Estimate> best_choice(const Workload& workload, const Device& device,
                                    const VariantInfo& variant) {
  if ((variant.rings & bit_of(workload.op->ring)) == 0) return {};
  std::optional<Estimate> best;
  Options options;
  const Choice& counts = options.counts;
  for (u32 size = 0; size < counts.size; ++size) {
    for (u32 split = 0; split < counts.split; ++split) {
      for (u32 sharing = 0; sharing < counts.sharing; ++sharing) {
        Design design{workload, device, variant, options, {size, split, sharing}};
        if (!sketch(design)) continue;
        const double time = estimate_time(design);
        if (!best || time < best->microseconds) best = {time, design.choice};
      }
    }
  }
  return best;
}

}  // namespace

class Planner::Estimates {
 public:
  Estimates(const Workload& workload, const Device& device) : workload(workload), device(device) {}

  std::optional<Estimate> of(const VariantInfo& variant) {
    const std::lock_guard lock(mutex_);
    const auto known = known_.find(&variant);
    if (known != known_.end()) return known->second;
    return known_[&variant] = best_choice(workload, device, variant);
  }

  const Workload& workload;
  const Device& device;

 private:
  std::mutex mutex_;
  std::map<const VariantInfo*, std::optional<Estimate>> known_;
};

Planner::Planner(const Workload& workload, const Device& device)
    : estimates_(std::make_unique<Estimates>(workload, device)) {}

Planner::~Planner() = default;

bool Planner::is_legal(const VariantInfo& variant) const {
  return estimates_->of(variant).has_value();
}

std::vector<const VariantInfo*> Planner::rank_variants() const {
  std::vector<std::pair<double, const VariantInfo*>> estimates;
  for (const VariantInfo& variant : kVariants) {
    if (const auto best = estimates_->of(variant)) {
      estimates.emplace_back(best->microseconds, &variant);
    }
  }
  std::ranges::sort(estimates);
  std::vector<const VariantInfo*> ranked;
  for (const auto& [time, variant] : estimates) ranked.push_back(variant);
  return ranked;
}

std::optional<Schedule> Planner::lower(const VariantInfo& variant) const {
  const std::optional<Estimate> best = estimates_->of(variant);
  if (!best) return {};
  Options options;
  Design design{estimates_->workload, estimates_->device, variant, options, best->choice};
  sketch(design);
  for (KernelDesign& kernel : design.kernels) pad_shared_memory(design, kernel);
  Tables tables = build_tables(design);
  return schedule_launches(design, std::move(tables));
}

}  // namespace cubutterfly
