// What the algebras of complex values share.
#pragma once

#include "complex.cuh"
#include "description.cuh"

template <class StoredWord>
struct ComplexAlgebra {
  using Word = StoredWord;
  using Value = ValueOf<Word, 2>;
  static constexpr u32 kParts = 2;
  static constexpr u32 kElements = 1;
  static constexpr bool kModular = false;

  const unsigned char* tables;

  DEVICE ComplexAlgebra(const Arguments& arguments, u32) : tables(arguments.tables) {}

  DEVICE Value multiply(Value value, Value factor) const { return value * factor; }
  DEVICE Value filter(Value value, Value spectrum) const { return value * spectrum; }
};
