#include "planner/planner.h"

#include "catalog_tables.h"
#include "planner/design.h"

namespace cubutterfly {
namespace {

// As far as the model needs it: without tables or padding.
std::optional<Design> sketch(const Workload& workload, const Device& device,
                             const VariantInfo& variant) {
  if ((variant.rings & bit_of(workload.op->ring)) == 0) return {};
  Design design{workload, device, variant};
  std::optional<std::vector<Pass>> passes = split_into_passes(design);
  if (!passes || !shape_kernels(design, std::move(*passes))) return {};
  return design;
}

}  // namespace

std::vector<const VariantInfo*> rank_variants(const Workload& workload, const Device& device) {
  std::vector<std::pair<double, const VariantInfo*>> estimates;
  for (const VariantInfo& variant : kVariants) {
    if (const auto design = sketch(workload, device, variant)) {
      estimates.emplace_back(estimate_time(*design), &variant);
    }
  }
  std::ranges::sort(estimates);
  std::vector<const VariantInfo*> ranked;
  for (const auto& [time, variant] : estimates) ranked.push_back(variant);
  return ranked;
}

std::optional<Schedule> lower(const Workload& workload, const Device& device,
                              const VariantInfo& variant) {
  std::optional<Design> design = sketch(workload, device, variant);
  if (!design) return {};
  for (KernelDesign& kernel : design->kernels) pad_shared_memory(*design, kernel);
  Tables tables = build_tables(*design);
  return schedule_launches(*design, std::move(tables));
}

}  // namespace cubutterfly
