// The calls on descriptors. Each checks all its arguments first, so a failed one changes nothing.
#include <algorithm>
#include <cmath>

#include "api/boundary.h"
#include "catalog_tables.h"
#include "field_table.h"

using namespace cubutterfly;

namespace {

constexpr size_t kMaxListLength = 1 << 16;

template <class Enum>
Enum in_range(const Enum& value, Enum last, const char* name) {
  require(code_of(value) >= 0 && code_of(value) <= last, code_of(value), " is no ", name);
  return value;
}

uint32_t checked_axis(uint32_t axis) {
  require(axis < CUBUTTERFLY_MAX_EXECUTION_RANK, "the axis is ", axis, ", not 0 to ",
          CUBUTTERFLY_MAX_EXECUTION_RANK - 1);
  return axis;
}

template <class Item>
std::vector<Item> copy_list(const Item* items, size_t count) {
  require(count >= 1 && count <= kMaxListLength, "the count is ", count, ", not 1 to ",
          kMaxListLength);
  return {items, items + count};
}

// Empty for null.
template <class Item>
std::vector<Item> copy_axes(const Item* values, size_t rank) {
  return {values, values + (values != nullptr ? rank : 0)};
}

std::vector<uint64_t> copy_extents(const size_t* values, size_t rank) {
  std::vector<uint64_t> extents = copy_axes(values, rank);
  require(std::ranges::count(extents, 0) == 0, "an extent is 0");
  return extents;
}

std::vector<cubutterflyLogicalOrder_t> copy_orders(const cubutterflyLogicalOrder_t* values,
                                                   size_t rank) {
  std::vector<cubutterflyLogicalOrder_t> orders;
  for (size_t axis = 0; values != nullptr && axis < rank; ++axis) {
    orders.push_back(in_range(values[axis], CUBUTTERFLY_ORDER_BIT_REVERSED, "logical order"));
  }
  return orders;
}

cubutterflyStatus_t set_scale(const char* function, Descriptor* descriptor, double scale) {
  return guard(function, [&] {
    require(std::isfinite(scale), "the scale ", scale, " is not finite");
    NON_NULL(descriptor)->scale = scale;
  });
}

void set_moduli(Descriptor& descriptor, const uint64_t* moduli, size_t count, uint32_t word_bits) {
  require(word_bits == 32 || word_bits == 64, "word_bits is ", word_bits, ", not 32 or 64");
  descriptor.moduli = copy_list(moduli, count);
  descriptor.word_bits = word_bits;
  descriptor.field = nullptr;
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
    descriptor->stored_types.reset();
  });
}

cubutterflyStatus_t cubutterflySetStoredTypes(cubutterflyDescriptor_t descriptor,
                                              cubutterflyDataType_t input,
                                              cubutterflyDataType_t output) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->stored_types = {in_table(input, kStorages, "data type"),
                                          in_table(output, kStorages, "data type")};
  });
}

cubutterflyStatus_t cubutterflySetFftTransformType(cubutterflyDescriptor_t descriptor,
                                                   cubutterflyFftTransformType_t type) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->fft_type = in_range(type, CUBUTTERFLY_FFT_C2R, "FFT transform type");
  });
}

cubutterflyStatus_t cubutterflySetShape(cubutterflyDescriptor_t descriptor, uint32_t rank,
                                        const size_t* extents, size_t batch) {
  return guard(__func__, [&] {
    require(rank >= 1 && rank <= CUBUTTERFLY_MAX_EXECUTION_RANK, "the rank is ", rank,
            ", not 1 to ", CUBUTTERFLY_MAX_EXECUTION_RANK);
    std::vector<uint64_t> shape = copy_extents(NON_NULL(extents), rank);
    require(batch != 0, "the batch is 0");
    NON_NULL(descriptor)->extents = std::move(shape);
    descriptor->batch = batch;
    descriptor->inner_batch = 1;
    descriptor->strides = {};
    descriptor->layout.reset();
    descriptor->stored_extents = {};
    descriptor->orders = {};
  });
}

cubutterflyStatus_t cubutterflySetStoredExtents(cubutterflyDescriptor_t descriptor,
                                                const size_t* input_extents,
                                                const size_t* output_extents) {
  return guard(__func__, [&] {
    const size_t rank = NON_NULL(descriptor)->extents.size();
    descriptor->stored_extents = {copy_extents(input_extents, rank),
                                  copy_extents(output_extents, rank)};
  });
}

cubutterflyStatus_t cubutterflySetLayout(cubutterflyDescriptor_t descriptor,
                                         const int64_t* input_strides,
                                         const int64_t* output_strides,
                                         const cubutterflyBatchAxis_t* batch_axes,
                                         uint32_t batch_rank) {
  return guard(__func__, [&] {
    const size_t rank = NON_NULL(descriptor)->extents.size();
    require(batch_rank <= CUBUTTERFLY_MAX_BATCH_RANK, "the batch rank is ", batch_rank,
            ", past the limit of ", CUBUTTERFLY_MAX_BATCH_RANK);
    FreeLayout layout{{copy_axes(input_strides, rank), copy_axes(output_strides, rank)},
                      copy_axes(batch_rank != 0 ? NON_NULL(batch_axes) : nullptr, batch_rank)};
    for (const auto& axis : layout.batches)
      require(axis.count != 0, "a batch axis has a count of 0");
    descriptor->layout = std::move(layout);
  });
}

cubutterflyStatus_t cubutterflySetStrides(cubutterflyDescriptor_t descriptor,
                                          const size_t* input_strides, size_t input_batch_stride,
                                          const size_t* output_strides,
                                          size_t output_batch_stride) {
  return guard(__func__, [&] {
    const size_t rank = NON_NULL(descriptor)->extents.size();
    Both<Strides>& strides = descriptor->strides;
    strides = {
        Strides{copy_axes(NON_NULL(input_strides), rank), strides[0].inner, input_batch_stride},
        Strides{copy_axes(NON_NULL(output_strides), rank), strides[1].inner, output_batch_stride}};
    descriptor->layout.reset();
  });
}

cubutterflyStatus_t cubutterflySetInnerBatch(cubutterflyDescriptor_t descriptor, size_t count,
                                             size_t input_stride, size_t output_stride) {
  return guard(__func__, [&] {
    require(count != 0, "the inner batch is 0");
    NON_NULL(descriptor)->inner_batch = count;
    descriptor->strides[0].inner = input_stride;
    descriptor->strides[1].inner = output_stride;
    descriptor->layout.reset();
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
    NON_NULL(descriptor)->spectrum_order =
        in_range(order, CUBUTTERFLY_ORDER_BIT_REVERSED, "spectrum order");
  });
}

cubutterflyStatus_t cubutterflySetLogicalOrders(cubutterflyDescriptor_t descriptor,
                                                const cubutterflyLogicalOrder_t* input_orders,
                                                const cubutterflyLogicalOrder_t* output_orders) {
  return guard(__func__, [&] {
    const size_t rank = NON_NULL(descriptor)->extents.size();
    descriptor->orders = {copy_orders(input_orders, rank), copy_orders(output_orders, rank)};
    // With neither list the call would leave no trace, and a field's default order would stay.
    if (input_orders == nullptr && output_orders == nullptr) {
      descriptor->orders[0].assign(rank, CUBUTTERFLY_ORDER_NATURAL);
    }
  });
}

cubutterflyStatus_t cubutterflySetClusterLimit(cubutterflyDescriptor_t descriptor,
                                               uint32_t blocks) {
  return guard(__func__, [&] { NON_NULL(descriptor)->cluster_limit = blocks; });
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

cubutterflyStatus_t cubutterflySetField(cubutterflyDescriptor_t descriptor, const char* name) {
  return guard(__func__, [&] {
    const std::string_view wanted = NON_NULL(name);
    const auto field = std::ranges::find(kFields, wanted, &FieldInfo::name);
    std::vector<std::string_view> names;
    for (const FieldInfo& known : kFields) names.push_back(known.name);
    require(field != kFields.end(), "no field is named ", wanted.substr(0, 100),
            "; these are: ", join(names, ", "));
    NON_NULL(descriptor)->field = &*field;
  });
}

cubutterflyStatus_t cubutterflySetShifts(cubutterflyDescriptor_t descriptor, uint32_t axis,
                                         const uint64_t* shifts, size_t count) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->shifts[checked_axis(axis)] =
        count != 0 ? copy_list(NON_NULL(shifts), count) : std::vector<uint64_t>{};
  });
}

cubutterflyStatus_t cubutterflySetExtension(cubutterflyDescriptor_t descriptor, size_t blowup) {
  return guard(__func__, [&] {
    require(blowup == 0 || std::has_single_bit(blowup), "the blowup ", blowup,
            " is no power of two");
    NON_NULL(descriptor)->blowup = blowup;
  });
}

cubutterflyStatus_t cubutterflySetElementwise(cubutterflyDescriptor_t descriptor,
                                              cubutterflyElementwise_t operation) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->elementwise =
        in_range(operation, CUBUTTERFLY_ELEMENTWISE_SUBTRACT, "elementwise operation");
  });
}

cubutterflyStatus_t cubutterflySetStageMatrices(cubutterflyDescriptor_t descriptor, uint32_t axis,
                                                const cubutterflyMatrix2x2_t* matrices,
                                                size_t count) {
  return guard(__func__, [&] {
    std::vector<StageMatrix> stages;
    for (const auto& m : copy_list(NON_NULL(matrices), count)) {
      stages.push_back({m.m00, m.m01, m.m10, m.m11});
    }
    NON_NULL(descriptor)->matrices[checked_axis(axis)] = std::move(stages);
  });
}

cubutterflyStatus_t cubutterflySetComplexStageMatrices(cubutterflyDescriptor_t descriptor,
                                                       uint32_t axis, const double* entries,
                                                       size_t count) {
  return guard(__func__, [&] {
    const auto* stages = reinterpret_cast<const StageMatrix*>(NON_NULL(entries));
    NON_NULL(descriptor)->matrices[checked_axis(axis)] = copy_list(stages, count);
  });
}

cubutterflyStatus_t cubutterflySetScale(cubutterflyDescriptor_t descriptor, double scale) {
  return set_scale(__func__, descriptor, scale);
}

cubutterflyStatus_t cubutterflySetOutputScale(cubutterflyDescriptor_t descriptor, double scale) {
  return set_scale(__func__, descriptor, scale);
}

cubutterflyStatus_t cubutterflySetFftOutputScale(cubutterflyDescriptor_t descriptor, double scale) {
  return set_scale(__func__, descriptor, scale);
}

cubutterflyStatus_t cubutterflySetConvolution(cubutterflyDescriptor_t descriptor, size_t spectra) {
  return guard(__func__, [&] { NON_NULL(descriptor)->spectra = spectra; });
}
