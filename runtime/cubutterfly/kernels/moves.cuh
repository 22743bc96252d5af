// How a round's butterflies get into registers and out again.
#pragma once

#include "handoffs.cuh"
#include "mirrors.cuh"
#include "pieces.cuh"
#include "walks.cuh"

// The products cost up to a twentieth of a kernel's time, and a branch round them nearly as much.
// So a launch that needs none takes a twin of the kernel, compiled with UNSCALED.
#ifdef UNSCALED
constexpr bool kScales = false;
#else
constexpr bool kScales = true;
#endif

template <class P>
DEVICE auto scale_of(const Tile& tile) {
  const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
  if constexpr (sizeof(typename Computed<typename P::Algebra::Word>::Number) == 8) {
    return arguments.scale;
  } else {
    return arguments.single_scale;
  }
}

// What a phase does to each of its results.
template <class P, class Algebra = typename P::Algebra>
DEVICE auto finish(const Tile& tile, const Algebra& algebra, typename Algebra::Value value) {
  if constexpr (P::kPhase.reduces) value = algebra.template reduce<P::kPhase.halvings>(value);
  if constexpr (P::kPhase.scaled && kScales) {
#pragma unroll
    for (u32 i = 0; i < Algebra::kParts; ++i) value.part[i] *= scale_of<P>(tile);
  }
  return value;
}

template <class P, u32 Index, Round R = P::kPhase.rounds[Index]>
class Moves {
 public:
  using Algebra = typename P::Algebra;
  using Value = typename Algebra::Value;
  using InputWord = typename StoredAt<P, false>::Word;
  using OutputWord = typename StoredAt<P, true>::Word;

  static constexpr u32 kThreads = P::kPhase.threads, kLanes = P::kPhase.lanes;
  static constexpr u32 kItems = kLanes * R.butterflies;
  static constexpr bool kFirst = Index == 0, kLast = Index + 1 == P::kPhase.round_count;
  // A programmed end works out much for each lane, so a staging thread keeps to one if it can.
  static constexpr u32 kLaneThreads = kThreads / kLanes;
  static constexpr bool kByLane =
      R.radix == 1 && R.columns == 1 && kThreads % kLanes == 0 && kLaneThreads >= 8 &&
      R.butterflies >= kLaneThreads &&
      (kFirst ? P::kPhase.input.programmed : kLast && P::kPhase.output.programmed);
  static constexpr bool kAcrossLanes =
      R.radix == 1 && R.columns >= kLanes && kThreads % kLanes == 0;
  static constexpr u32 kSteps = (kItems + kThreads - 1) / kThreads;
  static constexpr Layout kRead = P::kPhase.rounds[kFirst ? 0 : Index - 1].written;
  static constexpr bool kReadsGlobal = kFirst && P::kPhase.input.format != Format::kHandoff;
  static constexpr bool kWritesGlobal = kLast && P::kPhase.output.format != Format::kHandoff;
  static constexpr Format kInputFormat = P::kPhase.input.format == Format::kHandoff
                                             ? P::kPhase.handoff.format
                                             : P::kPhase.input.format;
  static constexpr bool kEndsMirrored =
      P::kPhase.mirror.pairs != 0 && kInputFormat != Format::kMirrored;

  using Butterfly = Value[R.radix];
  using Registers = Butterfly[kSteps];

  static DEVICE Place place_at(u32 item) {
    return place_of(item, kLanes, R.columns, R.butterflies);
  }

  template <u32 Span>
  static DEVICE u32 first_of(Place place) {
    return first_element(place.butterfly, R.butterflies, R.radix, Span);
  }

  // Where Rader's element 0 waits.
  static DEVICE Value& aside(Place place) { return shared()[P::kPhase.aside + place.lane]; }

  template <class Body>
  static DEVICE void each_butterfly(Registers& values, Body body) {
    const u32 thread = kLast && kStagesByDivision ? thread_index_again() : thread_index();
    assume(thread < kThreads);
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
      const u32 item = thread + step * kThreads;
      if constexpr (kByLane) {
        const u32 element = thread % kLaneThreads + step * kLaneThreads;
        if ((step + 1) * kLaneThreads <= R.butterflies || element < R.butterflies) {
          body(values[step], Place{thread / kLaneThreads, element});
        }
      } else if ((step + 1) * kThreads <= kItems || item < kItems) {
        body(values[step], kStagesByDivision ? periodic_place(thread, step) : place_at(item));
      }
    }
  }

  static DEVICE void read(const Tile& tile, Registers& values) {
    // The compiler would keep values that only some threads write alive from the kernel's start.
    if constexpr (kItems % kThreads != 0) {
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) values[kSteps - 1][i] = {};
    }
    if constexpr (R.gather != kNoTable) {
      gather(tile, values);
    } else if constexpr (kFirst && rebuilds_bins(kInputFormat)) {
      read_bins(tile, values);
    } else if constexpr (kReadsGlobal) {
      read_global(tile, values);
    } else if constexpr (kFirst) {
      read_handoff(tile, values);
    } else {
      read_shared(tile, values);
    }
  }

  static DEVICE void write(const Tile& tile, Registers& values) {
    if constexpr (R.scatter != kNoTable) {
      scatter(tile, values);
    } else if constexpr (kLast && P::kPhase.output.in_pieces) {
      reduce_in_registers<P, R>(tile, values);
    } else if constexpr (kWritesGlobal) {
      write_global(tile, values);
    } else {
      write_shared(values);
    }
  }

 private:
  // Every `kPeriod` steps, a staging thread comes to the same element again, `kLeap` lanes on.
  static constexpr u32 kCommon = common_divisor(R.butterflies, kThreads);
  static constexpr u32 kPeriod = R.butterflies / kCommon, kLeap = kThreads / kCommon;
  // Short, padded rows take a division for each address. The compiler would do one for every step,
  // and keep them all from the first round to the last, which spills if the steps are many.
  static constexpr bool kStagesByDivision = R.radix == 1 && R.columns == 1 && kSteps > 8 &&
                                            kPeriod < kSteps && !is_binary(R.butterflies) &&
                                            (kFirst ? R.written : kRead).pitch != R.butterflies;

  static DEVICE Place periodic_place(u32 thread, u32 step) {
    const Place first = place_at(thread + step % kPeriod * kThreads);
    return {first.lane + step / kPeriod * kLeap, first.butterfly};
  }

  template <class Entry = Value>
  static DEVICE Entry* shared() {
    return reinterpret_cast<Entry*>(shared_memory());
  }

  // Calls `body(walk, x, present)` for each butterfly, with its place at one end in global memory.
  template <bool Output, class Body>
  static DEVICE void each_walk(const Tile& tile, Registers& values, Body body) {
    using End = Walk<P, Output, Output ? R.write_span : R.read_span>;
    if constexpr (P::kPhase.folded) {
      each_butterfly(values, [&](Butterfly& x, Place place) {
        const Lane lane = locate<P>(tile, place.lane);
        body(FoldedWalk<P, Output, R>(tile, lane, place.butterfly), x, !Output || lane.active);
      });
    } else if constexpr (End::kAccess.dense) {
      const u32 lanes_left = lanes_from<P>(tile);
      const u32 items = (lanes_left < kLanes ? lanes_left : kLanes) * R.butterflies;
      const End first = End(tile, locate<P>(tile, 0), 0).further(thread_index()).settled();
#pragma unroll
      for (u32 step = 0; step < kSteps; ++step) {
        body(first.further(step * kThreads), values[step],
             thread_index() + step * kThreads < items);
      }
    } else if constexpr (End::kProgrammed && (kByLane || kAcrossLanes)) {
      const u32 thread = thread_index();
      const Lane lane = locate<P>(tile, kByLane ? thread / kLaneThreads : thread % kLanes);
      if (Output && !lane.active) return;
      each_butterfly(values, [&](Butterfly& x, Place) {
        const u32 further = (&x - values) * kLaneThreads;
        End walk(tile, lane, (kByLane ? thread % kLaneThreads : thread / kLanes) + further);
        walk.known = further * End::kStep;
        body(walk, x, true);
      });
    } else {
      each_butterfly(values, [&](Butterfly& x, Place place) {
        const Lane lane = locate<P>(tile, place.lane);
        const u32 element = first_of < Output ? R.write_span : R.read_span > (place);
        body(End(tile, lane, element).settled(), x, !Output || lane.active);
      });
    }
  }

  static DEVICE void read_global(const Tile& tile, Registers& values) {
    const auto read = [&]<bool Wide>() {
      each_walk<false>(tile, values, [](const auto& walk, Butterfly& x, bool present) {
#pragma unroll
        for (u32 i = 0; i < R.radix; ++i) x[i] = walk.template load<Wide>(i, present);
      });
    };
    if constexpr (!P::kPhase.input.programmed) {
      const void* data = tile.arguments.phases[P::kIndex].input.data;
      by_alignment<Algebra, InputWord, P::kPhase.input.format>(data, read);
    } else if constexpr (!Formulas<P, false>::kHasWideLoads) {
      read.template operator()<false>();
    } else {
      bool is_wide = true;
      each_walk<false>(tile, values, [&](const auto& walk, Butterfly&, bool) {
        is_wide &= walk.formulas.takes_wide_loads();
      });
      is_wide ? read.template operator()<true>() : read.template operator()<false>();
    }
  }

  static DEVICE void write_global(const Tile& tile, Registers& values) {
    const void* data = output_of<P>(tile.arguments);
    by_alignment<Algebra, OutputWord, P::kPhase.output.format>(data, [&]<bool Wide>() {
      each_walk<true>(tile, values, [](const auto& walk, Butterfly& x, bool present) {
        if (!present) return;
        if constexpr (P::kPhase.output.programmed && !P::kPhase.folded) {
          walk.template store_formulas<Wide>(x);
        } else {
#pragma unroll
          for (u32 i = 0; i < R.radix; ++i) walk.template store<Wide>(i, x[i]);
        }
      });
    });
  }

  static DEVICE void read_handoff(const Tile& tile, Registers& values) {
    constexpr u32 kLimit = P::kPhase.input.limit;
    each_butterfly(values, [&](Butterfly& x, Place place) {
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        const u32 element = first_of<R.read_span>(place) + i * R.read_span;
        x[i] =
            kLimit != 0 && element >= kLimit ? Value{} : read_handed<P>(tile, place.lane, element);
      }
    });
  }

  static DEVICE void read_bins(const Tile& tile, Registers& values) {
    constexpr u32 kBins = P::kPhase.input.bins;
    const auto rebuild = [&](Butterfly& x, u32 first, auto read_stored) {
      const auto read = [&](u32 bin, i32 known, bool wanted) {
        return read_stored(bin, known, wanted && (kBins == 0 || bin < kBins));
      };
      rebuild_bins<kInputFormat, P::kPhase.mirror, P::kPhase.input.limit,
                   R.read_span * P::kPhase.input.step>(tile.arguments.tables, x, first, read);
    };
    if constexpr (kReadsGlobal) {
      each_walk<false>(tile, values, [&](const auto& walk, Butterfly& x, bool) {
        rebuild(x, walk.first,
                [&](u32 bin, i32 known, bool wanted) { return walk.load_bin(bin, known, wanted); });
      });
    } else {
      each_butterfly(values, [&](Butterfly& x, Place place) {
        rebuild(x, first_of<R.read_span>(place), [&](u32 bin, i32, bool wanted) {
          return wanted ? read_handed<P>(tile, place.lane, bin) : Value{};
        });
      });
    }
  }

  // The planner pads only with periods that leave a butterfly's offsets the same for all threads.
  static DEVICE void read_shared(const Tile& tile, Registers& values) {
    constexpr Layout kLayout = kRead;
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const Value* lane = shared() + place.lane * kLayout.pitch;
      const u32 first = reversed(first_of<R.read_span>(place), R.reversed_bits);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        if constexpr (kLast && kEndsMirrored) {
          const Value factor = mirror_factor<P::kPhase.mirror, Value>(tile.arguments.tables, first);
          x[i] = mirrored_bin<P::kPhase.mirror>(
              first, factor, [&](u32 bin, bool) { return lane[padded(kLayout, bin)]; });
        } else {
          x[i] = (lane + padded(kLayout, first))[padded(kLayout, i * R.read_span)];
        }
      }
    });
  }

  static DEVICE void write_shared(Registers& values) {
    constexpr Layout kLayout = R.written;
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const u32 element = reversed(first_of<R.write_span>(place), R.reversed_bits);
      const u32 first = place.lane * kLayout.pitch + padded(kLayout, element);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) put_shared(first, padded(kLayout, i * R.write_span), x[i]);
    });
  }

  static DEVICE void put_shared(u32 first, u32 offset, Value value) {
    if constexpr (kLast) {
      const auto stored = convert<typename Computed<OutputWord>::Number>(value);
      (shared<Bits<sizeof(OutputWord) * Algebra::kParts>>() + first)[offset] =
          encode<OutputWord, Algebra::kParts>(stored);
    } else {
      (shared() + first)[offset] = value;
    }
  }

  // Rader's permutations, which leave element 0 out. Shared memory has no padding around them.
  static DEVICE void gather(const Tile& tile, Registers& values) {
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const auto get = [&](u32 element) {
        if constexpr (kReadsGlobal) {
          const Walk<P, false, 1> walk(tile, locate<P>(tile, place.lane), element);
          return walk.template load<!P::kPhase.input.programmed>(0, true);
        } else if constexpr (kFirst) {
          return read_handed<P>(tile, place.lane, element);
        } else {
          return shared()[place.lane * kRead.pitch + element];
        }
      };
      const u32* order =
          opaque(table_at<u32>(tile.arguments.tables, R.gather) + first_of<R.read_span>(place));
      if (place.butterfly == 0) aside(place) = get(0);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) x[i] = get(load_entry(order + i * R.read_span));
    });
  }

  static DEVICE void scatter(const Tile& tile, Registers& values) {
    each_butterfly(values, [&](Butterfly& x, Place place) {
      const Lane lane = locate<P>(tile, place.lane);
      const auto put = [&](u32 element, Value value) {
        if constexpr (kWritesGlobal) {
          if (lane.active) Walk<P, true, 1>(tile, lane, element).template store<true>(0, value);
        } else {
          put_shared(place.lane * R.written.pitch, element, value);
        }
      };
      const u32* order =
          opaque(table_at<u32>(tile.arguments.tables, R.scatter) + first_of<R.write_span>(place));
      u32 elements[R.radix];
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) elements[i] = load_entry(order + i * R.write_span);
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) put(elements[i], x[i]);
      if (place.butterfly == 0) {
        const Value sum = aside(place);
        put(0, kLast ? finish<P>(tile, Algebra(tile.arguments, lane.prime), sum) : sum);
      }
    });
  }
};
