#include "plan.h"

#include <cmath>

#include "checking/checking.h"
#include "error.h"
#include "pipelines/pipeline.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

constexpr uint32_t kWorkspaceAlignment = 16;

cuda::Target current_target(const Descriptor& descriptor) {
  const CUcontext context = cuda::choose_context();
  cuda::Target target{context, cuda::describe_device(context)};
  if (descriptor.cluster_limit != 0) {
    target.device.max_cluster = std::min(target.device.max_cluster, descriptor.cluster_limit);
  }
  return target;
}

std::unique_ptr<pipelines::Pipeline> pipeline_of(const Descriptor& descriptor, bool may_fuse) {
  if (!descriptor.pipeline.program) return nullptr;
  return std::make_unique<pipelines::Pipeline>(descriptor, current_target(descriptor), may_fuse);
}

uint64_t first_batch_of(const Descriptor& descriptor) {
  if (!descriptor.layout) return descriptor.batch;
  return descriptor.layout->batches.empty() ? 1 : descriptor.layout->batches.front().count;
}

std::string name_of(const Workload& workload, const Selection& selection) {
  const PlanKind kind = kind_of(workload);
  std::string name(selection.algorithm.id());
  if (kind == PlanKind::kExact && selection.algorithm.is_cufft()) return "cufft-direct";
  if (kind != PlanKind::kComposite) return name;

  if (workload.rank() > 1) name = text("rank", workload.rank(), "[", name, "]");
  if (workload.embedded) name = text("zero-extended[", name, "]");
  if (!workload.output().packed || !workload.is_whole(1)) return name;
  const Executable& executable = *selection.executable;
  const bool fused = workload.embedded && !workload.inverse && executable.is_one_kernel() &&
                     executable.workspace_bytes() == 0;
  return text(name, "+direct-output", fused ? "+fused-input" : "");
}

// A misaligned access would ruin the caller's whole context.
CUdeviceptr aligned(const void* pointer, uint32_t alignment, const char* name) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  require((address & (alignment - 1)) == 0, "the ", name, " pointer is not aligned to ", alignment,
          " bytes");
  return address;
}

void check_workspace(const void* workspace, size_t bytes, uint64_t needed) {
  require(workspace != nullptr, "the workspace is null, but the plan needs ", needed, " bytes");
  require(bytes >= needed, "the workspace has ", bytes, " bytes, but the plan needs ", needed);
  aligned(workspace, kWorkspaceAlignment, "workspace");
}

}  // namespace

Plan::Plan(const Handle& handle, const Descriptor& descriptor)
    : pipeline_(pipeline_of(descriptor, true)),
      workload_(pipeline_ ? pipeline_->workload() : check_workload(descriptor)),
      batch_(pipeline_ ? pipeline_->binding().first_batch : first_batch_of(descriptor)) {
  const cuda::Target target = current_target(descriptor);
  if (descriptor.policy == CUBUTTERFLY_ALGORITHM_EXPLICIT &&
      !is_known_algorithm(descriptor.algorithm)) {
    reject("no algorithm has the ID ", descriptor.algorithm,
           "; these serve this workload: ", join(Candidates(workload_, target).ids(), ", "));
  }
  const cuda::SetupScope scope(target.context);
  // A local until nothing can fail, so that it is always freed in its context.
  Selection selection = select(handle, pipeline_ ? pipeline_->descriptor() : descriptor,
                               Candidates(workload_, target));
  if (pipeline_)
    selection.executable = pipeline_->completed(std::move(selection.executable), target);
  name_ = name_of(workload_, selection);
  if (const PlanKind kind = kind_of(workload_); kind != PlanKind::kDirect) {
    handle.inform(kind == PlanKind::kExact ? "algorithm-selection" : "composite-selection",
                  text(name_, ": ", selection.reason));
  }
  context_ = target.context;
  selection_ = std::move(selection);
}

Plan::~Plan() {
  const cuda::SetupScope scope(context_);
  selection_.executable.reset();
}

std::vector<uint64_t> Plan::physical_extents() const {
  std::vector<uint64_t> lengths = workload_.lengths();
  if (is_modular_bluestein(workload_) || selection_.algorithm.named_as_bluestein) {
    for (uint64_t& length : lengths) length = bluestein_length(length);
  }
  return lengths;
}

uint64_t Plan::least_batch() const {
  const bool resizes =
      selection_.executable->is_resizable() && (!pipeline_ || pipeline_->is_resizable());
  return resizes ? 1 : batch_;
}

uint64_t Plan::checked_batch(uint64_t given) const {
  const uint64_t batch = given != 0 ? given : batch_;
  require(batch >= least_batch() && batch <= batch_, "the batch is ", batch,
          ", but the plan takes ", least_batch(), " to ", batch_);
  return batch;
}

const pipelines::Pipeline& Plan::pipeline() const {
  require(pipeline_ != nullptr, "the plan is no pipeline's");
  return *pipeline_;
}

void Plan::launch_pipeline(const void* const* arrays, const double* scalars, void* workspace,
                           size_t workspace_bytes, CUstream stream, uint64_t batch) const {
  batch = checked_batch(batch);
  const Operands operands = pipeline().operands(arrays, scalars, workspace, batch);
  const uint64_t rows = first_batch_of(pipeline_->descriptor());
  const Executable& executable = *selection_.executable;
  const uint64_t needed = executable.workspace_bytes();
  if (needed != 0) check_workspace(workspace, workspace_bytes, needed);
  const cuda::ContextScope scope(context_);
  executable.enqueue({.workspace = reinterpret_cast<CUdeviceptr>(workspace),
                      .batch = rows * batch / batch_,
                      .operands = &operands},
                     stream);
}

void Plan::launch(const Call& call) const {
  require(!pipeline_, "the plan is a pipeline's; call cubutterflyLaunchPipeline");
  const Executable& executable = *selection_.executable;
  require((call.input == call.output) == workload_.in_place,
          workload_.in_place ? "an in-place plan needs input == output"
                             : "an out-of-place plan needs input != output");
  const uint64_t needed = executable.workspace_bytes();
  if (needed != 0) check_workspace(call.workspace, call.workspace_bytes, needed);
  const uint64_t batch = checked_batch(call.batch);
  require(std::isfinite(call.scale), "the scale ", call.scale, " is not finite");
  require(call.scale == 1 || workload_.storage->kind != Kind::kInteger, workload_.op->name,
          " works on integers, so it takes no scale");
  const Job job{
      .input = aligned(call.input, workload_.alignment_of(*workload_.input().type), "input"),
      .output = aligned(call.output, workload_.alignment_of(*workload_.output().type), "output"),
      .workspace = reinterpret_cast<CUdeviceptr>(call.workspace),
      .spectra = aligned(call.spectra, workload_.alignment_of(workload_.spectra_type()), "spectra"),
      .batch = batch,
      .scale = call.scale};
  const cuda::ContextScope scope(context_);
  executable.enqueue(job, call.stream);
}

void Plan::bind_workspace(void* workspace, size_t bytes) {
  const uint64_t needed = selection_.executable->workspace_bytes();
  if (needed == 0) return;
  const bool unbinds = workspace == nullptr && kind_of(workload_) == PlanKind::kDirect &&
                       (bytes == 0 || workload_.op->ring != Ring::kModular);
  if (!unbinds) check_workspace(workspace, bytes, needed);
  workspace_ = workspace;
}

void Plan::execute(const void* input, const void* spectra, void* output, CUstream stream) const {
  require(!pipeline_, "the plan is a pipeline's; call cubutterflyLaunchPipeline");
  require((spectra != nullptr) == (workload_.spectra != 0),
          spectra != nullptr ? "the plan is no convolution; call cubutterflyExecute"
                             : "the plan is a convolution; call cubutterflyExecuteConvolution");
  const uint64_t needed = selection_.executable->workspace_bytes();
  require(workspace_ != nullptr || needed == 0, "the plan needs ", needed,
          " bytes of workspace; call cubutterflyPlanSetWorkspace");
  launch({input, spectra, output, workspace_, needed, stream});
}

std::string list_algorithms(const Descriptor& descriptor) {
  const auto pipeline = pipeline_of(descriptor, false);
  const Workload workload = pipeline ? pipeline->workload() : check_workload(descriptor);
  const cuda::Target target = current_target(descriptor);
  return join(Candidates(workload, target).ids(), "\n");
}

}  // namespace cubutterfly
