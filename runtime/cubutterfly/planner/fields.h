// The host's arithmetic for tables: complex numbers in a wider type than they are stored in, and
// residues.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/words.cuh"
#include "modular.h"
#include "planner/radices.h"

namespace cubutterfly {

template <class T>
void append_bytes(std::vector<std::byte>& bytes, T value) {
  const auto piece = std::bit_cast<std::array<std::byte, sizeof value>>(value);
  bytes.insert(bytes.end(), piece.begin(), piece.end());
}

template <class Stored, class Wide>
struct ComplexField {
  struct Element {
    Wide real = 0, imaginary = 0;
  };
  // exp(-2 pi i / order)
  struct Root {
    u64 order;
  };

  Element add(Element a, Element b) const { return {a.real + b.real, a.imaginary + b.imaginary}; }

  Element multiply(Element a, Element b) const {
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }

  Element reciprocal(u64 count) const { return {Wide{1} / count, 0}; }

  // Whole quarter turns come off first, so that 1, i, -1 and -i are exact.
  Element power(Root root, u64 exponent) const {
    const u64 quarters = 4 * exponent / root.order, rest = 4 * exponent % root.order;
    const Wide angle = std::numbers::pi_v<Wide> / 2 * rest / root.order;
    Element value{std::cos(angle), -std::sin(angle)};
    for (u64 turn = 0; turn < quarters % 4; ++turn) value = {value.imaginary, -value.real};
    return value;
  }

  void append_factor(std::vector<std::byte>& bytes, Element value) const {
    append_bytes(bytes,
                 std::array{static_cast<Stored>(value.real), static_cast<Stored>(value.imaginary)});
  }
};

// The table forms are those that kernels/residues.cuh reads.
struct PrimeField {
  using Element = u64;
  struct Root {
    u64 order, value;
  };

  u64 prime;
  u32 bits;
  bool lazy;

  Element add(Element a, Element b) const { return a >= prime - b ? a - (prime - b) : a + b; }
  Element multiply(Element a, Element b) const { return multiply_mod(a, b, prime); }
  Element reciprocal(u64 count) const { return invert_mod(count % prime, prime); }
  Element power(Root root, u64 exponent) const { return power_mod(root.value, exponent, prime); }
  Element montgomery(Element value) const {
    return static_cast<u64>((uint128_t{value} << bits) % prime);
  }

  // 1 / prime modulo 2^64. Each Newton step doubles the bits that are right.
  u64 word_inverse() const {
    u64 inverse = prime;
    for (int step = 0; step < 5; ++step) inverse *= 2 - prime * inverse;
    return inverse;
  }

  void append_factor(std::vector<std::byte>& bytes, Element value) const {
    append_word(bytes, montgomery(value));
  }

  void append_twiddle(std::vector<std::byte>& bytes, Element value) const {
    append_word(bytes, lazy ? value : montgomery(value));
    append_word(bytes, lazy ? static_cast<u64>((uint128_t{value} << bits) / prime)
                            : montgomery(value) * word_inverse());
  }

 private:
  void append_word(std::vector<std::byte>& bytes, u64 word) const {
    bits == 64 ? append_bytes(bytes, word) : append_bytes(bytes, static_cast<u32>(word));
  }
};

// Any power of a root of unity in one product, from two tables of about sqrt(order) entries.
template <class Field>
class Powers {
 public:
  using Element = typename Field::Element;

  Powers(const Field& field, typename Field::Root root)
      : field_(field), order_(root.order), shift_(std::bit_width(root.order) / 2) {
    for (u64 e = 0; e < u64{1} << shift_; ++e) fine_.push_back(field.power(root, e));
    for (u64 e = 0; e < order_; e += u64{1} << shift_) coarse_.push_back(field.power(root, e));
  }

  u64 order() const { return order_; }

  // The root to the power `exponent`, or to minus that.
  Element at(u64 exponent, bool inverse = false) const {
    if (exponent >= order_) exponent %= order_;
    if (inverse && exponent != 0) exponent = order_ - exponent;
    return field_.multiply(coarse_[exponent >> shift_], fine_[exponent & (fine_.size() - 1)]);
  }

 private:
  const Field& field_;
  u64 order_;
  int shift_;
  std::vector<Element> coarse_, fine_;
};

// The forward transform of a smooth length, one prime factor at a time, in Stockham's order.
template <class Field>
std::vector<typename Field::Element> host_transform(const Field& field, const Powers<Field>& roots,
                                                    std::vector<typename Field::Element> values) {
  using Element = typename Field::Element;
  const u64 size = values.size();
  std::vector<Element> next(size);
  for (u64 done = 1; done < size; values.swap(next)) {
    const u64 radix = divisors_of(size / done)[1], span = size / radix;
    std::vector<Element> unit(radix), inputs(radix);
    for (u64 i = 0; i < radix; ++i) unit[i] = roots.at(i * span);
    std::vector<Element> steps(done);
    for (u64 k = 0; k < done; ++k) steps[k] = roots.at(k * (span / done));
    for (u64 start = 0; start < span; start += done) {
      for (u64 k = 0; k < done; ++k) {
        Element twiddle = steps[k];
        for (u64 i = 1; i < radix; ++i) {
          inputs[i] = field.multiply(values[start + k + i * span], twiddle);
          if (i + 1 < radix) twiddle = field.multiply(twiddle, steps[k]);
        }
        for (u64 j = 0; j < radix; ++j) {
          Element sum = values[start + k];
          for (u64 i = 1, e = j; i < radix; ++i, e += e + j >= radix ? j - radix : j) {
            sum = field.add(sum, e == 0 ? inputs[i] : field.multiply(inputs[i], unit[e]));
          }
          next[start * radix + k + j * done] = sum;
        }
      }
    }
    done *= radix;
  }
  return values;
}

}  // namespace cubutterfly
