#include "planner/search.h"

#include <set>

#include "catalog_tables.h"
#include "planner/design.h"

namespace cubutterfly {
namespace {

// Ranking tries every choice of these many variants, and of each skeleton's leader. The rest stand
// on their first legal one.
constexpr size_t kContenders = 12;

}  // namespace

std::optional<Design> sketch(const Workload& workload, const Device& device,
                             const VariantInfo& variant, Options& options, Choice choice) {
  if (workload.blowup != 0) return {};  // it runs only as its stages
  const Strategy& strategy = strategy_of(variant.skeleton);
  if (!options.arrangements) options.arrangements = strategy.arrange(workload, device, variant);
  if (options.arrangements->empty()) return {};
  options.counts.arrangement = static_cast<u32>(options.arrangements->size());
  Design design{(*options.arrangements)[choice.arrangement],
                device,
                variant,
                strategy,
                algebra_of(*workload.op),
                options,
                choice};
  std::vector<Pass> passes = split_into_passes(design);
  if (passes.empty() || !strategy.make_kernels(design, std::move(passes))) return {};
  design.algebra.plan_results(design);
  for (KernelDesign& kernel : design.kernels) {
    if (!shape_kernel(design, kernel)) return {};
  }
  plan_caching(design);
  return design;
}

Schedule complete(Design design) {
  for (KernelDesign& kernel : design.kernels) pad_shared_memory(design, kernel);
  Tables tables = design.algebra.build_tables(design);
  return schedule_launches(design, std::move(tables));
}

// Goes through the choices that one variant leaves open, no further than it is asked to.
class Search::Choices {
 public:
  struct Estimate {
    double microseconds;
    Choice choice;
  };

  Choices(const Workload& workload, const Device& device, const VariantInfo& variant)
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
    return complete(sketch(workload_, device_, variant_, options, choice).value());
  }

 private:
  void advance() {
    const Choice choice = *next_;
    if (const auto design = sketch(workload_, device_, variant_, options_, choice)) {
      const Estimate estimate{estimate_call(*design), choice};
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

Search::Search(Workload workload, const Device& device) : workload_(std::move(workload)) {
  for (const VariantInfo& variant : kVariants) {
    choices_[&variant] = std::make_unique<Choices>(workload_, device, variant);
  }
}

Search::~Search() = default;

bool Search::is_legal(const VariantInfo& variant) const {
  return choices_.at(&variant)->first().has_value();
}

const Search::Ranking& Search::ranking() const {
  const std::lock_guard lock(mutex_);
  if (!ranking_.empty()) return ranking_;
  Ranking ranking;
  for (const auto& [variant, choices] : choices_) {
    if (const auto first = choices->first()) ranking.emplace_back(first->microseconds, variant);
  }
  std::ranges::sort(ranking);
  std::set<Skeleton> seen;
  for (size_t place = 0; auto& [time, variant] : ranking) {
    const bool leads = seen.insert(variant->skeleton).second;
    if (place++ < kContenders || leads) time = microseconds(*variant);
  }
  std::ranges::sort(ranking);
  return ranking_ = std::move(ranking);
}

double Search::microseconds(const VariantInfo& variant) const {
  return choices_.at(&variant)->best().value().microseconds;
}

Schedule Search::lower(const VariantInfo& variant) const {
  Choices& choices = *choices_.at(&variant);
  return choices.lower(choices.best().value().choice);
}

}  // namespace cubutterfly
