#include "cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace ane::cpu {
namespace {

// Waking a thread takes longer than a small op, so workers stay up between the ops of a graph.
constexpr auto kStayAwake = std::chrono::microseconds(200);

size_t usable_cores() {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

std::atomic<size_t> chosen_count{0};

// The caller never waits for a worker to arrive, only for parts that one has begun. So a worker
// that is slow to wake, or that could not be started, costs only time.
class Pool {
 public:
  bool try_run(size_t parts, void (*task)(const void*, size_t), const void* argument) noexcept {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    hire(parts - 1);
    task_ = task;
    argument_ = argument;
    unfinished_ = int(parts - 1);
    unclaimed_ = int(parts - 1);
    unclaimed_.notify_all();
    task(argument, 0);
    while (claim_and_run()) continue;
    while (unfinished_ != 0) std::this_thread::yield();
    busy_.store(false, std::memory_order_release);
    return true;
  }

  // The child of a fork has none of the threads.
  void forget_workers() {
    workers_ = 0;
    unclaimed_ = 0;
    busy_ = false;
  }

 private:
  void hire(size_t wanted) noexcept {
    for (pthread_t thread; workers_ < wanted; ++workers_) {
      const auto serve = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
      if (pthread_create(&thread, nullptr, serve, this) != 0) return;
      pthread_detach(thread);
    }
  }

  [[noreturn]] void serve() {
    using Clock = std::chrono::steady_clock;
    for (;;) {
      unclaimed_.wait(0);
      for (auto bedtime = Clock::now() + kStayAwake; Clock::now() < bedtime;) {
        if (claim_and_run()) {
          bedtime = Clock::now() + kStayAwake;
        } else {
          std::this_thread::yield();
        }
      }
    }
  }

  bool claim_and_run() {
    int part = unclaimed_;
    while (part > 0 && !unclaimed_.compare_exchange_weak(part, part - 1)) continue;
    if (part == 0) return false;
    task_(argument_, size_t(part));
    --unfinished_;
    return true;
  }

  std::atomic<bool> busy_{false};
  std::atomic<int> unclaimed_{0}, unfinished_{0};
  void (*task_)(const void*, size_t) = nullptr;
  const void* argument_ = nullptr;
  size_t workers_ = 0;
};

// It has no destructor to run under its workers at exit.
constinit Pool pool;
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { pool.forget_workers(); });

}  // namespace

size_t thread_count() {
  static const size_t cores = usable_cores();
  const size_t chosen = chosen_count;
  return chosen ? chosen : cores;
}

void set_thread_count(size_t count) { chosen_count = count; }

void run_parts(size_t parts, void (*task)(const void*, size_t), const void* argument) noexcept {
  if (parts > 1 && pool.try_run(parts, task, argument)) return;
  for (size_t part = 0; part < parts; ++part) task(argument, part);
}

}  // namespace ane::cpu
