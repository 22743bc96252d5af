#include "selection/candidates.h"

#include <algorithm>
#include <charconv>

#include "catalog_tables.h"
#include "cuda/cufft.h"
#include "plan_kind.h"
#include "selection_tables.h"
#include "text.h"

namespace cubutterfly {
namespace {

// A convolution takes each axis but one there and back.
constexpr size_t kMostStages = 2 * CUBUTTERFLY_MAX_EXECUTION_RANK - 1;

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

// Empty unless every part of the ID names a variant.
Route route_named(std::string_view name) {
  if (const VariantInfo* variant = find_id(kVariants, name)) return {{variant}};
  Route route;
  for (std::string_view rest = unwrap(name); route.size() < kMostStages;) {
    const std::string_view part = rest.substr(0, rest.find('+'));
    const size_t colon = part.find(':');
    if (colon == part.npos) return {};
    Stage& stage = route.emplace_back(Stage{find_id(kVariants, part.substr(0, colon))});
    const char* end = std::from_chars(part.begin() + colon + 1, part.end(), stage.axes).ptr;
    if (stage.variant == nullptr || stage.axes == 0 || end != part.end()) return {};
    if (part.size() == rest.size()) return route;
    rest.remove_prefix(part.size() + 1);
  }
  return {};
}

}  // namespace

std::string Algorithm::id() const {
  if (route.size() <= 1) return is_cufft() ? "cufft" : std::string(route[0].variant->id);
  std::vector<std::string> parts;
  for (const Stage& stage : route) parts.push_back(text(stage.variant->id, ":", stage.axes));
  return join(parts, "+");
}

bool is_known_algorithm(std::string_view id) {
  return !route_named(id).empty() || find_id(kAliases, id) != nullptr;
}

Candidates::Candidates(const Workload& workload, const cuda::Target& target)
    : workload_(workload), target_(target), legs_(workload, target.device) {}

std::vector<Algorithm> Candidates::ranked() const {
  std::vector<Algorithm> ranked;
  for (Route& route : legs_.rank_routes()) ranked.push_back({std::move(route)});
  return ranked;
}

bool Candidates::includes_cufft() const {
  return cufft_can_run(workload_) && cuda::is_cufft_available();
}

std::vector<std::string> Candidates::ids() const {
  std::vector<std::string> ids;
  for (const Algorithm& algorithm : ranked()) ids.push_back(algorithm.id());
  if (includes_cufft()) ids.push_back(Algorithm{}.id());
  return ids;
}

std::vector<Algorithm> Candidates::resolve(std::string_view id) const {
  const AliasInfo* alias = find_id(kAliases, id);
  if (alias == nullptr) {
    const Route route = route_named(id);
    if (route.empty() || legs_.cut_for(route) == nullptr) return {};
    return {Algorithm{route}};
  }
  if (alias->cufft) return std::vector<Algorithm>(cufft_can_run(workload_) ? 1 : 0);
  const bool bluestein = alias->method == Method::kBluestein;
  if ((alias->rings & bit_of(workload_.op->ring)) == 0) return {};
  if (bluestein && kind_of(workload_) != PlanKind::kExact) return {};

  std::vector<Algorithm> nearest = ranked();
  std::ranges::stable_sort(nearest, {}, [&](const Algorithm& one) {
    const VariantInfo& variant = *one.route.front().variant;
    return std::tuple(alias->method != variant.method, alias->skeleton != variant.skeleton,
                      one.route.size() > 1 && (alias->method || alias->skeleton));
  });
  for (Algorithm& algorithm : nearest) algorithm.named_as_bluestein = bluestein;
  return nearest;
}

std::vector<Algorithm> Candidates::resembling(std::string_view id) const {
  const VariantInfo* model = find_id(kVariants, id);
  if (model == nullptr) return {};
  std::vector<Algorithm> alike = ranked();
  std::erase_if(alike, [&](const Algorithm& one) {
    return one.route.size() > 1 || one.route[0].variant->skeleton != model->skeleton;
  });
  return alike;
}

std::unique_ptr<Executable> Candidates::build(const Algorithm& algorithm) const {
  const cuda::SetupScope scope(target_.context);
  if (algorithm.is_cufft()) return load_cufft(workload_, target_);
  std::vector<std::unique_ptr<Executable>> legs;
  const Cut& cut = *legs_.cut_for(algorithm.route);
  for (const Route& route : cut.split(algorithm.route)) {
    legs.push_back(build_leg(cut.legs[legs.size()], route));
    if (!legs.back()) return nullptr;
  }
  return legs.size() == 1 ? std::move(legs[0]) : in_stages(std::move(legs), *cut.chain);
}

std::unique_ptr<Executable> Candidates::build_leg(const Planner& planner,
                                                  const Route& route) const {
  std::vector<std::unique_ptr<Executable>> stages;
  for (Schedule& schedule : planner.lower(route)) {
    stages.push_back(load_schedule(std::move(schedule), target_));
    if (!stages.back()) return nullptr;
  }
  return stages.size() == 1 ? std::move(stages[0]) : in_stages(std::move(stages), planner.chain());
}

}  // namespace cubutterfly
