// One launch does every pass. Each phase trails the one before by `lag` tiles, so it finds its
// input in L2. Blocks draw their work from a counter, in an order that puts every tile after those
// that it needs: a block only ever waits for blocks that are already running.
//
// Phases that hand over within a block count as one here, and go by the first one's name.
//
// counters[0] is the ticket, and then each group has a count of finished tiles for each phase.
#pragma once

#include "rounds.cuh"

// The tile that a ticket stands for. Some stand for none.
template <u32 Tiles, class... Phases>
class Ticket {
  static constexpr u32 kPhases = sizeof...(Phases);
  static constexpr bool kHasSlots =
      ((Phases::kPhase.input.in_slots || Phases::kPhase.output.in_slots) || ...);

 public:
  DEVICE Ticket(const Arguments& arguments, u32 number) : arguments_(arguments), number_(number) {}

  DEVICE bool is_past_the_end() const {
    return number_ / kPhases >= arguments_.groups * Tiles + (kPhases - 1) * arguments_.lag;
  }

  // The counter that must first reach `Tiles`, if any.
  DEVICE const u32* needs() const {
    if (group() >= arguments_.groups) return nullptr;
    if (phase() > 0) return finished(group(), phase() - 1);
    if (!kHasSlots || group() < arguments_.slots) return nullptr;
    return finished(group() - arguments_.slots, kPhases - 1);
  }

  // Runs the tile, and says whether there was one.
  template <class Hook>
  DEVICE bool run(Hook nearly_done) const {
    u32 index = 0;
    const auto attempt = [&]<class P>() {
      constexpr u32 kLanes = P::kPhase.lanes, kGroupLanes = P::kPhase.group_lanes;
      if (phase() != index++ || tile() % Tiles * kLanes >= kGroupLanes) return false;
      run_phases<P>(arguments_, in_memory<P>(), tile() % Tiles,
                    kHasSlots ? group() % arguments_.slots : 0, nearly_done);
      return true;
    };
    return group() < arguments_.groups && (attempt.template operator()<Phases>() || ...);
  }

  DEVICE bool is_awaited() const {
    return group() < arguments_.groups && (kHasSlots || phase() + 1 < kPhases);
  }

  DEVICE u32* counter() const { return finished(group(), phase()); }

 private:
  DEVICE u32 phase() const { return number_ % kPhases; }
  // Before a phase has started this wraps round, past every tile.
  DEVICE u32 tile() const { return number_ / kPhases - phase() * arguments_.lag; }
  DEVICE u32 group() const { return tile() / Tiles; }

  // Where primes take turns in memory, L2 could not keep all their tables.
  template <class P>
  DEVICE u32 in_memory() const {
    if constexpr (requires { requires P::Algebra::kSeveralPrimes; }) {
      const u32 run = arguments_.prime_run, primes = arguments_.primes.count;
      if (group() < run * primes) return group() % run * primes + group() / run;
    }
    return group();
  }

  DEVICE u32* finished(u32 group, u32 phase) const {
    return arguments_.counters + 1 + group * kPhases + phase;
  }

  const Arguments& arguments_;
  u32 number_;
};

// A block for each ticket.
template <u32 Tiles, u32 TicketOffset, class... Phases>
DEVICE void run_trail(const Arguments& arguments) {
  using Work = Ticket<Tiles, Phases...>;
  constexpr u32 kPhases = sizeof...(Phases);
  u32* const drawn = reinterpret_cast<u32*>(shared_memory() + TicketOffset);
  follow_earlier_kernels(arguments.fills_card);
  if (thread_index() == 0) {
    if (block_index() % kPhases == 0) prefetch_input(arguments, block_index() / kPhases);
    const u32 number = draw_ticket(arguments.counters);
    if (const u32* needed = Work(arguments, number).needs()) await(needed, Tiles);
    *drawn = number;
  }
  sync_block();

  const Work work(arguments, *drawn);
  work.run([] {});
  if (work.is_awaited()) {
    sync_block();
    if (thread_index() == 0) signal(work.counter());
  }
}

// A block that stays, and makes sure of its next tile during this one. It waits only while it has
// no tile unfinished.
template <u32 Tiles, u32 TicketOffset, class... Phases>
DEVICE void run_persistent(const Arguments& arguments) {
  using Work = Ticket<Tiles, Phases...>;
  constexpr u32 kPhases = sizeof...(Phases), kUnready = 1u << 31;
  constexpr u32 kThreads = (Phases::kPhase.threads | ...);
  // Two words take turns, so that one barrier both ends a tile and publishes the next.
  u32* const drawn = reinterpret_cast<u32*>(shared_memory() + TicketOffset);
  follow_earlier_kernels(arguments.fills_card);
  if (thread_index() == 0) drawn[0] = draw_ticket(arguments.counters) | kUnready;
  sync_block();
  for (u32 word = 0;; word ^= 1) {
    const u32 number = drawn[word] & ~kUnready;
    const Work work(arguments, number);
    if (work.is_past_the_end()) return;
    if ((drawn[word] & kUnready) != 0) {
      if (thread_index() == 0 && work.needs() != nullptr) await(work.needs(), Tiles);
      sync_block();
    }
    u32 next = 0, finished = Tiles;
    if (thread_index() == 0) {
      next = draw_ticket(arguments.counters);
      if (number % kPhases == 0) prefetch_input(arguments, number / kPhases);
    }
    const auto look_ahead = [&] {
      if (thread_index() != 0) return;
      if (const u32* needed = Work(arguments, next).needs()) finished = peek(needed);
    };
    if (!work.run(look_ahead)) look_ahead();
    if (thread_index() == 0) {
      drawn[word ^ 1] = finished < Tiles ? next | kUnready : next;
      acquire();
    }
    sync_block();
    // The fence holds up a warp, so it falls to another than the one that draws.
    if (thread_index() + 1 == kThreads && work.is_awaited()) signal(work.counter());
  }
}
