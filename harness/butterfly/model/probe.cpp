// The planner with weights that can change, which estimates the same designs again and again.

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>

#include "api/boundary.h"
#include "catalog_tables.h"
#include "checking/checking.h"
#include "model_weights.h"
#include "planner/arrangement.h"
#include "planner/design.h"
#include "planner/legs.h"
#include "planner/stages.h"

#pragma GCC visibility push(default)
extern "C" {
#include "probe.h"
}
#pragma GCC visibility pop

namespace probe {

using namespace cubutterfly;

// What a design refers to.
struct Problem {
  Workload workload;
  Device device;
  Options options;
};

Weights weights;
Workload described;
Device device;
std::shared_ptr<Problem> problem;
std::deque<Design> sketches;
std::vector<size_t> fastest_first;
std::deque<std::pair<std::shared_ptr<Problem>, Design>> kept;
std::string answer;

}  // namespace probe

// In place of the generated model_weights.cpp, and of api/handle.cpp.
const Weights& cubutterfly::weights_of(const Device&) { return probe::weights; }
const char* cubutterflyGetLastError() { return last_error(); }

void probe_set_weights(const double* values) {
  std::memcpy(&probe::weights, values, sizeof probe::weights);
}

double probe_describe(const void* descriptor, const ProbeDevice* given) try {
  probe::device = {.name = "",
                   .major = given->major,
                   .minor = given->minor,
                   .multiprocessors = given->multiprocessors,
                   .threads_per_multiprocessor = given->threads_per_multiprocessor,
                   .shared_bytes_per_block = given->shared_bytes_per_block,
                   .shared_bytes_per_multiprocessor = given->shared_bytes_per_multiprocessor,
                   .l2_bytes = given->l2_bytes,
                   .max_cluster = given->max_cluster};
  probe::described = check_workload(*static_cast<const cubutterflyDescriptor*>(descriptor));
  if (probe::described.spectra != 0 && probe::described.rank() > 1) {
    const std::optional<Workload> leg = as_one_leg(probe::described);
    if (!leg) return 0;
    probe::described = *leg;
  }
  return count_chunks(arrange(probe::described, probe::device));
} catch (const Error&) {
  return 0;
}

const char* probe_choice() {
  const std::vector<Route> routes = Planner(probe::described, probe::device).rank_routes();
  std::vector<std::string> parts;
  for (const Stage& stage : routes.empty() ? Route{} : routes.front()) {
    parts.push_back(text(stage.variant->id, stage.axes != 0 ? text(":", stage.axes) : ""));
  }
  return (probe::answer = join(parts, "+")).c_str();
}

size_t probe_sketch(size_t first, size_t axes, const char* variant) {
  using probe::fastest_first, probe::problem, probe::sketches;
  sketches.clear();
  fastest_first.clear();
  const Workload whole = arrange(probe::described, probe::device);
  const auto info = std::ranges::find(kVariants, variant, &VariantInfo::id);
  if (info == std::end(kVariants) || first + axes > count_steps(whole)) return 0;
  problem = std::make_shared<probe::Problem>(
      probe::Problem{axes == 0 ? whole : stage_of(whole, first, axes), probe::device, {}});
  std::vector<double> times;
  for (std::optional choice = Choice{}; choice; choice = problem->options.after(*choice)) {
    if (auto design =
            sketch(problem->workload, problem->device, *info, problem->options, *choice)) {
      fastest_first.push_back(sketches.size());
      times.push_back(estimate_call(*design));
      sketches.push_back(std::move(*design));
    }
  }
  std::ranges::stable_sort(fastest_first, {}, [&](size_t index) { return times[index]; });
  return sketches.size();
}

const char* probe_sources(size_t design) {
  const Design& sketched = probe::sketches[probe::fastest_first[design]];
  const Schedule schedule = complete(sketched);
  probe::answer.clear();
  for (const Kernel& kernel : std::span(schedule.kernels).first(sketched.kernels.size())) {
    probe::answer += kernel.source + '\f';
  }
  return probe::answer.c_str();
}

const char* probe_geometry(size_t design) {
  std::string& answer = probe::answer = "";
  for (const KernelDesign& kernel : probe::sketches[probe::fastest_first[design]].kernels) {
    answer += text(kernel.cluster, " x ", kernel.threads, " threads, ", kernel.resident,
                   " resident", kernel.prefetches ? ", prefetching" : "");
    for (const Pass& pass : kernel.passes) {
      answer += text("; ", pass.phase.lanes, " of ", pass.phase.group_lanes, " lanes, radices");
      for (const Round& round : pass.rounds()) answer += text(" ", round.radix);
      if (pass.transposes) answer += ", transposing";
      if (pass.phase.overlap.columns != 0) answer += ", overlapping";
    }
    answer += '\n';
  }
  return answer.c_str();
}

size_t probe_keep(size_t design) {
  probe::kept.emplace_back(probe::problem, probe::sketches[probe::fastest_first[design]]);
  return probe::kept.size() - 1;
}

void probe_estimate(const size_t* kept, size_t count, bool of_call, double* microseconds) {
  for (size_t index = 0; index < count; ++index) {
    const Design& design = probe::kept[kept[index]].second;
    microseconds[index] = of_call ? estimate_call(design) : estimate_time(design);
  }
}
