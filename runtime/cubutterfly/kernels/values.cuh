// Values in registers, and their form in global memory.
#pragma once

#include "limbs.cuh"
#include "primitives.cuh"

// A complex number, a residue, or neighbouring elements of a bitwise transform.
template <class Number, u32 Parts>
struct alignas(sizeof(Number) * Parts) Vector {
  Number part[Parts];
};

template <u32 Count>
struct alignas(Bits<8 * Count>) Vector<Limbs<Count>, 1> {
  Limbs<Count> part[1];
};

template <class Word>
constexpr bool kHasLimbs = false;
template <u32 Count>
constexpr bool kHasLimbs<Limbs<Count>> = true;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

// 16-bit floats are computed in float.
template <class Word>
struct Computed {
  using Number = Word;
};
template <>
struct Computed<Fp16> {
  using Number = float;
};
template <>
struct Computed<Bf16> {
  using Number = float;
};

template <class Word>
constexpr bool kHalfFloat = kSame<Word, Fp16> || kSame<Word, Bf16>;

template <class Integer>
constexpr bool kSigned = static_cast<Integer>(-1) < Integer{1};
template <u32 Count>
constexpr bool kSigned<Limbs<Count>> = false;

template <class To, class From, u32 Parts>
DEVICE Vector<To, Parts> convert(Vector<From, Parts> value) {
  Vector<To, Parts> converted;
#pragma unroll
  for (u32 i = 0; i < Parts; ++i) converted.part[i] = static_cast<To>(value.part[i]);
  return converted;
}

template <class Word, u32 Parts>
using ValueOf = Vector<typename Computed<Word>::Number, Parts>;

template <class Word, u32 Parts>
DEVICE ValueOf<Word, Parts> decode(Bits<sizeof(Word) * Parts> bits) {
  if constexpr (!kHalfFloat<Word>) {
    return bit_cast<ValueOf<Word, Parts>>(bits);
  } else {
    ValueOf<Word, Parts> value;
#pragma unroll
    for (u32 i = 0; i < Parts; ++i) {
      const u32 pair = bits.word[i / 2];
      if constexpr (kSame<Word, Fp16>) {
        value.part[i] = widen(Fp16{static_cast<u16>(pair >> i % 2 * 16)});
      } else {
        value.part[i] = bit_cast<float>(i % 2 == 0 ? pair << 16 : pair & 0xffff0000u);
      }
    }
    return value;
  }
}

template <class Word, u32 Parts>
DEVICE Bits<sizeof(Word) * Parts> encode(ValueOf<Word, Parts> value) {
  if constexpr (!kHalfFloat<Word>) {
    return bit_cast<Bits<sizeof(Word) * Parts>>(value);
  } else {
    Bits<sizeof(Word) * Parts> bits;
#pragma unroll
    for (u32 i = 0; i < Parts; i += 2) {
      const float low = value.part[i], high = value.part[(i + 1) % Parts];
      bits.word[i / 2] = kSame<Word, Fp16> ? pack_fp16(low, high) : pack_bf16(low, high);
    }
    return bits;
  }
}

// Moves `Bytes` in accesses of `Step` each.
template <Cache Policy, int Bytes, int Step = alignof(Bits<Bytes>)>
DEVICE Bits<Bytes> load_bytes(const void* address) {
  if constexpr (Step == Bytes) {
    return load_global<Policy, Bytes>(address);
  } else {
    Bits<Step> steps[Bytes / Step];
#pragma unroll
    for (int i = 0; i < Bytes / Step; ++i) {
      steps[i] = load_global<Policy, Step>(static_cast<const char*>(address) + i * Step);
    }
    return bit_cast<Bits<Bytes>>(steps);
  }
}

template <Cache Policy, int Bytes, int Step>
DEVICE void store_bytes(void* address, Bits<Bytes> bits) {
  struct Steps {
    Bits<Step> at[Bytes / Step];
  };
  const auto steps = bit_cast<Steps>(bits);
#pragma unroll
  for (int i = 0; i < Bytes / Step; ++i) {
    store_global<Policy, Step>(static_cast<char*>(address) + i * Step, steps.at[i]);
  }
}

// `Wide` promises that the address is aligned to the whole vector. `present` false gives zeros.
template <class Word, u32 Parts, Cache Policy, bool Wide>
DEVICE ValueOf<Word, Parts> load_value(const Word* address, bool present = true) {
  if constexpr (kHasLimbs<Word>) {
    constexpr int kStep = Wide ? alignof(ValueOf<Word, 1>) : alignof(Word);
    if (!present) return {};
    return decode<Word, 1>(load_bytes<Policy, sizeof(Word), kStep>(address));
  } else if constexpr (Wide || Parts == 1) {
    Bits<sizeof(Word) * Parts> bits{};
    if (present) bits = load_global<Policy, sizeof(Word) * Parts>(address);
    return decode<Word, Parts>(bits);
  } else {
    ValueOf<Word, Parts> value;
#pragma unroll
    for (u32 i = 0; i < Parts; ++i) {
      value.part[i] = load_value<Word, 1, Policy, true>(address + i, present).part[0];
    }
    return value;
  }
}

template <class Word, u32 Parts, Cache Policy, bool Wide>
DEVICE void store_value(Word* address, ValueOf<Word, Parts> value) {
  if constexpr (kHasLimbs<Word>) {
    constexpr int kStep = Wide ? alignof(ValueOf<Word, 1>) : alignof(Word);
    store_bytes<Policy, sizeof(Word), kStep>(address, encode<Word, 1>(value));
  } else if constexpr (Wide || Parts == 1) {
    store_global<Policy, sizeof(Word) * Parts>(address, encode<Word, Parts>(value));
  } else {
#pragma unroll
    for (u32 i = 0; i < Parts; ++i) {
      store_value<Word, 1, Policy, true>(address + i, {{value.part[i]}});
    }
  }
}

// An ordinary load, since the compiler would merge read-only ones across rounds, and spill.
template <class Entry>
DEVICE Entry load_entry(const Entry* address) {
  return bit_cast<Entry>(load_bytes<Cache::kNormal, sizeof(Entry)>(address));
}

template <class Entry>
DEVICE const Entry* table_at(const unsigned char* tables, u64 offset) {
  return reinterpret_cast<const Entry*>(tables + offset);
}
