#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

namespace gpusim {
namespace {

constexpr size_t kBandBytes = 1 << 20;
constexpr size_t kWatchedBytesBefore = 256;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

FaultTrap* active_trap;

}  // namespace

GuardedPages::GuardedPages(size_t bytes) {
  bytes = round_up(round_up(bytes, kWatchedBytesBefore) + kWatchedBytesBefore, getpagesize());
  void* base = mmap(nullptr, bytes + 2 * kBandBytes, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  pages_ = {static_cast<std::byte*>(base) + kBandBytes, bytes};
#ifdef MADV_NOHUGEPAGE
  madvise(pages_.data(), bytes, MADV_NOHUGEPAGE);  // most of a fiber's stack is never touched
#endif
  set_accessible(true);
}

GuardedPages::~GuardedPages() {
  munmap(pages_.data() - kBandBytes, pages_.size() + 2 * kBandBytes);
}

std::span<std::byte> GuardedPages::surroundings(std::span<std::byte> tail) const {
  return {tail.data() - kWatchedBytesBefore, pages_.data() + pages_.size()};
}

std::span<std::byte> GuardedPages::poisoned_tail(size_t count, size_t alignment) const {
  const auto tail = pages_.last(round_up(count, alignment)).first(count);
  const auto all = surroundings(tail);
  std::fill(all.begin(), all.end(), kPoison);
  return tail;
}

bool GuardedPages::intact_around(std::span<std::byte> tail) const {
  const auto poisoned = [](std::span<std::byte> part) {
    return std::all_of(part.begin(), part.end(), [](std::byte b) { return b == kPoison; });
  };
  const auto all = surroundings(tail);
  return poisoned(all.first(kWatchedBytesBefore)) &&
         poisoned(all.subspan(kWatchedBytesBefore + tail.size()));
}

bool GuardedPages::covers(const void* address) const {
  return address >= pages_.data() - kBandBytes &&
         address < pages_.data() + pages_.size() + kBandBytes;
}

void GuardedPages::set_accessible(bool accessible) {
  if (accessible == accessible_) return;
  mprotect(pages_.data(), pages_.size(), accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
  accessible_ = accessible;
}

FaultTrap::FaultTrap(void (*on_fault)(const void*)) : on_fault_(on_fault) {
  active_trap = this;
  struct sigaction action = {};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // the handler never returns to unblock the signal
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
}

FaultTrap::~FaultTrap() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

void FaultTrap::handle(int signal, siginfo_t* info, void*) {
  if (pthread_equal(pthread_self(), active_trap->thread_)) active_trap->on_fault_(info->si_addr);
  // The access is repeated when this returns.
  sigaction(signal, &active_trap->previous_[signal == kSignals[1]], nullptr);
}

}  // namespace gpusim
