#include "planner/legs.h"

#include <utility>

#include "planner/arrangement.h"
#include "planner/design.h"
#include "planner/stages.h"

namespace cubutterfly {
namespace {

constexpr size_t kRivalsOfLeg = 2;

// The axis along which the convolution is fused. An FFT's is the slowest one that needs no other
// method, which leaves whole planes to the other legs. Other ops take that of neighbouring bins.
size_t fused_axis(const Workload& whole) {
  const Algebra& algebra = algebra_of(*whole.op);
  if (!algebra.joins_axes) return whole.rank() - 1;
  const auto merit = [&](const TransformAxis& axis) {
    return std::pair(algebra.is_direct(axis.length), magnitude(axis.strides[1]));
  };
  const auto first = whole.axes.begin();
  return std::ranges::max_element(first, whole.axes.end() - whole.real_signal, {}, merit) - first;
}

u64 bins_of(const Workload& whole, size_t index) {
  const u64 length = whole.axes[index].length;
  return whole.real_signal && index + 1 == whole.rank() ? length / 2 + 1 : length;
}

// Cuts a convolution of several axes into its legs.
class Cutter {
 public:
  Cutter(Workload whole, std::optional<size_t> fused) : whole_(std::move(whole)), fused_(fused) {
    // Each line of a spectrum along the axis that multiplies by it is a filter of its own.
    u64 lines = 1;
    for (size_t index = 0; index < whole_.rank(); ++index) {
      if (index != fused_.value_or(0)) lines *= bins_of(whole_, index);
    }
    gather_batches(whole_);
    whole_.spectra *= lines;
    for (BatchAxis& axis : whole_.batches) axis.filter_step *= lines;
    place_between();
  }

  void fill(Cut& cut, const Device& device) const {
    cut.legs.emplace_back(outer_leg(false), device);
    if (fused_) cut.legs.emplace_back(fused_leg(), device);
    cut.legs.emplace_back(outer_leg(true), device);
    cut.chain = Chain{.chunks = Chunks(whole_, chunk_),
                      .scratch_bytes = chunk_ * entry_bytes_,
                      .is_resizable = whole_.batch_factor != 0,
                      .shares_scale = false};
    cut.chunks = static_cast<double>(whole_.batch().count) / static_cast<double>(chunk_);
    cut.takes_stages = fused_.has_value();
  }

  // All of it as one leg. Its slowest axis must be the fused one.
  Workload whole_leg() const {
    Workload leg = whole_;
    for (size_t index = 1; index < leg.rank(); ++index) leg.bin_stride *= bins_of(whole_, index);
    return leg;
  }

 private:
  // The transform from the caller's input, or the inverse into the caller's output.
  Workload outer_leg(bool inverse) const {
    const int own = inverse, inner = !inverse;
    Workload leg = start_leg({!inverse, inverse});
    leg.inverse = inverse;
    leg.spectra = 0;
    leg.in_place = entry_bytes_ == 0 && (inverse || whole_.in_place);
    for (size_t index = 0; index < leg.rank(); ++index) {
      leg.axes[index].stored[inner] = bins_of(whole_, index);
      leg.axes[index].reversed[inner] = whole_.bit_reversed && whole_.op->ring == Ring::kModular;
    }
    if (inverse && !fused_) {
      leg.input_filters = whole_.spectra;
      leg.bin_stride = bins_of(whole_, 1);
    } else {
      for (BatchAxis& axis : leg.batches) axis.filter_step = 0;
    }
    if (fused_) {
      const auto fused = leg.axes.begin() + *fused_;
      leg.batches.push_back({.count = fused->stored[own], .strides = fused->strides});
      leg.axes.erase(fused);
    }
    gather_batches(leg);
    return leg;
  }

  Workload fused_leg() const {
    Workload leg = start_leg({false, false});
    leg.real_signal = false;
    leg.in_place = true;
    u64 step = 1;
    for (size_t index = leg.rank(); index-- > 0;) {
      if (index == fused_) {
        leg.bin_stride = step;
        continue;
      }
      const u64 bins = bins_of(whole_, index);
      leg.batches.push_back(
          {.count = bins, .strides = leg.axes[index].strides, .filter_step = step});
      step *= bins;
    }
    leg.axes = {TransformAxis(leg.axes[*fused_])};
    gather_batches(leg);
    return leg;
  }

  // The output holds the values between the legs if it can, and scratch memory otherwise.
  void place_between() {
    const StorageInfo &type = *whole_.between, &output = *whole_.output().type;
    bool fits = can_hold(output, type) && output.kind == type.kind && !whole_.real_signal &&
                !whole_.output().programmed;
    std::vector<Run> runs = runs_of(whole_, 0);
    for (size_t index = 0; index < whole_.rank(); ++index) {
      const auto [before, after] = whole_.axes[index].stored;
      const u64 count = index == fused_ ? std::max(before, after) : bins_of(whole_, index);
      runs[whole_.batches.size() + index].count = count;
      fits = fits && count <= after;
    }
    chunk_ = whole_.batch().count;
    if (fits) {
      for (const Run& run : runs_of(whole_, 1)) strides_.push_back(run.stride);
      return;
    }
    strides_ = packed_like(runs);
    entry_bytes_ = strides_.front() * type.bytes;
    chunk_ = scratch_chunk(chunk_, entry_bytes_);
  }

  // The whole on one chunk of the batch, with the values between the legs on its other sides.
  Workload start_leg(Both<bool> is_callers) const {
    Workload leg = whole_;
    leg.batches.front().count = chunk_;
    leg.batch_factor = 1;
    if (!is_callers[1]) leg.scale = 1, leg.halvings = 0;
    for (const int end : kEnds) {
      if (is_callers[end]) continue;
      leg.sides[end].type = whole_.between;
      leg.sides[end].programmed = false;
      auto stride = strides_.begin();
      for (BatchAxis& axis : leg.batches) axis.strides[end] = *stride++;
      for (TransformAxis& axis : leg.axes) axis.strides[end] = *stride++;
    }
    return leg;
  }

  Workload whole_;
  std::optional<size_t> fused_;
  std::vector<i64> strides_;
  u64 entry_bytes_ = 0;  // of scratch memory
  u64 chunk_ = 0;
};

using Timed = std::pair<double, Route>;

// The best route of each leg, and then each leg's rivals beside the others' best.
std::vector<Timed> routes_of(const Cut& cut) {
  std::vector<std::vector<Route>> rankings;
  for (const Planner& leg : cut.legs) {
    std::vector<Route>& ranking = rankings.emplace_back(leg.rank_routes());
    std::erase_if(ranking,
                  [&](const Route& route) { return route.size() > 1 && !cut.takes_stages; });
    if (ranking.empty()) return {};
    for (Route& route : ranking) {
      if (route.size() == 1 && cut.legs.size() > 1) route[0].axes = leg.rank();
    }
  }
  std::vector<Timed> routes;
  for (size_t place = 0; place <= kRivalsOfLeg; ++place) {
    for (size_t varied = 0; varied < (place == 0 ? 1 : rankings.size()); ++varied) {
      if (place >= rankings[varied].size()) continue;
      auto& [time, route] = routes.emplace_back();
      for (size_t leg = 0; leg < rankings.size(); ++leg) {
        const Route& own = rankings[leg][leg == varied ? place : 0];
        time += cut.legs[leg].time_of(own) * cut.chunks;
        route.insert(route.end(), own.begin(), own.end());
      }
    }
  }
  return routes;
}

}  // namespace

std::optional<Workload> as_one_leg(const Workload& whole) {
  // The planner orders the axes as the output does, and the spectra are row-major.
  const auto stride = [](const TransformAxis& axis) { return magnitude(axis.strides[1]); };
  const bool is_row_major = std::ranges::is_sorted(whole.axes, std::greater{}, stride);
  if (!algebra_of(*whole.op).joins_axes || !is_row_major) return {};
  return Cutter(whole, 0).whole_leg();
}

std::vector<Route> Cut::split(const Route& route) const {
  if (legs.size() == 1) return {route};
  if (!takes_stages && route.size() != legs.size()) return {};
  std::vector<Route> parts;
  auto stage = route.begin();
  for (const Planner& leg : legs) {
    parts.emplace_back();
    for (size_t left = leg.rank(); left > 0; left -= stage++->axes) {
      if (stage == route.end() || stage->axes == 0 || stage->axes > left) return {};
      parts.back().push_back(*stage);
    }
  }
  return stage == route.end() ? parts : std::vector<Route>{};
}

Legs::Legs(const Workload& workload, const Device& device) {
  const Workload whole = without_single_points(workload);
  if (whole.spectra == 0 || whole.rank() == 1 ||
      whole.elementwise != CUBUTTERFLY_ELEMENTWISE_NONE) {
    cuts_.emplace_back().legs.emplace_back(workload, device);
    return;
  }
  Cutter(whole, fused_axis(whole)).fill(cuts_.emplace_back(), device);
  if (whole.real_signal && whole.rank() == 2) Cutter(whole, {}).fill(cuts_.emplace_back(), device);
  if (const auto leg = as_one_leg(whole)) cuts_.emplace_back().legs.emplace_back(*leg, device);
}

const Cut* Legs::cut_for(const Route& route) const {
  for (const Cut& cut : cuts_) {
    if (std::ranges::equal(cut.legs, cut.split(route), &Planner::is_legal)) return &cut;
  }
  return nullptr;
}

std::vector<Route> Legs::rank_routes() const {
  if (cuts_[0].legs.size() == 1) return cuts_[0].legs[0].rank_routes();
  std::vector<Timed> routes;
  for (const Cut& cut : cuts_) std::ranges::move(routes_of(cut), std::back_inserter(routes));
  std::ranges::stable_sort(routes, {}, &Timed::first);
  std::vector<Route> ranked;
  for (Timed& timed : routes) ranked.push_back(std::move(timed.second));
  return ranked;
}

}  // namespace cubutterfly
