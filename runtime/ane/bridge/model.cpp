#include "bridge/model.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <set>
#include <thread>

#include "bridge/blob.h"
#include "bridge/counters.h"

namespace ane::bridge {
namespace {

constexpr unsigned kQos = 21;  // QOS_CLASS_DEFAULT
constexpr std::chrono::milliseconds kLoadRetryDelay{100};

// Nothing says that the framework is thread-safe, so compiles take turns, and so does device work.
struct Device {
  std::mutex compiler_mutex;
  std::atomic<int> compiles = 0;
  std::chrono::steady_clock::time_point next_compile;  // not before this, after a failure

  std::mutex mutex;
  std::list<Model*> loaded;  // the least recently used first
};

// Never destroyed: the client's own static destructors may still release programs.
Device& device() {
  static Device* const state = new Device;
  return *state;
}

bool is_bare_file_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == name.npos;
}

void check_file_names(std::span<const Weight> weights) {
  std::set<std::string_view> seen;
  for (const Weight& weight : weights) {
    if (!is_bare_file_name(weight.file)) {
      throw Error(LIBANE_ERR_INVALID_ARG, "the weight name \"", weight.file,
                  "\" is not a bare file name, such as weight.bin");
    }
    if (!seen.insert(weight.file).second) {
      throw Error(LIBANE_ERR_INVALID_ARG, "two weights are named \"", weight.file, "\"");
    }
  }
}

void check_budget(int compiles) {
  if (compiles < constraints::kCompileBudget) return;
  throw Error(LIBANE_ERR_COMPILE_FAILED, "this process has spent its budget of ",
              constraints::kCompileBudget, " ANE compiles (R7); keep and reuse compiled programs, ",
              "or start a new process");
}

}  // namespace

int compile_count() { return device().compiles; }

Model::Model(std::string_view mil, std::span<const Weight> weights) {
  check_file_names(weights);
  const AutoreleasePool pool;
  {
    const std::scoped_lock lock(device().compiler_mutex);
    check_budget(device().compiles);
    describe(mil, weights);
    compile();
  }
  const std::scoped_lock lock(device().mutex);
  load(LIBANE_ERR_COMPILE_FAILED);
  const char* spill_buffer = "intermediateBufferHandle";
  spills_ = responds(model_.get(), spill_buffer) && send<uint64_t>(model_.get(), spill_buffer) != 0;
}

Model::~Model() {
  const CallInProgress call;
  const AutoreleasePool pool;
  const std::scoped_lock lock(device().mutex);
  unload_locked();
  idle_requests_.clear();
  model_.reset();
}

// The framework takes the text and weights twice: as objects, and as files (R8).
void Model::describe(std::string_view mil, std::span<const Weight> weights) {
  const auto text = std::as_bytes(std::span(mil));
  const Id entry_keys[] = {ns_string("offset"), ns_string("data")};
  std::vector<std::vector<std::byte>> files;
  std::vector<Id> paths, entries;
  const std::set<std::string_view> int8 = int8_files(mil);
  for (const Weight& weight : weights) {
    files.push_back(blob_file(weight.data, int8.contains(weight.file)));
    const Id entry_values[] = {ns_number(0), ns_data(files.back())};
    paths.push_back(ns_string("@model_path/weights/" + weight.file));
    entries.push_back(ns_dictionary(entry_keys, entry_values));
  }
  const Id descriptor = send(class_named("_ANEInMemoryModelDescriptor"),
                             "modelWithMILText:weights:optionsPlist:", ns_data(text),
                             ns_dictionary(paths, entries), nil);
  if (descriptor != nil) {
    const Id models = class_named("_ANEInMemoryModel");
    model_ = retain(send(models, "inMemoryModelWithDescriptor:", descriptor));
  }
  const std::string identifier = model_ ? text_of(send(model_.get(), "hexStringIdentifier")) : "";
  if (!is_bare_file_name(identifier)) {
    throw Error(LIBANE_ERR_COMPILE_FAILED, "the ANE framework made no model of the program");
  }
  folder_.emplace(std::filesystem::path(text_of(system().temporary_directory())) / identifier);
  folder_->write("model.mil", text);
  for (size_t index = 0; index < weights.size(); ++index) {
    folder_->write("weights/" + weights[index].file, files[index]);
  }
}

// A failed compile counts against the budget too. It can also restart the compile service that all
// processes share, which more compiles would then stall (R7).
void Model::compile() {
  using std::chrono::seconds;
  using Clock = std::chrono::steady_clock;
  const auto pause = std::chrono::ceil<seconds>(device().next_compile - Clock::now()).count();
  if (pause > 0) {
    log(LIBANE_LOG_WARN, cat("waiting ", pause, " s for the ANE compiler to recover (R7)"));
    for (auto left = unsigned(pause); left != 0;) left = system().sleep(left);
    device().next_compile = {};
  }
  if (++device().compiles == constraints::kCompileWarning) {
    log(LIBANE_LOG_WARN, cat("this process has made ", compile_count(), " of its ",
                             constraints::kCompileBudget, " ANE compiles (R7)"));
  }
  Id error = nil;
  if (!send<bool>(model_.get(), "compileWithQoS:options:error:", kQos, ns_dictionary(), &error)) {
    device().next_compile = Clock::now() + seconds(constraints::kSecondsAfterFailedCompile);
    throw Error(LIBANE_ERR_COMPILE_FAILED, "the ANE compiler failed: ", description_of(error));
  }
}

// A program that is never unloaded is said to keep its place until the machine restarts (R7).
void Model::unload_all() {
  const CallInProgress call;
  const AutoreleasePool pool;
  const std::scoped_lock lock(device().mutex);
  while (!device().loaded.empty()) device().loaded.front()->unload_locked();
}

void Model::load(libane_status_t failure) {
  [[maybe_unused]] static const int registered = std::atexit(unload_all);
  std::list<Model*>& loaded = device().loaded;
  if (place_) return loaded.splice(loaded.end(), loaded, *place_);
  if (loaded.size() >= constraints::kMaxLoadedPrograms) loaded.front()->unload_locked();

  std::list<Model*> entry{this};  // allocated first, so that a loaded model is always listed
  Id error = nil;
  const auto try_to_load = [&] {
    return send<bool>(model_.get(), "loadWithQoS:options:error:", kQos, ns_dictionary(), &error);
  };
  if (!try_to_load()) {
    // A load is reported to fail now and then, and to succeed a moment later.
    std::this_thread::sleep_for(kLoadRetryDelay);
    if (!try_to_load()) throw Error(failure, "the ANE failed to load: ", description_of(error));
  }
  place_ = entry.begin();
  loaded.splice(loaded.end(), entry);
}

void Model::unload_locked() noexcept {
  if (!place_) return;
  device().loaded.erase(*place_);
  place_.reset();
  if (process_ != getpid()) return;
  Id ignored = nil;
  const char* selector = "unloadWithQoS:error:";
  if (responds(model_.get(), selector)) send<bool>(model_.get(), selector, kQos, &ignored);
}

void Model::unload() {
  const AutoreleasePool pool;
  const std::scoped_lock lock(device().mutex);
  unload_locked();
}

void Model::reload() {
  const AutoreleasePool pool;
  const std::scoped_lock lock(device().mutex);
  checked_selector(model_.get(), "unloadWithQoS:error:");
  unload_locked();
  invalid_ = true;
  load(LIBANE_ERR_EXECUTE_FAILED);
  invalid_ = false;
}

void Model::evaluate(const Request& request, libane_perf_stats_t* stats) {
  if (invalid_) {
    throw Error(LIBANE_ERR_EXECUTE_FAILED, "the program is invalid since its reload failed; ",
                "release it and compile again");
  }
  load(LIBANE_ERR_EXECUTE_FAILED);
  std::optional<Meter> meter;
  if (stats != nullptr) meter.emplace();
  Id error = nil;
  if (!send<bool>(model_.get(), "evaluateWithQoS:options:request:error:", kQos, ns_dictionary(),
                  request.object(), &error)) {
    throw Error(LIBANE_ERR_EXECUTE_FAILED, "the ANE dispatch failed: ", description_of(error));
  }
  if (meter) *stats = meter->read();
}

// Each concurrent run has a request to itself. One of other sizes is dropped, so the idle
// requests never outnumber the threads.
std::unique_ptr<Request> Model::take_request(Signature signature) {
  std::unique_ptr<Request> request;
  if (const std::scoped_lock lock(idle_mutex_); !idle_requests_.empty()) {
    request = std::move(idle_requests_.back());
    idle_requests_.pop_back();
  }
  if (request && request->serves(signature)) return request;
  return std::make_unique<Request>(signature);
}

void Model::run(Signature signature, std::span<const void* const> inputs,
                std::span<void* const> outputs, libane_perf_stats_t* stats) {
  const AutoreleasePool pool;
  std::unique_ptr<Request> request = take_request(signature);
  request->write(signature.inputs, inputs);
  {
    const std::scoped_lock lock(device().mutex);
    evaluate(*request, stats);
  }
  request->read(signature.outputs, outputs);
  const std::scoped_lock lock(idle_mutex_);
  idle_requests_.push_back(std::move(request));
}

}  // namespace ane::bridge
