#include "plan.h"

#include "checking/checking.h"
#include "error.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

constexpr uint32_t kWorkspaceAlignment = 16;

cuda::Target current_target() {
  const CUcontext context = cuda::choose_context();
  return {context, cuda::describe_device(context)};
}

std::string name_of(const Workload& workload, const Selection& selection) {
  const PlanKind kind = kind_of(workload);
  std::string name(selection.algorithm.id());
  if (kind == PlanKind::kExact && selection.algorithm.variant == nullptr) return "cufft-direct";
  if (kind != PlanKind::kComposite) return name;

  if (workload.rank == 2) name = text("rank2[", name, "]");
  if (workload.embedded) name = text("zero-extended[", name, "]");
  if (!workload.output.packed || crops_output(workload)) return name;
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

}  // namespace

Plan::Plan(const Handle& handle, const Descriptor& descriptor)
    : workload_(check_workload(descriptor)) {
  if (descriptor.policy == CUBUTTERFLY_ALGORITHM_EXPLICIT) {
    require(is_known_algorithm(descriptor.algorithm), "no algorithm has the ID ",
            descriptor.algorithm, "; cubutterflyListAlgorithms gives those of a workload");
  }
  const cuda::Target target = current_target();
  const cuda::SetupScope scope(target.context);
  // A local until nothing can fail, so that it is always freed in its context.
  Selection selection = select(handle, descriptor, Candidates(workload_, target));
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

Extents Plan::physical_extents() const {
  const auto [rows, columns] = workload_.lengths;
  if (is_modular_bluestein(workload_) || selection_.algorithm.named_as_bluestein) {
    return {bluestein_length(rows), bluestein_length(columns)};
  }
  return workload_.lengths;
}

void Plan::bind_workspace(void* workspace, size_t bytes) {
  const uint64_t needed = selection_.executable->workspace_bytes();
  if (needed == 0) return;
  if (workspace == nullptr) {
    const bool unbinds = kind_of(workload_) == PlanKind::kDirect &&
                         (bytes == 0 || workload_.op->ring != Ring::kModular);
    require(unbinds, "the workspace is null, but the plan needs ", needed, " bytes");
  } else {
    require(bytes >= needed, "the workspace has ", bytes, " bytes, but the plan needs ", needed);
  }
  workspace_ = aligned(workspace, kWorkspaceAlignment, "workspace");
}

void Plan::execute(const void* input, const void* spectra, void* output, CUstream stream) const {
  const Executable& executable = *selection_.executable;
  require((spectra != nullptr) == (workload_.spectra != 0),
          spectra != nullptr ? "the plan is no convolution; call cubutterflyExecute"
                             : "the plan is a convolution; call cubutterflyExecuteConvolution");
  require((input == output) == workload_.in_place,
          workload_.in_place ? "an in-place plan needs input == output"
                             : "an out-of-place plan needs input != output");
  require(workspace_ != 0 || executable.workspace_bytes() == 0, "the plan needs ",
          executable.workspace_bytes(), " bytes of workspace; call cubutterflyPlanSetWorkspace");
  const Buffers buffers{.input = aligned(input, workload_.input.element_bytes, "input"),
                        .output = aligned(output, workload_.output.element_bytes, "output"),
                        .workspace = workspace_,
                        .spectra = aligned(spectra, workload_.storage->bytes, "spectra")};
  const cuda::ContextScope scope(context_);
  executable.enqueue(buffers, stream);
}

std::string list_algorithms(const Descriptor& descriptor) {
  const Workload workload = check_workload(descriptor);
  const cuda::Target target = current_target();
  return join(Candidates(workload, target).ids(), "\n");
}

}  // namespace cubutterfly
