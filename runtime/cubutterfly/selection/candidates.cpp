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

}  // namespace

bool is_known_algorithm(std::string_view id) {
  return find_id(kVariants, id) != nullptr || find_id(kAliases, id) != nullptr;
}

Candidates::Candidates(const Workload& workload, const cuda::Target& target)
    : workload_(workload), target_(target), planner_(workload, target.device) {}

std::vector<Algorithm> Candidates::ranked() const {
  std::vector<Algorithm> ranked;
  for (const VariantInfo* variant : planner_.rank_variants()) ranked.push_back({variant});
  return ranked;
}

bool Candidates::includes_cufft() const {
  return cufft_can_run(workload_) && cuda::is_cufft_available();
}

std::vector<std::string_view> Candidates::ids() const {
  std::vector<std::string_view> ids;
  for (const Algorithm& algorithm : ranked()) ids.push_back(algorithm.id());
  if (includes_cufft()) ids.push_back(Algorithm{}.id());
  return ids;
}

std::vector<Algorithm> Candidates::resolve(std::string_view id) const {
  const AliasInfo* alias = find_id(kAliases, id);
  if (alias == nullptr) {
    const VariantInfo* variant = find_id(kVariants, id);
    if (variant == nullptr || !planner_.is_legal(*variant)) return {};
    return {Algorithm{variant}};
  }
  if (alias->cufft) return std::vector<Algorithm>(cufft_can_run(workload_) ? 1 : 0);
  const bool bluestein = alias->method == Method::kBluestein;
  if ((alias->rings & bit_of(workload_.op->ring)) == 0) return {};
  if (bluestein && kind_of(workload_) != PlanKind::kExact) return {};

  std::vector<Algorithm> nearest = ranked();
  std::ranges::stable_sort(nearest, {}, [&](const Algorithm& one) {
    return std::pair(alias->method != one.variant->method,
                     alias->skeleton != one.variant->skeleton);
  });
  for (Algorithm& algorithm : nearest) algorithm.named_as_bluestein = bluestein;
  return nearest;
}

std::vector<Algorithm> Candidates::resembling(std::string_view id) const {
  const VariantInfo* model = find_id(kVariants, id);
  if (model == nullptr) return {};
  std::vector<Algorithm> alike = ranked();
  std::erase_if(alike,
                [&](const Algorithm& one) { return one.variant->skeleton != model->skeleton; });
  return alike;
}

std::unique_ptr<Executable> Candidates::build(const Algorithm& algorithm) const {
  const cuda::SetupScope scope(target_.context);
  if (algorithm.variant == nullptr) return load_cufft(workload_, target_);
  auto schedule = planner_.lower(*algorithm.variant);
  return schedule ? load_schedule(std::move(*schedule), target_) : nullptr;
}

}  // namespace cubutterfly
