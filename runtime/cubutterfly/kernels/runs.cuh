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

  static constexpr u32 kWarp = 32, kWidth = kPieceBytes / sizeof(Value);
  static constexpr u32 kPieces = R.radix / kWidth, kLength = R.radix * R.butterflies;
  static constexpr Layout kLayout = M::kLast ? M::kRead : R.written;
  using Piece = Vector<Word, kWidth>;

 public:
  // From global memory to shared memory.
  static DEVICE void fetch(const Tile& tile) {
    Piece pieces[M::kSteps * kPieces];
    by_alignment(tile.arguments.phases[P::kIndex].input, [&]<bool Wide>() {
      each_piece(tile, [&](u32 number, Piece&, const Word* global, bool) {
        pieces[number] = load_value<Word, kWidth, End::kCache, Wide>(global);
      });
    });
    each_piece(tile,
               [&](u32 number, Piece& shared, const Word*, bool) { shared = pieces[number]; });
    sync_warp();
  }

  // And back.
  static DEVICE void store(const Tile& tile) {
    sync_warp();
    by_alignment(tile.arguments.phases[P::kIndex].output, [&]<bool Wide>() {
      each_piece(tile, [](u32, Piece& shared, Word* global, bool active) {
        const Piece piece = shared;
        if (active) store_value<Word, kWidth, End::kCache, Wide>(global, piece);
      });
    });
  }

  // Each thread's own runs, from shared memory to its registers.
  static DEVICE void read(typename M::Registers& values) {
    M::each_butterfly(values, [](typename M::Butterfly& x, Place place) {
#pragma unroll
      for (u32 first = 0; first < R.radix; first += kWidth) {
        const Piece piece = piece_at(place.lane, place.butterfly * R.radix, first);
#pragma unroll
        for (u32 i = 0; i < kWidth; ++i) x[first + i] = bit_cast<Value>(piece.part[i]);
      }
    });
  }

  // And back.
  static DEVICE void write(typename M::Registers& values) {
    M::each_butterfly(values, [](typename M::Butterfly& x, Place place) {
#pragma unroll
      for (u32 first = 0; first < R.radix; first += kWidth) {
        Piece piece;
#pragma unroll
        for (u32 i = 0; i < kWidth; ++i) piece.part[i] = bit_cast<Word>(x[first + i]);
        piece_at(place.lane, place.butterfly * R.radix, first) = piece;
      }
    });
  }

 private:
  // `offset` is a constant.
  static DEVICE Piece& piece_at(u32 lane, u32 element, u32 offset) {
    Value* start =
        reinterpret_cast<Value*>(shared_memory()) + lane * kLayout.pitch + padded(kLayout, element);
    return *reinterpret_cast<Piece*>(start + padded(kLayout, offset));
  }

  // The planner has seen to the strides.
  template <class Body>
  static DEVICE void by_alignment(const Endpoint& end, Body body) {
    if (reinterpret_cast<u64>(end.data) % kPieceBytes != 0)
      return body.template operator()<false>();
    body.template operator()<true>();
  }

  // Calls `body(number, shared, global, active)` for this thread's share of its warp's runs.
  template <class Body>
  static DEVICE void each_piece(const Tile& tile, Body body) {
    constexpr u32 kSweep = kWarp * kWidth;  // what one access of the warp covers
    constexpr u32 kLaneSweeps = kLength < kSweep ? 1 : kLength / kSweep;
    constexpr u32 kTogether = kLaneSweeps < kPieces ? kLaneSweeps : kPieces;
    const u32 thread = thread_index();
    assume(thread < M::kThreads);
#pragma unroll
    for (u32 step = 0; step < M::kSteps; ++step) {
      const u32 item = thread / kWarp * kWarp + step * M::kThreads;
      if ((step + 1) * M::kThreads > M::kItems && item >= M::kItems) continue;
#pragma unroll
      for (u32 first = 0; first < kPieces; first += kTogether) {
        const u32 start = item * R.radix + first * kSweep + thread % kWarp * kWidth;
        const Lane lane = locate<P>(tile, start / kLength);
        Word* global = End(tile, lane, start % kLength).settled().start;
#pragma unroll
        for (u32 i = 0; i < kTogether; ++i) {
          body(step * kPieces + first + i, piece_at(start / kLength, start % kLength, i * kSweep),
               global + i * kSweep, lane.active);
        }
      }
    }
  }
};
