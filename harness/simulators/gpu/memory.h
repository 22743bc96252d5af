// Memory that shows misuse: it starts poisoned, and touching what lies past it traps.
#pragma once

#include <pthread.h>
#include <signal.h>

#include <array>
#include <cstddef>
#include <span>

namespace gpusim {

// Reads as a NaN in every floating-point type.
inline constexpr std::byte kPoison{0xff};

// Whole pages between two inaccessible bands. The constructor throws std::bad_alloc.
class GuardedPages {
 public:
  explicit GuardedPages(size_t bytes);
  ~GuardedPages();
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;

  std::span<std::byte> bytes() const { return pages_; }
  // Poisons and returns `count` bytes that end as near the upper band as `alignment` allows.
  std::span<std::byte> poisoned_tail(size_t count, size_t alignment) const;
  // Whether the bytes next to such a tail, which no band covers, still hold their poison.
  bool intact_around(std::span<std::byte> tail) const;
  // Whether the address is in the pages or their bands.
  bool covers(const void* address) const;
  void set_accessible(bool accessible);

 private:
  std::span<std::byte> surroundings(std::span<std::byte> tail) const;

  std::span<std::byte> pages_;
  bool accessible_ = false;
};

// While one lives, a bad access by its thread calls `on_fault`. If that returns, or another thread
// is at fault, the program's own handler takes over.
class FaultTrap {
 public:
  explicit FaultTrap(void (*on_fault)(const void* address));
  ~FaultTrap();

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS};
  static void handle(int signal, siginfo_t* info, void*);

  void (*on_fault_)(const void*);
  pthread_t thread_ = pthread_self();
  std::array<struct sigaction, kSignals.size()> previous_;
};

}  // namespace gpusim
