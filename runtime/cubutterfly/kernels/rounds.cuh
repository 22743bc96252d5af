// The rounds of a phase: read butterflies into registers, compute, write.
#pragma once

#include "lanes.cuh"
#include "products.cuh"

// The inverse butterfly that follows a turn. It starts a transform, so it takes no twiddles.
PORTABLE constexpr Round after_turn(Round round) {
  round.done = 1;
  round.inverse = true;
  round.table = round.turn_table;
  return round;
}

template <class P, u32 Index, Round R = P::kPhase.rounds[Index]>
class RoundRunner {
  using Algebra = typename P::Algebra;
  using Value = typename Algebra::Value;

  static constexpr u32 kThreads = P::kPhase.threads, kLanes = P::kPhase.lanes;
  static constexpr u32 kItems = kLanes * R.butterflies;
  static constexpr u32 kSteps = (kItems + kThreads - 1) / kThreads;
  static constexpr u32 kAside = P::kPhase.aside;
  static constexpr bool kFirst = Index == 0, kLast = Index + 1 == P::kPhase.round_count;
  static constexpr Layout kRead = P::kPhase.rounds[kFirst ? 0 : Index - 1].written;
  static constexpr bool kReadsGlobal = kFirst && P::kPhase.input.format != Format::kHandoff;
  static constexpr bool kWritesGlobal = kLast && P::kPhase.output.format != Format::kHandoff;
  static constexpr bool kReadsPeers = kFirst && !kReadsGlobal && P::kPhase.handoff.blocks > 1;
  static constexpr bool kEndsMirrored =
      P::kPhase.mirror.pairs != 0 && P::kPhase.input.format != Format::kMirrored;
  static constexpr bool kMirrors = kLast && kEndsMirrored;
  static constexpr bool kEndsTransform = Index + 1 + kEndsMirrored == P::kPhase.round_count;
  static constexpr bool kWritesWhereItRead =
      !kFirst && !kMirrors && !kLast && kAside == 0 && R.read_span == R.write_span &&
      kRead.pitch == R.written.pitch && kRead.period == R.written.period &&
      kRead.pad == R.written.pad;

  // A handoff is in the stored type, which halves the traffic between blocks for 16-bit floats.
  using Word = typename Algebra::Word;
  using Handed = Bits<sizeof(Word) * Algebra::kParts>;

  using Butterfly = Value[R.radix];
  using Registers = Butterfly[kSteps];

 public:
  static DEVICE void run(const Tile& tile) {
    Registers values;
    if constexpr (kItems % kThreads != 0) {
#pragma unroll
      for (Value& value : values[kSteps - 1]) value = {};
    }
    if constexpr (kReadsGlobal) {
      read_global(tile, values);
    } else if constexpr (kFirst) {
      read_handoff(tile, values);
    } else {
      read_shared(tile, values);
    }
    if constexpr (kReadsPeers) cluster_arrive_after(witness_of(values));
    compute(tile, values);
    if constexpr (kWritesGlobal) write_global(tile, values);
    // A block may neither overwrite its shared memory nor exit while others still read it.
    if constexpr (kReadsPeers) {
      cluster_wait();
    } else if constexpr (!kReadsGlobal && !kWritesGlobal && !kWritesWhereItRead) {
      sync_block();
    }
    if constexpr (!kWritesGlobal) write_shared(tile, values);
    if constexpr (!kLast) {
      sync_block();
      RoundRunner<P, Index + 1>::run(tile);
    }
  }

 private:
  template <class Entry = Value>
  static DEVICE Entry* shared() {
    return reinterpret_cast<Entry*>(shared_memory());
  }

  template <u32 Span>
  static DEVICE u32 first_of(Place place) {
    return first_element(place.butterfly, R.butterflies, R.radix, Span);
  }

  template <class Body>
  static DEVICE void each_butterfly(Registers& values, Body body) {
    const u32 thread = thread_index();
    assume(thread < kThreads);
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
      const u32 item = thread + step * kThreads;
      if ((step + 1) * kThreads <= kItems || item < kItems) {
        body(values[step], place_of(item, kLanes, R.columns, R.butterflies));
      }
    }
  }

  // Calls `body(walk, x, present)` for each butterfly, with its place at one end in global memory.
  template <bool Output, class Body>
  static DEVICE void each_walk(const Tile& tile, Registers& values, Body body) {
    using End = Walk<P, Output, Output ? R.write_span : R.read_span>;
    if constexpr (End::kAccess.dense) {
      const u32 lanes_left = lanes_from<P>(tile);
      const u32 items = (lanes_left < kLanes ? lanes_left : kLanes) * R.butterflies;
      const End first = End(tile, locate<P>(tile, 0), 0).further(thread_index()).settled();
#pragma unroll
      for (u32 step = 0; step < kSteps; ++step) {
        body(first.further(step * kThreads), values[step],
             thread_index() + step * kThreads < items);
      }
    } else {
      each_butterfly(values, [&](Butterfly& x, Place place) {
        const Lane lane = locate<P>(tile, place.lane);
        const u32 element = first_of<Output ? R.write_span : R.read_span>(place);
        body(End(tile, lane, element).settled(), x, !Output || lane.active);
      });
    }
  }

  static DEVICE void read_global(const Tile& tile, Registers& values) {
    const void* data = tile.arguments.phases[P::kIndex].input.data;
    by_alignment<Algebra, P::kPhase.input.format>(data, [&]<bool Wide>() {
      each_walk<false>(tile, values, [](const auto& walk, Butterfly& x, bool present) {
#pragma unroll
        for (u32 i = 0; i < R.radix; ++i) x[i] = walk.template load<Wide>(i, present);
      });
    });
  }

  static DEVICE void write_global(const Tile& tile, Registers& values) {
    const void* data = tile.arguments.phases[P::kIndex].output.data;
    by_alignment<Algebra, P::kPhase.output.format>(data, [&]<bool Wide>() {
      each_walk<true>(tile, values, [](const auto& walk, Butterfly& x, bool present) {
        if (!present) return;
#pragma unroll
        for (u32 i = 0; i < R.radix; ++i) walk.template store<Wide>(i, x[i]);
      });
    });
  }

  // Element i of lane k here is element k of lane i in the phase before.
  static DEVICE void read_handoff(const Tile& tile, Registers& values) {
    constexpr Handoff kFrom = P::kPhase.handoff;
    constexpr Layout kLayout = kFrom.layout;
    constexpr u32 kLastLane = P::kPhase.group_lanes - 1, kLimit = P::kPhase.input.limit;
    each_butterfly(values, [&](Butterfly& x, Place place) {
      u32 lane = tile.first_lane + place.lane;
      if constexpr (P::kPhase.ragged) lane = lane < kLastLane ? lane : kLastLane;
      const Handed* column = shared<Handed>() + padded(kLayout, lane % kFrom.length);
      const u32 first = lane / kFrom.length * kFrom.partners + first_of<R.read_span>(place);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        const u32 source = first + i * R.read_span;
        if (kLimit != 0 && first_of<R.read_span>(place) + i * R.read_span >= kLimit) {
          x[i] = {};
        } else if constexpr (kReadsPeers) {
          x[i] = decode<Word, Algebra::kParts>(
              *peer_address(column + source % kFrom.lanes * kLayout.pitch, source / kFrom.lanes));
        } else {
          x[i] = decode<Word, Algebra::kParts>(column[source * kLayout.pitch]);
        }
      }
    });
  }

  static DEVICE u32 witness_of(Registers& values) {
    u32 witness = 0;
    each_butterfly(values, [&](Butterfly& x, Place) {
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) witness ^= bit_cast<Bits<sizeof(Value)>>(x[i]).word[0];
    });
    return witness;
  }

  // The planner pads only with periods that leave a butterfly's offsets the same for all threads.
  static DEVICE void read_shared(const Tile& tile, Registers& values) {
    constexpr Layout kLayout = kRead;
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const Value* lane = shared() + place.lane * kLayout.pitch;
      const u32 first = first_of<R.read_span>(place);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        if constexpr (kMirrors) {
          x[i] = mirrored_bin<P::kPhase.mirror, Value>(
              tile.arguments.tables, first, [&](u32 bin) { return lane[padded(kLayout, bin)]; });
        } else if constexpr (R.gather != kNoTable) {
          const u32* order = opaque(table_at<u32>(tile.arguments.tables, R.gather) + first);
          x[i] = lane[load_entry(order + i * R.read_span)];
        } else {
          x[i] = (lane + padded(kLayout, first))[padded(kLayout, i * R.read_span)];
        }
      }
      if (R.gather != kNoTable && place.butterfly == 0) shared()[kAside + place.lane] = lane[0];
    });
  }

  static DEVICE void write_shared(const Tile& tile, Registers& values) {
    constexpr Layout kLayout = R.written;
    each_butterfly(values, [&](Butterfly& x, Place place) {
      Value* lane = shared() + place.lane * kLayout.pitch;
      const u32 first = first_of<R.write_span>(place);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        if constexpr (R.scatter != kNoTable) {
          const u32* order = opaque(table_at<u32>(tile.arguments.tables, R.scatter) + first);
          lane[load_entry(order + i * R.write_span)] = x[i];
        } else if constexpr (kLast) {
          Handed* start = shared<Handed>() + place.lane * kLayout.pitch + padded(kLayout, first);
          start[padded(kLayout, i * R.write_span)] = encode<Word, Algebra::kParts>(x[i]);
        } else {
          (lane + padded(kLayout, first))[padded(kLayout, i * R.write_span)] = x[i];
        }
      }
      if (R.scatter != kNoTable && place.butterfly == 0) lane[0] = shared()[kAside + place.lane];
    });
  }

  static DEVICE void compute(const Tile& tile, Registers& values) {
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const Lane lane = locate<P>(tile, place.lane);
      const Algebra algebra(tile.arguments, lane.batch);
      if constexpr (kFirst && P::kPhase.input.chirp != kNoTable) {
        using End = Walk<P, false, R.read_span>;
        const End walk(tile, lane, first_of<R.read_span>(place));
        walk.chirp(algebra, x);
        if constexpr (End::kAccess.filtered) {
          apply_filter<P, R.read_span * End::kStep, End::kLimit>(tile, algebra, lane, x,
                                                                 walk.first);
        }
      }
      if constexpr (R.before.table != kNoTable) {
        apply_factors<R.before, R>(algebra, x, place.butterfly, lane.prefix);
      }
      algebra.template butterfly<R>(x, place.butterfly);
      if constexpr (R.turn) turn(tile, algebra, lane, x, place);
      if constexpr (R.after.table != kNoTable) {
        apply_factors<R.after, R>(algebra, x, place.butterfly, lane.prefix);
      }
      if constexpr (kEndsTransform && P::kPhase.output.chirp != kNoTable) {
        Walk<P, true, R.write_span>(tile, lane, first_of<R.write_span>(place)).chirp(algebra, x);
      }
      if constexpr (kLast) finish(tile, algebra, x);
    });
  }

  static DEVICE void turn(const Tile& tile, const Algebra& algebra, const Lane& lane, Butterfly& x,
                          Place place) {
    const Value sum = x[0];
    apply_spectrum<P, R>(tile, algebra, lane, x, place.butterfly);
    if constexpr (kAside != 0) {
      // Rader: every result takes in element 0, and result 0 is the sum of all the elements.
      if (place.butterfly == 0) {
        Value& aside = shared()[kAside + place.lane];
        x[0] = x[0] + aside;
        aside = aside + sum;
      }
    }
    algebra.template butterfly<after_turn(R)>(x, 0);
  }

  static DEVICE void finish(const Tile& tile, const Algebra& algebra, Butterfly& x) {
    const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      if constexpr (P::kPhase.reduces) x[i] = algebra.template reduce<P::kPhase.halvings>(x[i]);
      if constexpr (P::kPhase.scaled) {
#pragma unroll
        for (auto& part : x[i].part) {
          if constexpr (sizeof(part) == 8) {
            part *= arguments.scale;
          } else {
            part *= arguments.single_scale;
          }
        }
      }
    }
  }
};
