// The calls that describe and launch pipelines.
#include <algorithm>

#include "api/boundary.h"
#include "catalog_tables.h"
#include "pipelines/pipeline.h"

using namespace cubutterfly;

namespace {

const pipelines::Program& program_of(const Descriptor& descriptor) {
  require(descriptor.pipeline.program != nullptr,
          "the descriptor has no pipeline; call cubutterflySetPipeline first");
  return *descriptor.pipeline.program;
}

size_t callers_array(const pipelines::Program& program, const char* name) {
  const size_t number = program.array_named(name);
  require(program.arrays[number].role != pipelines::Role::kTemporary, name, " is a temporary of ",
          program.name);
  return number;
}

}  // namespace

cubutterflyStatus_t cubutterflySetPipeline(cubutterflyDescriptor_t descriptor, const char* name) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->pipeline = {name != nullptr ? pipelines::built_in_program(name)
                                                      : nullptr};
  });
}

cubutterflyStatus_t cubutterflyLoadPipeline(cubutterflyDescriptor_t descriptor, const char* text) {
  return guard(__func__, [&] {
    NON_NULL(descriptor)->pipeline = {pipelines::parse_program(NON_NULL(text))};
  });
}

cubutterflyStatus_t cubutterflySetPipelineSize(cubutterflyDescriptor_t descriptor, const char* name,
                                               int64_t value) {
  return guard(__func__, [&] {
    const pipelines::Step size =
        program_of(*NON_NULL(descriptor)).step_named("size", NON_NULL(name));
    require(magnitude(value) < uint64_t{1} << 62, name, " is past the limit of 2^62");
    descriptor->pipeline.sizes[size] = value;
  });
}

cubutterflyStatus_t cubutterflySetPipelineResidue(cubutterflyDescriptor_t descriptor,
                                                  const char* name, const uint64_t* limbs,
                                                  size_t count) {
  return guard(__func__, [&] {
    const pipelines::Program& program = program_of(*NON_NULL(descriptor));
    require(program.is_modular(), program.name, " is not modular, so a launch takes its scalars");
    const pipelines::Step scalar = program.step_named("scalar", NON_NULL(name));
    require(count >= 1 && count <= Natural::kLimbs, name, " has ", count, " limbs, not 1 to ",
            Natural::kLimbs);
    descriptor->pipeline.residues[scalar] = Natural::of(std::span(NON_NULL(limbs), count));
  });
}

cubutterflyStatus_t cubutterflySetPipelineArray(cubutterflyDescriptor_t descriptor,
                                                const char* name, cubutterflyDataType_t type,
                                                uint32_t rank, const size_t* shape,
                                                const int64_t* strides) {
  return guard(__func__, [&] {
    const size_t number = callers_array(program_of(*NON_NULL(descriptor)), NON_NULL(name));
    in_table(type, kStorages, "data type");
    require(rank <= CUBUTTERFLY_MAX_BATCH_RANK, "the rank ", rank, " is past the limit of ",
            CUBUTTERFLY_MAX_BATCH_RANK);
    if (rank != 0) NON_NULL(shape);
    pipelines::GivenArray array{
        type, {shape, shape + rank}, {strides, strides + (strides ? rank : 0)}};
    require(std::ranges::all_of(array.shape, [](size_t extent) { return extent >> 62 == 0; }),
            "an extent of ", name, " is past the limit of 2^62");
    descriptor->pipeline.arrays[number] = std::move(array);
  });
}

cubutterflyStatus_t cubutterflyCheckPipeline(cubutterflyDescriptor_t descriptor) {
  return guard(__func__, [&] {
    program_of(*NON_NULL(descriptor));
    pipelines::check_pipeline(*descriptor);
  });
}

cubutterflyStatus_t cubutterflyPlanGetPipelineArray(cubutterflyPlan_t plan, const char* name,
                                                    cubutterflyDataType_t* type, uint32_t* rank,
                                                    size_t* shape) {
  return guard(__func__, [&] {
    const pipelines::Binding& binding = NON_NULL(plan)->pipeline().binding();
    const pipelines::BoundArray& array =
        binding.arrays[callers_array(binding.program, NON_NULL(name))];
    require(*NON_NULL(rank) >= array.shape.size(), "there is room for ", *rank, " extents, but ",
            name, " has ", array.shape.size());
    NON_NULL(shape);
    *NON_NULL(type) = array.type->code;
    *rank = static_cast<uint32_t>(array.shape.size());
    std::ranges::copy(array.shape, shape);
  });
}

cubutterflyStatus_t cubutterflyLaunchPipeline(cubutterflyPlan_t plan, const void* const* arrays,
                                              const double* scalars, void* workspace,
                                              size_t workspace_bytes, cudaStream_t stream,
                                              size_t batch) {
  return guard(__func__, [&] {
    NON_NULL(plan)->launch_pipeline(NON_NULL(arrays), scalars, workspace, workspace_bytes, stream,
                                    batch);
  });
}
