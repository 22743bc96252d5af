#include "pipelines/pipeline.h"

#include <numeric>

#include "checking/checking.h"
#include "pipeline_tables.h"
#include "selection/candidates.h"
#include "sizes.h"

namespace cubutterfly::pipelines {
namespace {

static_assert(kMaxArrays <= kMaxOperandArrays && kMaxScalars <= kMaxOperandScalars);

double count_steps(const Binding& binding, const std::vector<Step>& results) {
  return std::ranges::count_if(binding.ancestry(results), [&](Step step) {
    return !binding.node(step).is_size() && !binding.node(step).arguments.empty();
  });
}

// The temporaries come first in the workspace.
class WithReductions final : public Executable {
 public:
  WithReductions(std::unique_ptr<Executable> transform, std::unique_ptr<Executable> reductions,
                 uint64_t temporary_bytes)
      : transform_(std::move(transform)),
        reductions_(std::move(reductions)),
        temporary_bytes_(temporary_bytes) {}

  uint64_t workspace_bytes() const override {
    return temporary_bytes_ + transform_->workspace_bytes();
  }
  uint64_t table_bytes() const override { return transform_->table_bytes(); }
  bool is_one_kernel() const override { return false; }
  bool is_resizable() const override { return transform_->is_resizable(); }

  std::vector<std::string_view> kernel_sources() const override {
    std::vector<std::string_view> sources = transform_->kernel_sources();
    std::ranges::copy(reductions_->kernel_sources(), std::back_inserter(sources));
    return sources;
  }

  void enqueue(const Job& job, CUstream stream) const override {
    Job own = job;
    own.workspace += temporary_bytes_;
    transform_->enqueue(own, stream);
    reductions_->enqueue(own, stream);
  }

 private:
  std::unique_ptr<Executable> transform_, reductions_;
  uint64_t temporary_bytes_;
};

Space checked_space_of(const Binding& binding) {
  Space space = space_of(binding);
  prove_bounds(binding);
  prove_coverage(binding);
  return space;
}

Workload checked_transform(const Binding& binding, const Descriptor& described) {
  Workload workload = check_workload(described);
  if (std::ranges::any_of(workload.axes, &TransformAxis::in_pairs))
    binding.refuse("would need the incomplete NTT of ", workload.field->name,
                   ", which has no ends");
  return workload;
}

}  // namespace

void check_pipeline(const Descriptor& descriptor) {
  const Binding binding(descriptor);
  const Space space = checked_space_of(binding);
  if (binding.field) checked_transform(binding, describe(binding, space, descriptor));
}

Pipeline::Pipeline(const Descriptor& descriptor, const cuda::Target& target, bool may_fuse)
    : program_(descriptor.pipeline.program), binding_(descriptor) {
  if (descriptor.policy == CUBUTTERFLY_ALGORITHM_MEASURE) {
    throw Error(CUBUTTERFLY_STATUS_NOT_SUPPORTED,
                "a pipeline cannot be measured; use the DEFAULT or EXPLICIT policy");
  }
  const Space space = checked_space_of(binding_);
  if (const auto fused = may_fuse ? fused_space_of(binding_) : std::nullopt) {
    take(*fused, descriptor);
    const Candidates candidates(workload_, target);
    const bool is_named = descriptor.policy == CUBUTTERFLY_ALGORITHM_EXPLICIT;
    if (!(is_named ? candidates.resolve(descriptor.algorithm) : candidates.ranked()).empty())
      return;
  }
  take(space, descriptor);
  for (size_t number = 0; number < binding_.arrays.size(); ++number) {
    if (program_->arrays[number].role != Role::kTemporary) continue;
    temporaries_[number] = temporary_bytes_;
    temporary_bytes_ += round_up(binding_.arrays[number].end, kAreaAlignment);
  }
}

void Pipeline::take(const Space& space, const Descriptor& given) {
  descriptor_ = describe(binding_, space, given);
  workload_ = checked_transform(binding_, descriptor_);
  is_resizable_ = !space.outer.empty() && space.outer.front().batch_axis == 0;
  ends_ = write_ends(binding_, space);
  streamed_bytes_ = streamed_bytes(binding_, space);
  std::vector<Step> stored;
  for (const Write& write : program_->stores)
    std::ranges::copy(steps_of(write), std::back_inserter(stored));
  const Both<double> bytes = moved_bytes(binding_, space);
  workload_.ends = std::make_shared<const Ends>(
      Ends{ends_.source,
           {count_steps(binding_, {program_->load[0], program_->load[1]}),
            count_steps(binding_, stored)},
           {bytes[0] / workload_.touched_bytes(0), bytes[1] / workload_.touched_bytes(1)},
           std::reduce(streamed_bytes_.begin(), streamed_bytes_.end()),
           static_cast<uint64_t>(space.unit_lanes),
           ends_.unit_bytes,
           ends_.piece_sizes});
  for (Side& side : workload_.sides) side.programmed = true;
  for (uint32_t number = 0; TransformAxis & axis : workload_.axes) axis.number = number++;
}

std::unique_ptr<Executable> Pipeline::completed(std::unique_ptr<Executable> transform,
                                                const cuda::Target& target) const {
  if (ends_.launches.empty() && temporary_bytes_ == 0) return transform;
  Schedule schedule;
  std::vector<uint32_t> blocks;
  for (const Launch& launch : ends_.launches) {
    const std::string source = text(
        "#include \"reductions.cuh\"\n\n", ends_.source, "\nKERNEL(reduce, ", kReductionThreads,
        ", 1, Operands) {\n  const Operands& operands = arguments;\n", launch.source, "}\n");
    schedule.kernels.push_back(
        {.symbol = "reduce", .source = source, .threads = kReductionThreads});
    blocks.push_back(launch.blocks);
  }
  schedule.launcher = [blocks, rows = descriptor_.layout->batches.front().count](const Job& job,
                                                                                 Queue& queue) {
    Operands operands = *job.operands;
    for (size_t kernel = 0; kernel < blocks.size(); ++kernel)
      queue.launch(kernel, static_cast<uint32_t>(blocks[kernel] * job.batch / rows), &operands);
  };
  auto reductions = load_schedule(std::move(schedule), target);
  if (!reductions) fail_in_backend(target.device.name, " cannot place the kernels that reduce");
  return std::make_unique<WithReductions>(std::move(transform), std::move(reductions),
                                          temporary_bytes_);
}

Operands Pipeline::operands(const void* const* arrays, const double* scalars, void* workspace,
                            uint64_t batch) const {
  Operands operands{};
  const uint64_t dropped = binding_.first_batch - batch;
  std::ranges::copy(ends_.numbers, operands.numbers);
  const size_t reals = binding_.field ? 0 : program_->scalars.size();
  require(scalars != nullptr || reals == 0, "the scalars are null");
  for (size_t number = 0; number < reals; ++number) {
    operands.single_scalars[number] =
        static_cast<float>(operands.scalars[number] = scalars[number]);
  }
  const auto address = [&](size_t number) { return reinterpret_cast<uint64_t>(arrays[number]); };
  for (size_t number = 0; number < binding_.arrays.size(); ++number) {
    const Array& array = program_->arrays[number];
    const BoundArray& bound = binding_.arrays[number];
    if (array.role == Role::kTemporary) break;
    const auto [lowest, end] = bound.span_without(dropped);
    operands.streamed_bytes[number] = std::min<uint64_t>(streamed_bytes_[number], end);
    require(arrays[number] != nullptr || end == 0, "the pointer of ", array.name, " is null");
    const uint32_t alignment = workload_.alignment_of(*bound.type);
    require(address(number) % alignment == 0, "the pointer of ", array.name, " is not aligned to ",
            alignment, " bytes");
    for (size_t other = 0; array.role == Role::kOutput && end != 0 && other < number; ++other) {
      const auto theirs = binding_.arrays[other].span_without(dropped);
      require(theirs.end == 0 || address(number) + end <= address(other) + theirs.lowest ||
                  address(other) + theirs.end <= address(number) + lowest,
              array.name, " overlaps ", program_->arrays[other].name);
    }
    operands.arrays[number] = const_cast<void*>(arrays[number]);
    operands.misaligned |= address(number) % kVectorBytes != 0;
  }
  for (const auto& [number, offset] : temporaries_) {
    operands.arrays[number] =
        reinterpret_cast<void*>(reinterpret_cast<uint64_t>(workspace) + offset);
  }
  return operands;
}

}  // namespace cubutterfly::pipelines
