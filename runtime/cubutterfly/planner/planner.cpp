#include "planner/planner.h"

#include "planner/arrangement.h"
#include "planner/search.h"
#include "planner/stages.h"

namespace cubutterfly {
namespace {

constexpr size_t kMostStageAxes = 4;
constexpr size_t kListedPartitions = 3;
constexpr size_t kListedRivals = 3;  // of each stage's best variant, in the best partition

}  // namespace

Planner::Planner(const Workload& workload, const Device& device)
    : workload_(arrange(workload, device)), device_(device) {}

Planner::~Planner() = default;

const Search& Planner::search(size_t first, size_t axes) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Search>& known = searches_[{first, axes}];
  if (!known) known = std::make_unique<Search>(stage_of(workload_, first, axes), device_);
  return *known;
}

// Empty unless the route takes each axis once.
std::vector<const Search*> Planner::searches_of(const Route& route) const {
  if (route.size() == 1 && route[0].axes == 0) return {&search(0, count_steps(workload_))};
  std::vector<const Search*> searches;
  size_t first = 0;
  for (const Stage& stage : route) {
    if (stage.axes == 0 || stage.axes > count_steps(workload_) - first) return {};
    searches.push_back(&search(first, stage.axes));
    first += stage.axes;
  }
  if (first != count_steps(workload_)) return {};
  return searches;
}

bool Planner::is_legal(const Route& route) const {
  const auto accepts = [](const Search* search, const Stage& stage) {
    return search->is_legal(*stage.variant);
  };
  const std::vector<const Search*> searches = searches_of(route);
  return std::equal(searches.begin(), searches.end(), route.begin(), route.end(), accepts);
}

double Planner::time_of(const Route& route) const {
  double microseconds = 0;
  for (size_t index = 0; const Search* search : searches_of(route)) {
    microseconds += search->microseconds(*route[index++].variant);
  }
  return route.size() > 1 ? microseconds * count_chunks(workload_) : microseconds;
}

// Every way to cut the axes into several stages, each with its best variant.
std::vector<Planner::Timed> Planner::rank_partitions() const {
  const size_t rank = count_steps(workload_);
  std::vector<Timed> partitions;
  for (size_t cuts = 1; cuts < size_t{1} << (rank - 1); ++cuts) {
    Route route;
    size_t first = 0;
    for (size_t last = 0; last < rank; ++last) {
      if (last + 1 < rank && (cuts >> last & 1) == 0) continue;
      const size_t axes = last + 1 - first;
      if (axes > kMostStageAxes || search(first, axes).ranking().empty()) break;
      route.push_back({search(first, axes).ranking().front().second, axes});
      first = last + 1;
    }
    if (first == rank) partitions.emplace_back(time_of(route), route);
  }
  std::ranges::stable_sort(partitions, {}, &Timed::first);
  partitions.resize(std::min(partitions.size(), kListedPartitions));
  return partitions;
}

std::vector<Route> Planner::rank_routes() const {
  std::vector<Timed> routes;
  for (const auto& [time, variant] : search(0, count_steps(workload_)).ranking()) {
    routes.emplace_back(time, Route{{variant}});
  }
  const std::vector<Timed> partitions = rank_partitions();
  routes.insert(routes.end(), partitions.begin(), partitions.end());
  const Route best = partitions.empty() ? Route{} : partitions.front().second;
  for (size_t index = 0; const Search* search : searches_of(best)) {
    for (size_t place = 1; place < std::min(search->ranking().size(), 1 + kListedRivals); ++place) {
      Route rival = best;
      rival[index].variant = search->ranking()[place].second;
      routes.emplace_back(time_of(rival), rival);
    }
    ++index;
  }
  std::ranges::stable_sort(routes, {}, &Timed::first);
  std::vector<Route> ranked;
  for (Timed& timed : routes) ranked.push_back(std::move(timed.second));
  return ranked;
}

std::vector<Schedule> Planner::lower(const Route& route) const {
  std::vector<Schedule> schedules;
  for (const Search* search : searches_of(route)) {
    schedules.push_back(search->lower(*route[schedules.size()].variant));
  }
  return schedules;
}

Chain Planner::chain() const { return chain_of(workload_); }

}  // namespace cubutterfly
