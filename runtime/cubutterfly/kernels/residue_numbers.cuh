// The numbers of a modular pipeline's formulas: plain residues in [0, p), with the prime compiled
// in. They owe nothing to the transform's own arithmetic.
#pragma once

#include "elements.cuh"
#include "wide_residues.cuh"

// `Inverse` is 1 / p modulo the word, and `Square` is the square of the word's range modulo p.
template <class StoredWord, u64 Prime, u64 Inverse, u64 Square>
struct WordField {
  using Word = StoredWord;
  static constexpr Word kPrime = Prime;

  template <class Integer>
  static DEVICE Word of_integer(Integer integer) {
    constexpr u64 kMost = ~u64{0} >> (64 - 8 * sizeof(Integer));
    constexpr u64 kLift = kMost / 2 / Prime * Prime + Prime;  // which leaves no integer negative
    if constexpr (!kSigned<Integer>) {
      return remainder<kMost>(integer);
    } else if constexpr (kLift - 1 <= ~0u) {
      return remainder<kLift - 1>(u32(integer) + (integer < 0 ? u32(kLift) : 0));
    } else {
      return remainder<kLift - 1>(u64(integer) + (integer < 0 ? kLift : 0));
    }
  }

  // An int64 has no other way to hold the residues from 2^63 up than as negative numbers.
  template <class Integer>
  static DEVICE Word of_element(Integer element) {
    if constexpr (kSame<Integer, i64> && Prime >> 63 != 0) {
      return u64(element) + (u64(element) < Prime ? 0 : Prime);
    } else {
      return of_integer(element);
    }
  }

  static DEVICE Word minus(Word a, Word b) { return a - b + (a < b ? kPrime : 0); }
  static DEVICE Word plus(Word a, Word b) { return minus(a, kPrime - b); }
  static DEVICE bool are_equal(Word a, Word b) { return a == b; }

  // Values that have the same `b` share half of the work.
  static DEVICE Word times(Word a, Word b) {
    if constexpr (Prime == 0xffffffff00000001) {  // where 2^64 is 2^32 - 1, and 2^96 is -1
      const u64 high = multiply_high(a, b), middle = high & 0xffffffff;
      return plus(minus(of_integer(a * b), high >> 32), (middle << 32) - middle);
    } else {
      return montgomery(a, montgomery(b, Square));
    }
  }

  static DEVICE Limbs<1> prime() { return {{Prime}}; }

 private:
  static DEVICE Word montgomery(Word a, Word b) {
    return minus(multiply_high(a, b), multiply_high(Word(a * b * Word(Inverse)), kPrime));
  }

  template <u64 Most, class Unsigned>
  static DEVICE Word remainder(Unsigned x) {
    if constexpr (Most < Prime) {
      return static_cast<Word>(x);
    } else if constexpr (Most / Prime > 2 || sizeof(Unsigned) < 4) {
      return static_cast<Word>(x % Unsigned(Prime));
    } else {
      const Unsigned less = x - Unsigned(Prime);
      return remainder<(Most - Prime < Prime ? Prime - 1 : Most - Prime)>(less < x ? less : x);
    }
  }
};

// `Square` has the limbs of the square of Montgomery's radix.
template <class Field, u64... Square>
struct WideField {
  using Word = Limbs<sizeof...(Square)>;

  static DEVICE Word of_integer(i64 integer) {
    const Word size{{static_cast<u64>(magnitude_of(integer))}};
    return integer < 0 ? minus({}, size) : size;
  }

  static DEVICE Word of_element(Word element) {
    Value values[] = {{{element}}};
    Algebra::template admit<Word>(values);
    return values[0].part[0];
  }

  static DEVICE Word minus(Word a, Word b) { return Algebra::minus({{a}}, {{b}}).part[0]; }
  static DEVICE Word plus(Word a, Word b) { return Algebra::plus({{a}}, {{b}}).part[0]; }

  static DEVICE bool are_equal(Word a, Word b) {
    u64 differences = 0;
#pragma unroll
    for (u32 i = 0; i < sizeof...(Square); ++i) differences |= a.limb[i] ^ b.limb[i];
    return differences == 0;
  }

  static DEVICE Word times(Word a, Word b) {
    return Algebra::multiply({{a}}, Algebra::multiply({{b}}, {{Word{{Square...}}}})).part[0];
  }

  static DEVICE Word prime() { return bit_cast<Word>(Field::prime()); }

 private:
  using Algebra = WideResidues<Field>;
  using Value = typename Algebra::Value;
};

template <class OwnField>
struct Residue {
  using Field = OwnField;
  using Word = typename Field::Word;

  Word word;

  Residue() = default;
  DEVICE Residue(i32 integer) : word(Field::of_integer(integer)) {}
  DEVICE Residue(i64 integer) : word(Field::of_integer(integer)) {}

  // Both take a residue that is reduced.
  static DEVICE Residue of(Word word) { return bit_cast<Residue>(word); }
  template <class... Limb>
  static DEVICE Residue of_limbs(Limb... limbs) {
    if constexpr (kHasLimbs<Word>) {
      return of({{static_cast<u64>(limbs)...}});
    } else {
      return of(static_cast<Word>(limbs)...);
    }
  }

  DEVICE Residue operator+(Residue other) const { return of(Field::plus(word, other.word)); }
  DEVICE Residue operator-(Residue other) const { return of(Field::minus(word, other.word)); }
  DEVICE Residue operator*(Residue other) const { return of(Field::times(word, other.word)); }
  DEVICE bool operator==(Residue other) const { return Field::are_equal(word, other.word); }
  DEVICE void operator+=(Residue other) { *this = *this + other; }

  DEVICE Residue raised(u64 exponent) const {
    Residue power = exponent % 2 != 0 ? *this : Residue(1), square = *this;
#pragma unroll 1
    while ((exponent /= 2) != 0) {
      square = square * square;
      if (exponent % 2 != 0) power = power * square;
    }
    return power;
  }

  // Fermat's, which leaves 0 as it is.
  DEVICE Residue inverse() const {
    const auto prime = Field::prime();
    Residue power = 1, square = *this;
    u64 borrow = 2;
#pragma unroll 1
    for (const u64 limb : prime.limb) {
#pragma unroll 1
      for (u32 bit = 0; bit < smaller<u32>(8 * sizeof(Word), 64); ++bit) {
        if (((limb - borrow) >> bit & 1) != 0) power = power * square;
        square = square * square;
      }
      borrow = limb < borrow;
    }
    return power;
  }
};

// Three limbs, say, have no alignment of their own size.
template <class Field, u32 Parts>
struct Vector<Residue<Field>, Parts> {
  Residue<Field> part[Parts];
};

// As `read_element`. A wide field's arrays are aligned only to a limb.
template <class Number, Where Place, class Word>
DEVICE Number read_residue(const Stored<Word, 1>* element, bool wanted,
                           const Stored<Word, 1>* start = nullptr) {
  Word word;
  if constexpr (kHasLimbs<Word>) {
    using Limb = const Stored<u64, 1>;
#pragma unroll
    for (u32 i = 0; i < sizeof(Word) / sizeof(u64); ++i) {
      word.limb[i] = read_element<u64, 0, 1, Place>(reinterpret_cast<Limb*>(element) + i, 0, wanted,
                                                    KeptVector{}, reinterpret_cast<Limb*>(start));
    }
  } else {
    word = read_element<Word, 0, 1, Place>(element, 0, wanted, KeptVector{}, start);
  }
  return Number::of(Number::Field::of_element(word));
}

template <class Field, class Word, u32 Width, Where Place>
class ElementWriter<Residue<Field>, Stored<Word, 1>, Width, Place> {
 public:
  DEVICE void put(Stored<Word, 1>* element, u32, bool wanted, Residue<Field> value,
                  Residue<Field>) {
    if constexpr (kHasLimbs<Word>) {
#pragma unroll
      for (u32 i = 0; i < sizeof(Word) / sizeof(u64); ++i)
        put_word(element->part[0].limb + i, wanted, value.word.limb[i]);
    } else {
      put_word(element->part, wanted, static_cast<Word>(value.word));
    }
  }

 private:
  template <class Part>
  static DEVICE void put_word(Part* address, bool wanted, Part part) {
    if constexpr (Place != Where::kShared) {
      store_if<Place == Where::kStreaming, sizeof(Part)>(wanted, address,
                                                         bit_cast<Bits<sizeof(Part)>>(part));
    } else if (wanted) {
      *address = part;
    }
  }
};
