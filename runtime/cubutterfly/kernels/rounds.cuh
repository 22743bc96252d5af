// The rounds of a phase: read butterflies into registers, compute, write.
#pragma once

#include "factors.cuh"
#include "moves.cuh"
#include "prefetch.cuh"
#include "products.cuh"
#include "radix_two.cuh"
#include "runs.cuh"

// The inverse butterfly that follows a turn. It starts a transform, so it takes no twiddles.
PORTABLE constexpr Round after_turn(Round round) {
  round.done = 1;
  round.cosets = 0;
  round.inverse = true;
  round.table = round.turn_table;
  round.carried = {};
  return round;
}

template <class P, u32 Index, Round R = P::kPhase.rounds[Index]>
class RoundRunner {
  using M = Moves<P, Index>;
  using Algebra = typename P::Algebra;
  using Value = typename Algebra::Value;
  using Butterfly = typename M::Butterfly;
  using Registers = typename M::Registers;

  static constexpr u32 kRoundsLeft = P::kPhase.round_count - 1 - Index;
  static constexpr bool kReadsRuns = M::kFirst && P::kPhase.input.by_warp;
  static constexpr bool kWritesRuns = M::kLast && P::kPhase.output.by_warp;
  static constexpr bool kRader = P::kPhase.aside != 0;
  static constexpr bool kReadsPeers = M::kFirst && P::kPhase.handoff.blocks > 1;
  static constexpr bool kWritesWhereItRead =
      !M::kFirst && !M::kLast && !kRader && R.read_span == R.write_span &&
      M::kRead.pitch == R.written.pitch && M::kRead.period == R.written.period &&
      M::kRead.pad == R.written.pad;
  // A product with a chirp reduces any unsigned word. A staging round leaves the test to the next,
  // which has more values to share one branch.
  static constexpr bool kChirped = P::kPhase.input.chirp != kNoTable;
  static constexpr bool kStagesFirst = P::kPhase.round_count > 1 && P::kPhase.rounds[0].radix == 1;
  static constexpr bool kAdmits = [] {
    using Word = typename M::InputWord;
    if constexpr (P::kPhase.input.admits && sizeof(Word) == sizeof(Value)) {
      return Index == (kStagesFirst && !kChirped) &&
             (!kChirped || kSigned<Word> || !Algebra::kMultipliesAnyWord);
    }
    return false;
  }();
  // A branch after the loads holds up all the arithmetic. So a round that can read its input again
  // takes it for reduced, and a thread that finds otherwise repeats its share before the barrier.
  static constexpr bool kPresumes =
      kAdmits && M::kReadsGlobal && !M::kWritesGlobal && !kHasLimbs<typename Algebra::Word>;
  static constexpr bool kScalesInButterfly =
      M::kLast && P::kPhase.scaled && kScales && !R.turn && requires {
    requires Algebra::template kTakesScale<R>;
  };

 public:
  // Those of a thread's first butterfly. They are asked for ahead of the barrier before the round.
  static DEVICE auto first_twiddles(const Tile& tile) {
    return twiddles_at(tile, M::place_at(thread_index()));
  }

  // Calls `nearly_done` between the last round's reading and its computing.
  template <class Twiddles, class Hook>
  static DEVICE void run(const Tile& tile, const Twiddles& twiddles, Hook nearly_done) {
    Registers values;
    read(tile, values);
    if constexpr (M::kFirst && P::kPhase.bands.rows != 0) prefetch_bands<P>(tile);
    if constexpr (kReadsPeers) cluster_arrive_after(witness_of(values));
    if constexpr (M::kLast) nearly_done();
    const bool doubtful = is_doubtful(tile, values);
    compute<kAdmits && !kPresumes>(tile, values, twiddles);
    if constexpr (M::kWritesGlobal) write(tile, values);
    // A block may neither overwrite its shared memory nor exit while others still read it.
    if constexpr (kReadsPeers) {
      cluster_wait();
    } else if constexpr (!M::kReadsGlobal && !M::kWritesGlobal && !kWritesWhereItRead) {
      sync_block();
    }
    if constexpr (!M::kWritesGlobal) write(tile, values);
    if constexpr (kPresumes) {
      if (doubtful) [[unlikely]]
        repeat_admitting(tile);
    }
    if constexpr (!M::kLast) {
      using Next = RoundRunner<P, Index + 1>;
      const auto next_twiddles = Next::first_twiddles(tile);
      sync_block();
      if constexpr (M::kFirst && P::kPhase.input.discarded_lines != 0) discard_input<P>(tile);
      Next::run(tile, next_twiddles, nearly_done);
    }
  }

 private:
  static DEVICE void read(const Tile& tile, Registers& values) {
    if constexpr (kReadsRuns) Runs<P, Index>::fetch(tile);
    if constexpr (kReadsRuns || kWritesRuns) {
      Runs<P, Index>::read(values);
    } else {
      M::read(tile, values);
    }
  }

  static DEVICE void write(const Tile& tile, Registers& values) {
    if constexpr (kReadsRuns || kWritesRuns) {
      Runs<P, Index>::write(values);
    } else {
      M::write(tile, values);
    }
    if constexpr (kWritesRuns) Runs<P, Index>::store(tile);
  }

  static DEVICE auto twiddles_at(const Tile& tile, Place place) {
    const Lane lane = locate<P>(tile, place.lane);
    if constexpr (Algebra::kModular) {
      return twiddle_column<R>(place.butterfly, lane.filter);
    } else {
      const Algebra algebra(tile.arguments, lane.prime);
      return algebra.template load_twiddles<R>(place.butterfly, lane.prefix);
    }
  }

  // It needs a word of every load. Under exclusive or, a bin and its mirror image would cancel.
  static DEVICE u32 witness_of(Registers& values) {
    u32 witness = 0;
    M::each_butterfly(values, [&](Butterfly& x, Place) {
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
#pragma unroll
        for (u32 byte = 0; byte < sizeof(Value); byte += alignof(Bits<sizeof(Value)>)) {
          witness += bit_cast<Bits<sizeof(Value)>>(x[i]).word[byte / 4];
        }
      }
    });
    return witness;
  }

  // Out of line, so that it does not part the code that runs. The thread is without its warp here.
  static DEVICE_CALL void repeat_admitting(Tile tile) {
    Registers values;
    M::read(tile, values);
    compute<true>(tile, values, first_twiddles(tile));
    M::write(tile, values);
  }

  static DEVICE bool is_doubtful(const Tile& tile, Registers& values) {
    bool doubtful = false;
    if constexpr (kPresumes) {
      M::each_butterfly(values, [&](Butterfly& x, Place place) {
        doubtful |= Algebra(tile.arguments, locate<P>(tile, place.lane).prime).may_exceed(x);
      });
    }
    return doubtful;
  }

  template <bool Admits, class Twiddles>
  static DEVICE void compute(const Tile& tile, Registers& values, const Twiddles& first) {
    M::each_butterfly(values, [&](Butterfly& x, Place place) {
      const Lane lane = locate<P>(tile, place.lane);
      const Algebra algebra(tile.arguments, lane.prime);
      if constexpr (Admits) algebra.template admit<typename M::InputWord>(x);
      if constexpr (M::kFirst && (kChirped || P::kPhase.input.filtered)) {
        using End = Walk<P, false, R.read_span>;
        const End walk(tile, lane, M::template first_of<R.read_span>(place));
        // A pipeline's `between` need not be a product, so it must see the bins themselves.
        constexpr bool kChirpsLast = End::kAccess.filtered && P::kPhase.spectrum.programmed;
        if constexpr (kChirped && !kChirpsLast) walk.chirp(x);
        if constexpr (End::kAccess.filtered) {
          apply_filter<P, R.read_span * End::kStep, End::kLimit>(tile, algebra, lane, x,
                                                                 walk.first);
        }
        if constexpr (kChirped && kChirpsLast) walk.chirp(x);
      }
      if constexpr (R.order == Order::kFromReversed) reverse_order(x);
      if constexpr (R.before.table != kNoTable) {
        apply_factors<R.before, R>(algebra, x, place.butterfly, lane.prefix);
      }
      if constexpr (P::kPhase.folded) {
        if constexpr (M::kFirst) conjugate_images<R.read_span>(x, place.butterfly);
        if constexpr (M::kLast) untangle(x);
      }
      if constexpr (Algebra::kModular) {
        radix_two_butterfly<R>(algebra, x, &x == values ? first : twiddles_at(tile, place));
      } else if constexpr (kScalesInButterfly) {
        algebra.template butterfly<R>(x, &x == values ? first : twiddles_at(tile, place),
                                      scale_of<P>(tile));
      } else {
        algebra.template butterfly<R>(x, &x == values ? first : twiddles_at(tile, place));
      }
      if constexpr (R.turn) turn(tile, algebra, lane, x, place);
      if constexpr (R.after.table != kNoTable) {
        apply_factors<R.after, R>(algebra, x, place.butterfly, lane.prefix);
      }
      if constexpr (kRoundsLeft == M::kEndsMirrored && P::kPhase.output.chirp != kNoTable) {
        const u32 element = M::template first_of<R.write_span>(place);
        Walk<P, true, R.write_span>(tile, lane, element).chirp(x);
      }
      if constexpr (M::kLast && !kScalesInButterfly) {
#pragma unroll
        for (u32 i = 0; i < R.radix; ++i) x[i] = finish<P>(tile, algebra, x[i]);
      }
    });
  }

  static DEVICE void turn(const Tile& tile, const Algebra& algebra, const Lane& lane, Butterfly& x,
                          Place place) {
    const Value sum = x[0];
    apply_spectrum<P, R>(tile, algebra, lane, x, place.butterfly);
    if constexpr (kRader) {
      // Every result takes in element 0, and result 0 is the sum of all the elements.
      if (place.butterfly == 0) {
        Value& aside = M::aside(place);
        x[0] = x[0] + aside;
        aside = aside + sum;
      }
    }
    if constexpr (Algebra::kModular) {
      radix_two_butterfly<after_turn(R)>(algebra, x, 0);
    } else {
      algebra.template butterfly<after_turn(R)>(x, {});
    }
  }
};

template <class P, class Hook>
DEVICE void run_phase(const Tile& tile, Hook nearly_done) {
  using First = RoundRunner<P, 0>;
  First::run(tile, First::first_twiddles(tile), nearly_done);
}

template <class P>
constexpr bool kHandsOver = requires {
  typename P::Next;
};

// Runs tile `number` of a group, in a phase and in those that it hands over to.
template <class P, class Hook>
DEVICE void run_phases(const Arguments& arguments, u32 group, u32 number, u32 slot,
                       Hook nearly_done) {
  constexpr u32 kBlocks = P::kPhase.handoff.blocks, kStep = tile_step(P::kPhase);
  using First = RoundRunner<P, 0>;
  if constexpr (kBlocks > 1) cluster_arrive();
  const Tile tile{arguments, group, number * kStep, slot};
  const auto twiddles = First::first_twiddles(tile);
  if constexpr (kBlocks > 1) {
    cluster_wait();
  } else if constexpr (P::kPhase.input.format == Format::kHandoff) {
    sync_block();
  }
  if constexpr (kHandsOver<P>) {
    First::run(tile, twiddles, [] {});
    run_phases<typename P::Next>(arguments, group, number, slot, nearly_done);
  } else {
    First::run(tile, twiddles, nearly_done);
  }
}
