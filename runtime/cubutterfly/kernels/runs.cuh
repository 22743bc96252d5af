// The end of a phase that is in bit-reversed order, where each butterfly is one run of memory.
//
// A thread that moved its own run would touch a line of its own with every access. So a warp moves
// its 32 runs together, through the shared memory that its round reads or writes anyway. No other
// warp touches that part, and so this needs no barrier of the block.
#pragma once

#include "moves.cuh"

template <class P, u32 Index, Round R = P::kPhase.rounds[Index]>
class Runs {
  using M = Moves<P, Index>;
  using Value = typename M::Value;
  using End = Walk<P, M::kLast, 1>;
  using Word = typename End::Word;  // as wide as a residue, but it may have a sign

  static constexpr u32 kWidth = kVectorBytes / sizeof(Value);
  static constexpr u32 kVectors = R.radix / kWidth, kLength = R.radix * R.butterflies;
  static constexpr Layout kLayout = M::kLast ? M::kRead : R.written;
  // The simulator would not notice a misaligned vector in shared memory.
  static_assert((kLayout.pitch | kLayout.period | kLayout.pad) % kWidth == 0);
  using Words = Vector<Word, kWidth>;

 public:
  // From global memory to shared memory.
  static DEVICE void fetch(const Tile& tile) {
    Words vectors[M::kSteps * kVectors];
    by_alignment(tile.arguments.phases[P::kIndex].input, [&]<bool Wide>() {
      each_vector(tile, [&](u32 number, Words&, const Word* global, bool) {
        vectors[number] = load_value<Word, kWidth, End::kCache, Wide>(global);
      });
    });
    each_vector(tile,
                [&](u32 number, Words& shared, const Word*, bool) { shared = vectors[number]; });
    sync_warp();
  }

  // And back.
  static DEVICE void store(const Tile& tile) {
    sync_warp();
    by_alignment(tile.arguments.phases[P::kIndex].output, [&]<bool Wide>() {
      each_vector(tile, [](u32, Words& shared, Word* global, bool active) {
        const Words vector = shared;
        if (active) store_value<Word, kWidth, End::kCache, Wide>(global, vector);
      });
    });
  }

  // Each thread's own runs, from shared memory to its registers.
  static DEVICE void read(typename M::Registers& values) {
    M::each_butterfly(values, [](typename M::Butterfly& x, Place place) {
#pragma unroll
      for (u32 first = 0; first < R.radix; first += kWidth) {
        const Words vector = vector_at(place.lane, place.butterfly * R.radix, first);
#pragma unroll
        for (u32 i = 0; i < kWidth; ++i) x[first + i] = bit_cast<Value>(vector.part[i]);
      }
    });
  }

  // And back.
  static DEVICE void write(typename M::Registers& values) {
    M::each_butterfly(values, [](typename M::Butterfly& x, Place place) {
#pragma unroll
      for (u32 first = 0; first < R.radix; first += kWidth) {
        Words vector;
#pragma unroll
        for (u32 i = 0; i < kWidth; ++i) vector.part[i] = bit_cast<Word>(x[first + i]);
        vector_at(place.lane, place.butterfly * R.radix, first) = vector;
      }
    });
  }

 private:
  // `offset` is a constant.
  static DEVICE Words& vector_at(u32 lane, u32 element, u32 offset) {
    Value* start =
        reinterpret_cast<Value*>(shared_memory()) + lane * kLayout.pitch + padded(kLayout, element);
    return *reinterpret_cast<Words*>(start + padded(kLayout, offset));
  }

  // The planner has seen to the strides.
  template <class Body>
  static DEVICE void by_alignment(const Endpoint& end, Body body) {
    if (reinterpret_cast<u64>(end.data) % kVectorBytes != 0)
      return body.template operator()<false>();
    body.template operator()<true>();
  }

  // Calls `body(number, shared, global, active)` for this thread's share of its warp's runs.
  template <class Body>
  static DEVICE void each_vector(const Tile& tile, Body body) {
    constexpr u32 kSweep = kWarp * kWidth;  // what one access of the warp covers
    constexpr u32 kLaneSweeps = kLength < kSweep ? 1 : kLength / kSweep;
    constexpr u32 kTogether = kLaneSweeps < kVectors ? kLaneSweeps : kVectors;
    const u32 thread = thread_index();
    assume(thread < M::kThreads);
#pragma unroll
    for (u32 step = 0; step < M::kSteps; ++step) {
      const u32 item = thread / kWarp * kWarp + step * M::kThreads;
      if ((step + 1) * M::kThreads > M::kItems && item >= M::kItems) continue;
#pragma unroll
      for (u32 first = 0; first < kVectors; first += kTogether) {
        const u32 start = item * R.radix + first * kSweep + thread % kWarp * kWidth;
        const Lane lane = locate<P>(tile, start / kLength);
        Word* global = End(tile, lane, start % kLength).settled().start;
#pragma unroll
        for (u32 i = 0; i < kTogether; ++i) {
          body(step * kVectors + first + i, vector_at(start / kLength, start % kLength, i * kSweep),
               global + i * kSweep, lane.active);
        }
      }
    }
  }
};
