#include "selection/measure.h"

#include <algorithm>

#include "cuda/random_data.h"
#include "cuda/resources.h"
#include "error.h"
#include "parallel.h"

namespace cubutterfly {
namespace {

constexpr size_t kMaxVariants = 8;
constexpr int kRounds = 5;
// A sample repeats short work up to this length, since events resolve about a microsecond.
constexpr double kSampleMilliseconds = 0.2;
constexpr int kMaxRepeats = 64;

std::vector<Trial> build_trials(const Candidates& candidates) {
  std::vector<Algorithm> variants = candidates.ranked();
  variants.resize(std::min(variants.size(), kMaxVariants));
  std::vector<Trial> trials = map_in_parallel(variants, [&](const Algorithm& algorithm) {
    return Trial{algorithm, candidates.build(algorithm)};
  });
  std::erase_if(trials, [](const Trial& trial) { return !trial.executable; });

  const Workload& workload = candidates.workload();
  if (workload.input().packed && workload.output().packed && candidates.includes_cufft()) {
    try {
      trials.push_back({Algorithm{}, candidates.build(Algorithm{})});
    } catch (const Error&) {
      // cuFFT has limits of its own, and is never a requirement.
    }
  }
  return trials;
}

std::vector<std::byte> random_input(const Workload& workload) {
  if (workload.primes.empty()) return cuda::random_pattern(0, workload.input().type->bytes);
  // A wide element is a residue if all its limbs are below the prime's highest.
  const Natural least = std::ranges::min(workload.primes);
  return cuda::random_pattern(least.limb(least.limb_count() - 1),
                              workload.alignment_of(*workload.input().type));
}

cuda::DeviceMemory trial_memory(uint64_t bytes) {
  return {bytes, "trial data for MEASURE", CUBUTTERFLY_STATUS_ALLOC_FAILED};
}

}  // namespace

std::vector<Trial> measure(const Candidates& candidates, CUstream stream) {
  std::vector<Trial> trials = build_trials(candidates);
  if (trials.empty()) return trials;
  const Workload& workload = candidates.workload();
  uint64_t workspace_bytes = 0;
  for (const Trial& trial : trials) {
    workspace_bytes = std::max(workspace_bytes, trial.executable->workspace_bytes());
  }
  const auto input = trial_memory(workload.input().bytes);
  const auto output = trial_memory(workload.in_place ? 0 : workload.output().bytes);
  const auto spectra =
      trial_memory(workload.spectra * workload.points() * workload.spectra_type().bytes);
  const auto workspace = trial_memory(workspace_bytes);
  const Job job{
      .input = input.address() + workload.input().bytes_before,
      .output = (workload.in_place ? input : output).address() + workload.output().bytes_before,
      .workspace = workspace.address(),
      .spectra = spectra.address(),
      .batch = workload.batch().count / std::max<uint64_t>(workload.batch_factor, 1)};
  const std::vector<std::byte> pattern = random_input(workload);
  input.fill(pattern);
  spectra.fill(pattern);

  const cuda::Stopwatch stopwatch(stream);
  const auto sample = [&](const Trial& trial, int repeats) {
    if (workload.in_place) input.fill(pattern);
    stopwatch.start();
    for (int i = 0; i < repeats; ++i) trial.executable->enqueue(job, stream);
    return stopwatch.stop() / repeats;
  };
  for (Trial& trial : trials) trial.milliseconds = sample(trial, 1);
  // Candidates take turns, so that a drifting clock favours none of them.
  for (int round = 0; round < kRounds; ++round) {
    for (Trial& trial : trials) {
      const double repeats =
          std::clamp<double>(kSampleMilliseconds / trial.milliseconds, 1, kMaxRepeats);
      trial.milliseconds = std::min(trial.milliseconds, sample(trial, static_cast<int>(repeats)));
    }
  }
  std::ranges::stable_sort(trials, {}, &Trial::milliseconds);
  return trials;
}

}  // namespace cubutterfly
