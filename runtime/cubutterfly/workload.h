// A descriptor after checking, with every default filled in: a list of transformed axes and a list
// of batch axes. Plans and the planner read only this.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "catalog_types.h"
#include "field_types.h"

namespace cubutterfly {

// One for the input, then one for the output.
template <class Item>
using Both = std::array<Item, 2>;

inline constexpr int kEnds[] = {0, 1};

constexpr uint64_t magnitude(int64_t stride) {
  return stride < 0 ? 0 - static_cast<uint64_t>(stride) : static_cast<uint64_t>(stride);
}

using StageMatrix = std::array<std::complex<double>, 4>;  // row by row

// What an axis of length `order` 2^k applies to its highest digit.
struct HadamardMatrix {
  uint32_t order = 1;
  std::vector<int8_t> entries{};  // row by row; empty for the op's own Paley matrix
};

// Strides count their own side's elements, here and in a batch axis.
struct TransformAxis {
  uint64_t extent = 1;          // as the descriptor gives it
  uint64_t length = 1;          // as it is transformed: padded under embedding
  Both<uint64_t> stored{1, 1};  // what is read and written; the rest is padding, or is cropped
  Both<int64_t> strides{1, 1};
  Both<bool> reversed{};  // in bit-reversed order
  // For each prime, the forward root of the cyclic transform, of order `length` times any `cosets`.
  std::vector<Natural> roots{};
  // For each prime, if the load has a geometric factor: point j of the signal takes twist^j.
  std::vector<Natural> twists{};
  bool in_pairs = false;  // the transform stops one stage short, and points 2j and 2j + 1 take that
  // One matrix an index bit. Only plans that run an inverse fill the second list.
  std::vector<StageMatrix> matrices{}, inverse_matrices{};
  HadamardMatrix hadamard{};
  uint32_t number = 0;  // by which programmed ends know it
  // If the planner has joined several axes into this one, their lengths, slowest first.
  std::vector<uint32_t> parts{};
};

struct BatchAxis {
  uint64_t count = 1;
  Both<int64_t> strides{};
  uint64_t filter_step = 0, prime_step = 0;  // below the counts of spectra and of primes
  uint64_t column_step = 0;                  // towards the workload's `columns`
};

// One of the caller's buffers.
struct Side {
  const StorageInfo* type = nullptr;
  uint64_t bytes = 0;         // from its lowest element to the end of its highest
  uint64_t bytes_before = 0;  // those below the element whose indices are all 0
  bool dense = false;         // no gap, overlap or negative stride, and the batch is outermost
  bool packed = false;        // also row-major, with one batch axis
  bool programmed = false;    // it is no buffer, but the layout of a formula's indices
};

// A pipeline's formulas.
struct Ends {
  std::string source;              // defines the template `PipelineEnds`
  Both<double> instructions{};     // roughly, for each number that is loaded and stored
  Both<double> byte_shares{1, 1};  // what the arrays hold, over what each side's layout would
  uint64_t streamed_bytes = 0;     // of the inputs that the rows read in the order of memory
  // If not 0, a block holds whole units of that many transforms, and reduces them by itself.
  uint64_t unit_lanes = 0;
  uint64_t unit_bytes = 0;  // of shared memory, once the transforms are done
  // The sum of the powers of two for which pieces of that many results can be reduced in registers.
  uint64_t piece_sizes = 0;
};

// Where a workload stands, if it is one stage of a larger one.
struct Progress {
  bool opens = true, closes = true;
  double points = 1;  // the product of the lengths that earlier stages transformed
};

struct Workload {
  const OperatorInfo* op = nullptr;
  const StorageInfo* storage = nullptr;  // the data type, which sets the arithmetic
  std::vector<TransformAxis> axes;       // slowest first
  std::vector<BatchAxis> batches;        // never empty: the batch, then the inner batches
  // The entries of the batch that one of the caller's makes; 0 if a launch cannot change its count.
  uint64_t batch_factor = 1;
  Both<Side> sides;
  bool real_signal = false;  // along the last axis
  bool inverse = false;      // false for a convolution
  bool in_place = false;     // both sides then have the same strides
  bool embedded = false;
  uint64_t spectra = 0;       // the filters of a convolution; 0 for a plain transform
  bool bit_reversed = false;  // the spectrum on every axis, or a modular convolution's spectra
  std::vector<Natural> primes;
  const FieldInfo* field = nullptr;  // if the one prime has a name
  uint64_t blowup = 0;               // of a low-degree extension: its axis's length over its extent
  cubutterflyElementwise_t elementwise = CUBUTTERFLY_ELEMENTWISE_NONE;
  double scale = 1;       // a float result's whole factor
  uint32_t halvings = 0;  // a wrapping result's shift; the planner scales modular results
  // A type that holds any value between two passes, if the result fits its own.
  const StorageInfo* between = nullptr;

  std::shared_ptr<const Ends> ends;  // null unless it is a pipeline's

  // Only the planner sets the rest.
  Progress progress;
  uint64_t input_filters = 0;  // if not 0, a real plane's bins are multiplied by one of these first
  uint64_t bin_stride = 1;     // that many of the spectra are interleaved
  bool constant_shape = false;  // kernels may hold the strides and the inner counts as constants
  bool whole_planes = false;    // a block takes both of the fastest axes, so rows need no gaps
  size_t group_axes = 0;        // the first inner batches, which count a trailing launch's groups
  uint64_t columns = 0;         // if not 0, an inner batch was rounded up from this count
  uint64_t cosets = 0;          // if not 0, filter steps count these, and each has its own twist

  uint64_t unit_lanes() const { return ends ? ends->unit_lanes : 0; }
  uint64_t filters() const {
    return cosets != 0 ? cosets : input_filters != 0 ? input_filters : spectra;
  }
  size_t rank() const { return axes.size(); }
  const BatchAxis& batch() const { return batches.front(); }
  const Side& input() const { return sides[0]; }
  const Side& output() const { return sides[1]; }
  bool is_spectrum(int end) const { return spectra == 0 && (end == 0) == inverse; }

  // What a side stores of an axis that is neither padded nor cropped.
  uint64_t whole_extent(const TransformAxis& axis, int end) const {
    const bool halved = real_signal && &axis == &axes.back() && is_spectrum(end);
    return halved ? axis.length / 2 + 1 : axis.length;
  }

  bool is_whole(int end) const {
    for (const TransformAxis& axis : axes) {
      if (axis.stored[end] != whole_extent(axis, end)) return false;
    }
    return true;
  }

  // An elementwise plan's second operand is stored as its first is.
  const StorageInfo& spectra_type() const {
    return elementwise != CUBUTTERFLY_ELEMENTWISE_NONE ? *input().type : *storage;
  }

  // A wide field's elements need only that of their limbs.
  uint32_t alignment_of(const StorageInfo& type) const {
    return field != nullptr && type.bytes > 8 ? 8 : type.bytes;
  }

  // A side's type if the caller names none.
  const StorageInfo* own_type(int end) const {
    return real_signal && !is_spectrum(end) ? storage->real : storage;
  }

  // No cast, and no order but the natural one.
  bool has_plain_ends() const {
    for (const TransformAxis& axis : axes) {
      if (axis.reversed[0] || axis.reversed[1]) return false;
    }
    return !ends && input().type == own_type(0) && output().type == own_type(1);
  }

  std::vector<uint64_t> lengths() const {
    std::vector<uint64_t> list;
    for (const TransformAxis& axis : axes) list.push_back(axis.length);
    return list;
  }

  // Of one transform.
  uint64_t points() const {
    uint64_t product = 1;
    for (const TransformAxis& axis : axes) product *= axis.length;
    return product;
  }

  uint64_t transforms() const {
    uint64_t product = 1;
    for (const BatchAxis& axis : batches) product *= axis.count;
    return product;
  }

  // Those that are read or written, where `Side::bytes` also counts gaps.
  uint64_t touched_bytes(int end) const {
    uint64_t bytes = transforms() * sides[end].type->bytes;
    for (const TransformAxis& axis : axes) bytes *= axis.stored[end];
    return bytes < sides[end].bytes ? bytes : sides[end].bytes;
  }
};

}  // namespace cubutterfly
