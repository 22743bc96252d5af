#include "bridge/bridge.h"

#include "bridge/known_answer.h"
#include "bridge/model.h"

namespace ane::bridge {
namespace {

// A class method of _ANEDeviceInfo, all of which are optional.
template <class Result>
Result ask_device(const char* selector, Result otherwise) {
  const Id info = system().get_class("_ANEDeviceInfo");
  return responds(info, selector) ? send<Result>(info, selector) : otherwise;
}

libane_device_info_t query_device() {
  libane_device_info_t info{};
  if (!has_system()) return info;
  try {
    const AutoreleasePool pool;
    if (!ask_device("hasANE", true)) return info;
    text_of(ask_device("aneArchitectureType", nil))
        .copy(info.architecture, sizeof info.architecture - 1);
    info.core_count = ask_device("numANECores", 0u);
    info.num_anes = ask_device("numANEs", 0u);
    info.available = info.architecture[0] != '\0' || info.core_count != 0;
  } catch (const Error& error) {
    log(LIBANE_LOG_INFO, cat("no device information: ", error.what()));
  }
  return info;
}

// Empty if the device can be trusted. Running out of memory is no verdict, so it is not caught.
std::string find_fault() {
  if (!has_system()) {
    return "a Neural Engine needs macOS on Apple silicon; `opwright simulate` stands in for one";
  }
  try {
    if (!ask_device("hasANE", true)) return "this Mac has no Neural Engine";
    run_known_answer();
    return "";
  } catch (const Error& error) {
    if (error.status() == LIBANE_ERR_OOM) throw;
    announce_fallback(Fallback::kAfterFailure,
                      cat("the Neural Engine will not be used: ", error.what()));
    return error.what();
  }
}

std::unique_ptr<Model> compile(std::string_view mil, std::span<const Weight> weights) {
  if (!available()) throw Error(LIBANE_ERR_UNAVAILABLE, "no ANE: ", unavailable_reason());
  return std::make_unique<Model>(mil, weights);
}

}  // namespace

const std::string& unavailable_reason() {
  static const std::string* const reason = new std::string(find_fault());
  return *reason;
}

bool available() { return unavailable_reason().empty(); }

const libane_device_info_t& device_info() {
  static const libane_device_info_t info = query_device();
  return info;
}

const constraints::Chip& chip() {
  return constraints::chip_with_architecture(device_info().architecture);
}

Program::Program(std::string_view mil, std::span<const Weight> weights)
    : model_(compile(mil, weights)) {}

Program::~Program() = default;

void Program::run(Signature signature, std::span<const void* const> inputs,
                  std::span<void* const> outputs, libane_perf_stats_t* stats) const {
  model_->run(signature, inputs, outputs, stats);
}

void Program::reload() const { model_->reload(); }

void Program::unload() const { model_->unload(); }

bool Program::spills() const { return model_->spills(); }

}  // namespace ane::bridge
