// A programmed end of a phase: the formulas of `P::Ends` stand for its loads or its stores.
#pragma once

#include "operands.cuh"
#include "values.cuh"

template <u32 Count>
struct Coordinates {
  u32 row;
  i32 inner[Count];  // the transformed axes first
  i32 further = 0;   // a part of the last transformed one that is known at compile time
};

DEVICE const Operands& operands_of(const Arguments& arguments) {
  return static_cast<const PipelineArguments&>(arguments).operands;
}

DEVICE u32 reversed(u32 index, u32 bits) {
  return bits == 0 ? index : reverse_bits(index) >> (32 - bits);
}

// Calls `body.operator()<Wide>()`, where `Wide` says that every array is aligned to a vector.
template <class Body>
DEVICE void by_operands(const Operands& operands, Body body) {
  if (operands.misaligned != 0) return body.template operator()<false>();
  body.template operator()<true>();
}

// Its alignment tells whether the output can take whole vectors.
template <class P>
DEVICE const void* output_of(const Arguments& arguments) {
  if constexpr (P::kPhase.output.programmed) {
    return reinterpret_cast<const void*>(operands_of(arguments).misaligned);
  }
  return arguments.phases[P::kIndex].output.data;
}

template <class P, bool Output,
          bool = Output ? P::kPhase.output.programmed : P::kPhase.input.programmed>
struct Formulas {
  struct Results {};
  DEVICE Formulas(const Arguments&, i64) {}
};

template <class P, bool Output>
class Formulas<P, Output, true> {
  using Ends = typename P::Ends;
  using Algebra = typename P::Algebra;
  using Value = typename Algebra::Value;
  using Number = typename Ends::Number;
  static constexpr Access kAccess = Output ? P::kPhase.output : P::kPhase.input;
  static constexpr Format kFormat = kAccess.format;
  static constexpr u32 kAxis = kAccess.axis;
  // A value is one complex number, or else that many neighbouring real ones.
  static constexpr bool kPairs = kFormat == Format::kPaired || kFormat == Format::kSplit;
  static constexpr u32 kGroup = kPairs ? 2 : Algebra::kElements;
  static constexpr i32 kWidth = kGroup;
  static constexpr bool kComplex = !kPairs && Algebra::kParts != Algebra::kElements;
  static constexpr bool kTogether = kFormat != Format::kSplit && kAxis == Ends::kLastAxis;

 public:
  DEVICE Formulas(const Arguments& arguments, i64 offset)
      : operands_(&operands_of(arguments)),
        at_(Ends::template locate<Output>(first_byte(arguments.phases[P::kIndex]),
                                          kFormat == Format::kPaired ? 2 * offset : offset)) {}

  // A load may be `Wide` only for such a lane, and that is then worth the while.
  static constexpr bool kHasWideLoads = kTogether && (kGroup > 1 || Ends::kPresumes);
  DEVICE bool takes_wide_loads() const {
    return (kGroup == 1 || operands_->misaligned == 0) && Ends::is_inside(*operands_, at_);
  }

  // What is not wanted is read at position 0 and dropped, so that no branch parts the loads.
  template <bool Wide>
  DEVICE Value load(i32 first, i32 further, bool wanted, bool has_second = true) const {
    Vector<Number, 2> y[kGroup];
    if constexpr (kTogether && Wide) {
      Ends::template load_inside<kGroup, true>(*operands_, at(first, further, 0, wanted), y);
    } else if constexpr (kTogether) {
      Ends::template load<kGroup, false>(*operands_, at(first, further, 0, wanted), y);
    } else {
#pragma unroll
      for (u32 e = 0; e < kGroup; ++e) {
        Vector<Number, 2> one[1];
        const bool present = wanted && (e == 0 || has_second);
        Ends::template load<1, false>(*operands_, at(first, further, e, present), one);
        y[e].part[0] = present ? one[0].part[0] : 0;
        y[e].part[1] = one[0].part[1];
      }
    }
    Value value;
    if constexpr (Algebra::kModular) {
      value = {{wanted ? y[0].part[0].word : typename Algebra::Word{}}};
    } else {
#pragma unroll
      for (u32 p = 0; p < Algebra::kParts; ++p) {
        value.part[p] = !wanted ? 0 : kComplex ? y[0].part[p % 2] : y[p % kGroup].part[0];
      }
    }
    if constexpr (kFormat == Format::kReal) value.part[1] = 0;
    return value;
  }

  // What a store writes for each number of a value.
  struct Results {
    Vector<Number, 2> of[kGroup][Ends::kWrites];
  };

  template <bool Wide>
  DEVICE Results evaluate(i32 first, i32 further, Value value, bool has_second) const {
    Vector<Number, 2> y[kGroup];
    if constexpr (Algebra::kModular) {
      y[0] = {{Number::of(value.part[0]), 0}};
    } else {
#pragma unroll
      for (u32 e = 0; e < kGroup; ++e)
        y[e] = {{value.part[e], kComplex ? value.part[Algebra::kParts - 1] : 0}};
    }
    Results results;
    if constexpr (kTogether) {
      Ends::template evaluate<kGroup, Wide>(*operands_, at(first, further, 0, true), y, results.of);
    } else {
#pragma unroll
      for (u32 e = 0; e < kGroup; ++e) {
        Ends::template evaluate<1, false>(*operands_, at(first, further, e, e == 0 || has_second),
                                          y + e, results.of + e);
      }
    }
    return results;
  }

  template <bool Wide>
  DEVICE void write(i32 first, i32 further, const Results& results, bool has_second) const {
    if constexpr (kTogether) {
      Ends::template write<kGroup, Wide>(*operands_, at(first, further, 0, true), results.of);
    } else {
#pragma unroll
      for (u32 e = 0; e < kGroup; ++e) {
        if (e == 0 || has_second)
          Ends::template write<1, false>(*operands_, at(first, further, e, true), results.of + e);
      }
    }
  }

  template <bool Wide>
  DEVICE void store(i32 first, i32 further, Value value, bool has_second = true) const {
    write<Wide>(first, further, evaluate<Wide>(first, further, value, has_second), has_second);
  }

  DEVICE auto at(i32 first, i32 further = 0, i32 e = 0, bool wanted = true) const {
    auto moved = at_;
    if constexpr (kAccess.reversed_bits != 0) {
      moved.inner[kAxis] = wanted ? reversed_place(first + further) : 0;
      return moved;
    }
    moved.inner[kAxis] = wanted ? first * kWidth + (further * kWidth + e) : 0;
    if (kAxis == Ends::kLastAxis) moved.further = further * kWidth + e;
    return moved;
  }

 private:
  // Formulas count a bit-reversed spectrum as it is stored. A staging round has put a reversed
  // row's own digit in that order already.
  static DEVICE u32 reversed_place(u32 position) {
    constexpr u32 kStep = kAccess.step, kBits = kAccess.reversed_bits;
    if constexpr (!kAccess.reversed_rows) return reversed(position, kBits);
    return reversed(position % kStep, kBits) + position / kStep;
  }

  static DEVICE i64 first_byte(const PhaseArguments& phase) {
    return reinterpret_cast<i64>(Output ? phase.output.data : phase.input.data);
  }

  const Operands* operands_;
  typename Ends::At at_;
};

// The step between a transform and its inverse, for the value at one bin of one line of bins.
template <class P, class Value>
DEVICE Value step_between(const Arguments& arguments, u32 line, i32 first, i32 further,
                          Value value) {
  const u32 bin = first + further;
  using Ends = typename P::Ends;
  constexpr u32 kGroup = P::Algebra::kElements, kParts = P::Algebra::kParts;
  constexpr u32 kMirror = P::kPhase.spectrum.mirror, kAxis = P::kPhase.spectrum.axis;
  constexpr bool kComplex = kParts != kGroup;
  const bool mirrored = kMirror != 0 && bin > kMirror / 2;
  auto at = Ends::template of_line<kAxis>(line);
  at.inner[kAxis] = (mirrored ? kMirror - bin : bin) * kGroup;
  if (kMirror == 0 && kAxis == Ends::kLastAxis) at.further = further * kGroup;
  const typename Ends::Number sign = mirrored ? -1 : 1;
  Vector<typename Ends::Number, 2> y[kGroup];
#pragma unroll
  for (u32 e = 0; e < kGroup; ++e)
    y[e] = {{value.part[e], kComplex ? sign * value.part[kParts - 1] : 0}};
  if constexpr (kAxis == Ends::kLastAxis) {
    Ends::template between<kGroup, false>(operands_of(arguments), at, y);
  } else {
#pragma unroll
    for (u32 e = 0; e < kGroup; ++e, ++at.inner[kAxis]) {
      Vector<typename Ends::Number, 2> one[1] = {y[e]};
      Ends::template between<1, false>(operands_of(arguments), at, one);
      y[e] = one[0];
    }
  }
#pragma unroll
  for (u32 e = 0; e < kGroup; ++e) value.part[e] = y[e].part[0];
  // A real signal's first and middle bins are real.
  const bool is_real = kMirror != 0 && (bin == 0 || 2 * bin == kMirror);
  if constexpr (kComplex) value.part[1] = is_real ? 0 : sign * y[0].part[1];
  return value;
}

// The same for a residue, which also takes the inverse's 1 / N here.
template <class P, class Value>
requires(P::Algebra::kModular) DEVICE Value
    step_between(const Arguments& arguments, u32 line, i32 first, i32 further, Value value) {
  using Ends = typename P::Ends;
  using Number = typename Ends::Number;
  constexpr u32 kAxis = P::kPhase.spectrum.axis, kBits = P::kPhase.spectrum.reversed_bits;
  const typename P::Algebra algebra(arguments, 0);
  auto at = Ends::template of_line<kAxis>(line);
  at.inner[kAxis] = reversed(first, kBits) + reversed(further, kBits);
  if (kBits == 0 && kAxis == Ends::kLastAxis) at.further = further;
  Vector<Number, 2> y[] = {{{Number::of(algebra.template reduce<0>(value).part[0]), 0}}};
  Ends::template between<1, false>(operands_of(arguments), at, y);
  return algebra.filter({{y[0].part[0].word}}, {{Number(1).word}});
}
