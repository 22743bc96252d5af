// The calls on descriptors. Each checks all its arguments first, so a failed one changes nothing.
#include <algorithm>
#include <cmath>

#include "api/boundary.h"
#include "catalog_tables.h"

using namespace cubutterfly;

namespace {

constexpr size_t kMaxListLength = 1 << 16;

template <class Enum>
Enum in_range(const Enum& value, Enum last, const char* name) {
  require(code_of(value) >= 0 && code_of(value) <= last, code_of(value), " is no ", name);
  return value;
}

template <class Enum>
Enum in_table(const Enum& value, const auto& table, const char* name) {
  const auto has_code = [&](const auto& entry) { return entry.code == code_of(value); };
  require(std::ranges::any_of(table, has_code), code_of(value), " is no ", name);
  return value;
}

uint32_t checked_axis(uint32_t axis) {
  require(axis <= 1, "the axis is ", axis, ", not 0 or 1");
  return axis;
}

template <class Item>
std::vector<Item> copy_list(const Item* items, size_t count) {
  require(count >= 1 && count <= kMaxListLength, "the count is ", count, ", not 1 to ",
          kMaxListLength);
  return {items, items + count};
}

Extents copy_axes(const size_t* values, uint32_t rank) {
  return {values[0], rank == 2 ? values[1] : 1};
}

void set_moduli(Descriptor& descriptor, const uint64_t* moduli, size_t count, uint32_t word_bits) {
  require(word_bits == 32 || word_bits == 64, "word_bits is ", word_bits, ", not 32 or 64");
  descriptor.moduli = copy_list(moduli, count);
  descriptor.word_bits = word_bits;
}

}  // namespace

cubutterflyStatus_t cubutterflyCreateDescriptor(cubutterflyDescriptor_t* descriptor) {
  return guard(__func__, [&] {
    cubutterflyDescriptor_t& created = *NON_NULL(descriptor);
    created = new cubutterflyDescriptor;
  });
}

cubutterflyStatus_t cubutterflyDestroyDescriptor(cubutterflyDescriptor_t descriptor) {
  return guard(__func__, [&] { delete descriptor; });
}

cubutterflyStatus_t cubutterflySetOperator(cubutterflyDescriptor_t descriptor,
                                           cubutterflyOperator_t op) {
  return guard(__func__, [&] { NON_NULL(descriptor)->op = in_table(op, kOperators, "operator"); });
}

cubutterflyStatus_t cubutterflySetDataType(cubutterflyDescriptor_t descriptor,
                                           cubutterflyDataType_t storage,
                                           cubutterflyComputeType_t compute) {
  return guard(__func__, [&] {
    in_range(compute, CUBUTTERFLY_COMPUTE_UINT64, "compute type");
    NON_NULL(descriptor)->storage = in_table(storage, kStorages, "data type");
    descriptor->compute = compute;
  });
}

cubutterflyStatus_t cubutterflySetShape(cubutterflyDescriptor_t descriptor, uint32_t rank,
                                        const size_t* extents, size_t batch) {
  return guard(__func__, [&] {
    require(rank == 1 || rank == 2, "the rank is ", rank, ", not 1 or 2");
    const Extents shape = copy_axes(NON_NULL(extents), rank);
    require(shape[0] != 0 && shape[1] != 0, "an extent is 0");
    require(batch != 0, "the batch is 0");
    NON_NULL(descriptor)->rank = rank;
    descriptor->extents = shape;
    descriptor->batch = batch;
    descriptor->inner_batch = 1;
    descriptor->input = descriptor->output = {};
  });
}

cubutterflyStatus_t cubutterflySetStrides(cubutterflyDescriptor_t descriptor,
                                          const size_t* input_strides, size_t input_batch_stride,
                                          const size_t* output_strides,
                                          size_t output_batch_stride) {
  return guard(__func__, [&] {
    const uint32_t rank = NON_NULL(descriptor)->rank;
    const Extents input = copy_axes(NON_NULL(input_strides), rank);
    const Extents output = copy_axes(NON_NULL(output_strides), rank);
    descriptor->input = {input, descriptor->input.inner, input_batch_stride};
    descriptor->output = {output, descriptor->output.inner, output_batch_stride};
  });
}

cubutterflyStatus_t cubutterflySetInnerBatch(cubutterflyDescriptor_t descriptor, size_t count,
                                             size_t input_stride, size_t output_stride) {
  return guard(__func__, [&] {
    require(count != 0, "the inner batch is 0");
    NON_NULL(descriptor)->inner_batch = count;
    descriptor->input.inner = input_stride;
    descriptor->output.inner = output_stride;
  });
}

cubutterflyStatus_t cubutterflySetDirection(cubutterflyDescriptor_t descriptor,
                                            cubutterflyDirection_t direction,
                                            int normalize_inverse) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->inverse = in_range(direction, CUBUTTERFLY_DIRECTION_INVERSE, "direction");
    descriptor->normalize_inverse = normalize_inverse != 0;
  });
}

cubutterflyStatus_t cubutterflySetPlacement(cubutterflyDescriptor_t descriptor,
                                            cubutterflyPlacement_t placement) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->in_place =
        in_range(placement, CUBUTTERFLY_PLACEMENT_IN_PLACE, "placement");
  });
}

cubutterflyStatus_t cubutterflySetLengthMode(cubutterflyDescriptor_t descriptor,
                                             cubutterflyLengthMode_t mode) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->embedded =
        in_range(mode, CUBUTTERFLY_LENGTH_ZERO_EXTENDED_EMBEDDING, "length mode");
  });
}

cubutterflyStatus_t cubutterflySetSpectrumOrder(cubutterflyDescriptor_t descriptor,
                                                cubutterflySpectrumOrder_t order) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->bit_reversed =
        in_range(order, CUBUTTERFLY_ORDER_BIT_REVERSED, "spectrum order");
  });
}

cubutterflyStatus_t cubutterflySetAlgorithmPolicy(cubutterflyDescriptor_t descriptor,
                                                  cubutterflyAlgorithmPolicy_t policy,
                                                  const char* explicit_algorithm) {
  return guard(__func__, [&] {
    in_range(policy, CUBUTTERFLY_ALGORITHM_EXPLICIT, "algorithm policy");
    const bool named = policy == CUBUTTERFLY_ALGORITHM_EXPLICIT;
    require(!named || *NON_NULL(explicit_algorithm) != '\0', "the algorithm's name is empty");
    NON_NULL(descriptor)->algorithm = named ? explicit_algorithm : "";
    descriptor->policy = policy;
  });
}

cubutterflyStatus_t cubutterflySetModulus(cubutterflyDescriptor_t descriptor, uint64_t modulus,
                                          uint32_t word_bits) {
  return guard(__func__, [&] { set_moduli(*NON_NULL(descriptor), &modulus, 1, word_bits); });
}

cubutterflyStatus_t cubutterflySetModuli(cubutterflyDescriptor_t descriptor, const uint64_t* moduli,
                                         size_t count, uint32_t word_bits) {
  return guard(__func__,
               [&] { set_moduli(*NON_NULL(descriptor), NON_NULL(moduli), count, word_bits); });
}

cubutterflyStatus_t cubutterflySetRoots(cubutterflyDescriptor_t descriptor, uint32_t axis,
                                        const uint64_t* roots, size_t count) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->roots[checked_axis(axis)] =
        count != 0 ? copy_list(NON_NULL(roots), count) : std::vector<uint64_t>{};
  });
}

cubutterflyStatus_t cubutterflySetStageMatrices(cubutterflyDescriptor_t descriptor, uint32_t axis,
                                                const cubutterflyMatrix2x2_t* matrices,
                                                size_t count) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->matrices[checked_axis(axis)] = copy_list(NON_NULL(matrices), count);
  });
}

cubutterflyStatus_t cubutterflySetScale(cubutterflyDescriptor_t descriptor, double scale) {
  return guard(__func__, [&] {
    require(std::isfinite(scale), "the scale ", scale, " is not finite");
    NON_NULL(descriptor)->scale = scale;
  });
}

cubutterflyStatus_t cubutterflySetConvolution(cubutterflyDescriptor_t descriptor, size_t spectra) {
  return guard(__func__, [&] { NON_NULL(descriptor)->spectra = spectra; });
}
