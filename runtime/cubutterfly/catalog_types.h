// The shapes of the tables that the generator derives from the specs.
#pragma once

#include <cubutterfly/cubutterfly.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace cubutterfly {

enum class Ring { kReal, kComplex, kWrapping, kModular };
enum class Coefficient { kNone, kMatrix, kRoot };
enum class Normalize { kNever, kOptional, kAlways };
enum class Skeleton { kTile, kCluster, kTrail, kRelay, kPasses, kBands, kStraddle };
enum class Method { kDirect, kRader, kBluestein };

constexpr unsigned bit_of(Ring ring) { return 1u << static_cast<unsigned>(ring); }

enum class Kind { kReal, kComplex, kInteger };

struct StorageInfo {
  cubutterflyDataType_t code;
  std::string_view name;
  std::string_view word;  // the kernels' type for one number
  uint32_t bytes;
  Kind kind;
  bool is_signed;
  bool short_range;             // it overflows before the type that it is computed in does
  const StorageInfo* real;      // the type of one part
  const StorageInfo* computed;  // FP32 for a 16-bit float; otherwise itself
};

// The factor of a modular op's load: point j takes (shift w^root_power)^j. The op's root w has the
// order N root_multiple, and the transform itself takes w^root_multiple.
struct Twist {
  uint32_t root_multiple;
  int32_t root_power;
  bool may_stop_short;  // in a field that lacks w, and allows that
};

struct OperatorInfo {
  cubutterflyOperator_t code;
  std::string_view name;
  std::string_view key;  // as the tuning cache and command lines spell it
  Ring ring;
  Coefficient coefficient;
  Normalize normalize;
  bool invertible;
  Twist twist;
  bool real_signal;
  std::span<const cubutterflyDataType_t> storage;
  std::span<const uint32_t> paley_orders;
  std::string_view fallback_matrices;  // the set for lengths that those orders miss, if any

  bool is_fourier() const { return ring == Ring::kComplex && coefficient == Coefficient::kRoot; }
};

// A member of a named set of Hadamard matrices.
struct MatrixInfo {
  std::string_view set;
  uint32_t order;
  std::string_view signs;  // the rows in turn, in hexadecimal, with a bit set for each -1
};

struct VariantInfo {
  std::string_view id;
  Skeleton skeleton;
  Method method;
  unsigned rings;
  uint32_t thread_bytes;
  uint32_t registers;
  uint32_t tile_bytes;
  uint32_t run_bytes;
  uint32_t lag_percent;
  bool persistent;
};

struct CodeletInfo {
  uint32_t radix;
  uint32_t instructions;
  uint32_t twiddled_instructions;  // of the form that takes in its twiddles, if there is one
};

}  // namespace cubutterfly
