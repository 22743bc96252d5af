// The last round of a real signal's transform, where its results go to formulas.
//
// Butterfly b of B gives the bins b + i B of the pairs' spectrum, and butterfly B - b gives their
// mirror images. A thread does both, so it has the signal's bins with no further exchange.
// Butterflies 0 and B / 2 each hold their own images, and share a thread.
#pragma once

#include "rounds.cuh"

template <class P, u32 Index, Round R>
requires(Index + 1 == P::kPhase.round_count && R.radix > 1 &&
         Moves<P, Index>::kEndsMirrored) class RoundRunner<P, Index, R> {
  using Algebra = typename P::Algebra;
  using Value = typename Algebra::Value;
  using Butterfly = Value[R.radix];
  using End = Walk<P, true, R.butterflies>;

  static constexpr u32 kSpan = R.butterflies, kHalf = kSpan / 2, kRadix = R.radix;
  static constexpr u32 kThreads = P::kPhase.threads, kItems = P::kPhase.lanes * kHalf;
  static constexpr u32 kSteps = (kItems + kThreads - 1) / kThreads;

  struct Twiddles {
    typename Algebra::template Twiddles<R> own, image;
  };

 public:
  static DEVICE Twiddles first_twiddles(const Tile& tile) { return twiddles_at(tile, place_at(0)); }

  template <class Hook>
  static DEVICE void run(const Tile& tile, const Twiddles& first, Hook nearly_done) {
    Butterfly own[kSteps] = {}, images[kSteps] = {};
    assume(thread_index() < kThreads);
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
      if (!has(step)) continue;
      const Place place = place_at(step);
      read(place.lane, place.butterfly, own[step]);
      read(place.lane, image_of(place.butterfly), images[step]);
    }
    nearly_done();
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
      const Place place = place_at(step);
      const Lane lane = locate<P>(tile, place.lane);
      if (!has(step) || !lane.active) continue;
      const Algebra algebra(tile.arguments, lane.prime);
      const Twiddles twiddles = step == 0 ? first : twiddles_at(tile, place);
      algebra.template butterfly<R>(own[step], twiddles.own);
      algebra.template butterfly<R>(images[step], twiddles.image);
      store(tile, lane, place.butterfly, own[step], images[step]);
    }
  }

 private:
  static DEVICE bool has(u32 step) {
    return (step + 1) * kThreads <= kItems || thread_index() + step * kThreads < kItems;
  }

  static DEVICE Place place_at(u32 step) {
    return place_of(thread_index() + step * kThreads, P::kPhase.lanes, R.columns, kHalf);
  }

  static DEVICE u32 image_of(u32 butterfly) { return butterfly == 0 ? kHalf : kSpan - butterfly; }

  static DEVICE Twiddles twiddles_at(const Tile& tile, Place place) {
    const Algebra algebra(tile.arguments, 0);
    return {algebra.template load_twiddles<R>(place.butterfly, 0),
            algebra.template load_twiddles<R>(image_of(place.butterfly), 0)};
  }

  static DEVICE void read(u32 lane, u32 butterfly, Butterfly& x) {
    constexpr Layout kLayout = Moves<P, Index>::kRead;
    const Value* first = reinterpret_cast<const Value*>(shared_memory()) + lane * kLayout.pitch +
                         padded(kLayout, butterfly);
#pragma unroll
    for (u32 i = 0; i < kRadix; ++i) x[i] = first[padded(kLayout, i * kSpan)];
  }

  // The thread with butterflies 0 and B / 2 takes its lower pairs from the second, and its upper
  // ones from the first. That leaves it the two bins at the ends.
  static DEVICE void store(const Tile& tile, const Lane& lane, u32 butterfly, const Butterfly& x,
                           const Butterfly& y) {
    constexpr MirrorSteps<P::kPhase.mirror, kSpan, Value, kRadix> kMirrorSteps;
    const Algebra algebra(tile.arguments, lane.prime);
    const auto put = [&](u32 first, u32 i, Value value) {
      End(tile, lane, first).template store<false>(i, finish<P>(tile, algebra, value));
    };
    const bool is_first = butterfly == 0;
    const u32 starts[] = {is_first ? kHalf : butterfly, butterfly};
    const Value factors[] = {
        mirror_factor<P::kPhase.mirror, Value>(tile.arguments.tables, starts[0]),
        mirror_factor<P::kPhase.mirror, Value>(tile.arguments.tables, starts[1])};
#pragma unroll
    for (u32 i = 0; i < kRadix; ++i) {
      const bool is_upper = 2 * i >= kRadix;
      const Value bin = chosen(is_first && !is_upper, y[i], x[i]);
      const Value image =
          conjugate(chosen(is_first && is_upper, x[(kRadix - i) % kRadix], y[kRadix - 1 - i]));
      const Value factor = i == 0 ? factors[0] : factors[is_upper] * kMirrorSteps.by[i];
      const Value even = decltype(+bin.part[0]){0.5} * (bin + image), odd = factor * (bin - image);
      put(starts[is_upper], i, even + odd);
      put(kSpan - starts[is_upper], kRadix - 1 - i, conjugate(even - odd));
    }
    if (is_first) {
      put(0, 0, {{x[0].part[0] + x[0].part[1], 0}});
      put(0, kRadix, {{x[0].part[0] - x[0].part[1], 0}});
    }
  }

  static DEVICE Value chosen(bool takes_first, Value a, Value b) {
    return {{takes_first ? a.part[0] : b.part[0], takes_first ? a.part[1] : b.part[1]}};
  }

  static DEVICE Value conjugate(Value value) { return {{value.part[0], -value.part[1]}}; }
};
