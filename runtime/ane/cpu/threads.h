// The threads of the CPU fallback.
#pragma once

#include <algorithm>
#include <cstddef>

namespace ane::cpu {

inline constexpr size_t kMaxThreads = 1024;

size_t thread_count();
// 0 restores one for each core that the process may use.
void set_thread_count(size_t count);

// Calls `task(argument, part)` for each part, and returns when all are done. The calling thread
// takes part, and does everything itself while another caller has the pool. Tasks do not throw.
void run_parts(size_t parts, void (*task)(const void*, size_t), const void* argument) noexcept;

// One thread's share of a range.
struct Share {
  size_t thread, begin, end;
  size_t size() const { return end - begin; }
};

// Splits [0, count) at multiples of `step`, among as many threads as `work` is worth. The unit of
// work is what the cheapest op does to one element.
template <class Body>
void in_parallel(size_t threads, size_t count, size_t step, double work, const Body& body) {
  constexpr double kWorkWorthAThread = 32768;
  const size_t steps = (count + step - 1) / step;
  const size_t parts =
      size_t(std::clamp(work / kWorkWorthAThread, 1.0, double(std::min(threads, steps))));
  const auto run_part = [&](size_t part) {
    body(Share{part, steps * part / parts * step,
               std::min(count, steps * (part + 1) / parts * step)});
  };
  using RunPart = decltype(run_part);
  run_parts(
      parts, [](const void* run, size_t part) { (*static_cast<RunPart*>(run))(part); }, &run_part);
}

}  // namespace ane::cpu
