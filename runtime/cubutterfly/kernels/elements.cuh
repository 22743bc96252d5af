// What a pipeline's formulas are made of: elements of arrays in any stored type, and integer maths.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#include "bitwise.cuh"
#include "complex.cuh"
#include "ends.cuh"

// A float of 4 exponent bits and 3 more, up to 448. It has NaN and no infinity.
struct E4m3 {
  u8 bits;

  DEVICE explicit operator float() const {
    const float size = bit_cast<float>(u32(bits & 0x7f) << 20) * 0x1p120f;
    return (bits & 0x7f) == 0x7f ? bit_cast<float>(~0u) : bits & 0x80 ? -size : size;
  }
  DEVICE explicit operator double() const { return static_cast<float>(*this); }
};

// A power of two.
struct E8m0 {
  u8 bits;

  DEVICE explicit operator float() const {
    return bit_cast<float>(bits == 0xff ? ~0u : bits == 0 ? 1u << 22 : u32{bits} << 23);
  }
  DEVICE explicit operator double() const { return static_cast<float>(*this); }
};

// To nearest with ties to even, and saturating. A power of two is rounded down.
template <class Word, class Number>
DEVICE auto rounded_to(Number value) {
  if constexpr (kSame<Word, E4m3>) {
    return E4m3{static_cast<u8>(pack_e4m3(static_cast<float>(value), 0))};
  } else if constexpr (kSame<Word, E8m0>) {
    const u32 exponent = bit_cast<u32>(static_cast<float>(value)) >> 23 & 0xff;
    return E8m0{static_cast<u8>(value != value ? 0xff : smaller(exponent, 0xfeu))};
  } else if constexpr (kSame<Word, i8> || kSame<Word, u8>) {
    const i32 whole = round_to_integer(value), least = kSigned<Word> ? -128 : 0;
    return static_cast<Word>(smaller(larger(whole, least), least + 255));
  } else if constexpr (kSame<Word, i32>) {
    return round_to_integer(value);
  } else {
    return static_cast<typename Computed<Word>::Number>(value);
  }
}

template <class StoredWord, u32 Parts>
struct Stored {
  using Word = StoredWord;
  static constexpr u32 kParts = Parts, kMostTogether = kVectorBytes / (sizeof(Word) * Parts);
  Word part[Parts];
};

// `known` is a constant part of the offset. The rest is the same for a butterfly's values.
template <class Element, class Offset>
DEVICE Element* element_at(Element* row, Offset offset, i32 known) {
  return opaque(row + (offset - known)) + known;
}

// Where an array lies. A kernel never writes an input, and reads no `kStreaming` element again.
enum class Where { kInput, kShared, kGlobal, kStreaming };

// The vector that a read took last. The compiler merges a group's reads of one vector by itself,
// but only where they have no condition.
struct KeptVector {
  Bits<kVectorBytes> bits;
  i32 place = 1 << 30;
};

// Reads the aligned vector of up to `Width` elements that holds this one, which lies `place` into
// it. In shared memory, what is not wanted comes from the array's `start`, which spares a branch.
template <class Number, u32 Part, u32 Width, Where Place, class Element, class Kept>
DEVICE Number read_element(const Element* element, i32 place, bool wanted, Kept&& kept,
                           const Element* start = nullptr) {
  using Word = typename Element::Word;
  constexpr u32 kWidth = common_divisor(Width, Element::kMostTogether), kParts = Element::kParts;
  if constexpr (Part >= kParts) return 0;
  const i32 skipped = place & (kWidth - 1);
  Bits<sizeof(Element) * kWidth> bits{};
  const Element* vector = element - skipped;
  if (kept.place == place - skipped) {
#pragma unroll
    for (u32 i = 0; i < (sizeof(bits) + 3) / 4; ++i) bits.word[i] = kept.bits.word[i];
  } else if constexpr (Place == Where::kInput) {
    bits = load_unchanging<sizeof(bits)>(vector, wanted);
  } else if (wanted || Place == Where::kShared) {
    bits = *reinterpret_cast<const decltype(bits)*>(wanted ? vector : start);
  }
  kept.place = place - skipped;
#pragma unroll
  for (u32 i = 0; i < (sizeof(bits) + 3) / 4; ++i) kept.bits.word[i] = bits.word[i];
  return static_cast<Number>(
      decode<Word, kParts * kWidth>(bits).part[skipped * kParts + Part % kParts]);
}

template <class Word, class Number, u32 Count>
DEVICE Bits<sizeof(Word) * Count> encode_numbers(const Number (&numbers)[Count]) {
  if constexpr (kSame<Word, E4m3> && Count % 2 == 0) {
    Bits<Count> bits{};
#pragma unroll
    for (u32 i = 0; i < Count; i += 2) {
      bits.word[i / 4] |= u32{pack_e4m3(numbers[i], numbers[i + 1])} << i % 4 * 8;
    }
    return bits;
  } else {
    ValueOf<Word, Count> rounded;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) rounded.part[i] = rounded_to<Word>(numbers[i]);
    return encode<Word, Count>(rounded);
  }
}

// What a real element would read as, once that value was written to it.
template <class Result, class Element, class Number>
DEVICE Result as_stored(Number value) {
  using Word = typename Element::Word;
  const Number numbers[] = {value};
  return static_cast<Result>(decode<Word, 1>(encode_numbers<Word>(numbers)).part[0]);
}

// Collects the elements of a group, and writes up to `Width` of them at a time.
template <class Number, class Element, u32 Width, Where Place>
class ElementWriter {
  static constexpr u32 kWidth = common_divisor(Width, Element::kMostTogether);
  static constexpr u32 kParts = Element::kParts, kBytes = sizeof(Element) * kWidth;

 public:
  DEVICE void put(Element* element, u32 e, bool wanted, Number real, Number imaginary) {
    held_[e % kWidth * kParts] = real;
    if constexpr (kParts == 2) held_[e % kWidth * 2 + 1] = imaginary;
    if ((e + 1) % kWidth != 0) return;
    Element* first = element - (kWidth - 1);
    const Bits<kBytes> bits = encode_numbers<typename Element::Word>(held_);
    if constexpr (Place != Where::kShared) {
      store_if<Place == Where::kStreaming, kBytes>(wanted, first, bits);
    } else if (wanted) {
      *reinterpret_cast<Bits<kBytes>*>(first) = bits;
    }
  }

 private:
  Number held_[kParts * kWidth];
};

// A group's quotients, which share the reciprocals of divisors that are the same. These are the
// steps of the hardware's own division, less its test of each pair: `were_exact` makes one test for
// all. A quotient of less than 2^-100 over any divisor may be one rounding further off.
template <bool Quick>
class Divisions {
 public:
  DEVICE double divide(double a, double b) { return a / b; }

  DEVICE float divide(float a, float b) {
    if constexpr (!Quick) return a / b;
    largest_ = larger_real(largest_, fabs(a));
    divisors_fit_ &= (b >= 0x1p-50f) & (b <= 0x1p50f);
    const float rough = rough_reciprocal(b);
    const float reciprocal = multiply_add(rough, multiply_add(-b, rough, 1.0f), rough);
    const float quotient = a * reciprocal;
    return multiply_add(-multiply_add(quotient, b, -a), reciprocal, quotient);  // keeps a -0
  }

  DEVICE bool were_exact() const { return divisors_fit_ & (largest_ <= 0x1p50f); }

 private:
  float largest_ = -bit_cast<float>(0x7f800000u);  // as `amax` starts, so that they can be one
  bool divisors_fit_ = true;
};

// Calls `body` again in the rare case that the quick quotients were not exact.
template <bool Quick, class Body>
DEVICE void with_divisions(Body body) {
  Divisions<Quick> first;
  body(first);
  if constexpr (Quick) {
    Divisions<false> second;
    if (!first.were_exact()) [[unlikely]]
      body(second);
  }
}

template <class Integer>
DEVICE Integer magnitude_of(Integer value) {
  return value < 0 ? -value : value;
}

template <class Integer>
DEVICE Integer floor_remainder(Integer a, Integer b) {
  const Integer rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class Integer>
DEVICE Integer floor_quotient(Integer a, Integer b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// The point that many quarters of the way round, for at most half a quarter either way.
DEVICE Complex<float> near_axis(float quarters) {
  const float x = quarters * 1.57079632679f, square = x * x;
  float cosine = 1.0f / 40320 - square * (1.0f / 3628800), sine = 1.0f / 362880;
  cosine = multiply_add(multiply_add(cosine, square, -1.0f / 720), square, 1.0f / 24);
  cosine = multiply_add(multiply_add(cosine, square, -0.5f), square, 1.0f);
  sine = multiply_add(multiply_add(sine, square, -1.0f / 5040), square, 1.0f / 120);
  return {{cosine, multiply_add(multiply_add(sine, square, -1.0f / 6) * square, x, x)}};
}

// The library's own has branches, which keep the compiler from sharing one among many values.
template <class Number, bool IsNearAxis, class Integer>
DEVICE Complex<Number> point_of_turn(Integer part, Integer whole) {
  if constexpr (sizeof(Number) == 8) {
    const auto [cosine, sine] = on_circle(floor_remainder(part, whole) * (1.0 / whole));
    return {{cosine, sine}};
  } else if constexpr (IsNearAxis) {
    return near_axis(part * (4.0f / whole));
  } else {
    const float quarters = floor_remainder(part, whole) * (4.0f / whole);
    const float rounded = quarters + 0x1.8p23f;  // whose lowest bits are the nearest axis
    const u32 axis = bit_cast<u32>(rounded);
    const auto [x, y] = near_axis(quarters - (rounded - 0x1.8p23f)).part;
    const auto negated_if = [](u32 twos, float value) {
      return bit_cast<float>(bit_cast<u32>(value) ^ (twos & 2) << 30);
    };
    return {{negated_if(axis + 1, axis & 1 ? y : x), negated_if(axis, axis & 1 ? x : y)}};
  }
}

// exp(2 pi i part / whole). A butterfly's values share all but the `known` part, which is constant.
// `IsNearAxis` promises that the shared part is within an eighth of a turn from 0.
template <class Number, class Integer, bool IsNearAxis = false>
DEVICE Complex<Number> turn(Integer part, Integer whole, Integer known) {
  const Complex<Number> point = point_of_turn<Number, IsNearAxis>(part - known, whole);
  return known == 0 ? point
                    : point * convert<Number>(unit_circle(floor_remainder(known, whole), whole));
}

// The same where both are constants.
template <class Number, class Integer>
DEVICE Complex<Number> constant_turn(Integer part, Integer whole) {
  return convert<Number>(unit_circle(floor_remainder(part, whole), whole));
}
