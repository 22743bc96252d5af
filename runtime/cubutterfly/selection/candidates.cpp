#include "selection/candidates.h"

#include <algorithm>

#include "catalog_tables.h"
#include "cuda/cufft.h"
#include "plan_kind.h"
#include "selection_tables.h"

namespace cubutterfly {
namespace {

// The ID inside a plan's name, such as `zero-extended[ID]+direct-output`.
std::string_view unwrap(std::string_view name) {
  const size_t bracket = name.rfind('[');
  if (bracket == name.npos) return name;
  name.remove_prefix(bracket + 1);
  const size_t end = name.find_first_of(",]");
  return end == name.npos ? "" : name.substr(0, end);
}

template <class Table>
auto find_id(const Table& table, std::string_view name) {
  const auto found =
      std::ranges::find_if(table, [&](const auto& entry) { return entry.id == unwrap(name); });
  return found != std::end(table) ? &*found : nullptr;
}

std::vector<Algorithm> keep(std::vector<Algorithm> algorithms, auto is_wanted) {
  std::erase_if(algorithms, [&](const Algorithm& one) { return !is_wanted(*one.variant); });
  return algorithms;
}

}  // namespace

bool is_known_algorithm(std::string_view id) {
  return find_id(kVariants, id) != nullptr || find_id(kAliases, id) != nullptr;
}

Candidates::Candidates(const Workload& workload, const cuda::Target& target)
    : workload_(workload), target_(target) {
  for (const VariantInfo* variant : rank_variants(workload, target.device)) {
    ranked_.push_back({variant});
  }
}

bool Candidates::includes_cufft() const {
  return cufft_can_run(workload_) && cuda::is_cufft_available();
}

std::vector<std::string_view> Candidates::ids() const {
  std::vector<std::string_view> ids;
  for (const Algorithm& algorithm : ranked_) ids.push_back(algorithm.id());
  if (includes_cufft()) ids.push_back(Algorithm{}.id());
  return ids;
}

std::vector<Algorithm> Candidates::resolve(std::string_view id) const {
  const AliasInfo* alias = find_id(kAliases, id);
  if (alias == nullptr) {
    return keep(ranked_, [&](const VariantInfo& variant) { return variant.id == unwrap(id); });
  }
  if (alias->cufft) return std::vector<Algorithm>(cufft_can_run(workload_) ? 1 : 0);
  const bool bluestein = alias->method == Method::kBluestein;
  if ((alias->rings & bit_of(workload_.op->ring)) == 0) return {};
  if (bluestein && kind_of(workload_) != PlanKind::kExact) return {};

  std::vector<Algorithm> nearest = ranked_;
  std::ranges::stable_sort(nearest, {}, [&](const Algorithm& one) {
    return std::pair(alias->method != one.variant->method,
                     alias->skeleton != one.variant->skeleton);
  });
  for (Algorithm& algorithm : nearest) algorithm.named_as_bluestein = bluestein;
  return nearest;
}

std::vector<Algorithm> Candidates::resembling(std::string_view id) const {
  const VariantInfo* model = find_id(kVariants, id);
  return keep(ranked_, [&](const VariantInfo& variant) {
    return model != nullptr && variant.skeleton == model->skeleton;
  });
}

std::unique_ptr<Executable> Candidates::build(const Algorithm& algorithm) const {
  const cuda::SetupScope scope(target_.context);
  if (algorithm.variant == nullptr) return load_cufft(workload_, target_);
  auto schedule = lower(workload_, target_.device, *algorithm.variant);
  return schedule ? load_schedule(std::move(*schedule), target_) : nullptr;
}

}  // namespace cubutterfly
