#include "execution/cache.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <unordered_map>

#include "cpu/kernels.h"

namespace ane::cache {
namespace {

constexpr size_t kEntryOverheadBytes = 4096;

struct Key {
  int code;
  Shape input;
  Backend backend;
  const cpu::KernelSet* kernels;
  std::string_view weights;

  bool operator==(const Key&) const = default;
};

struct KeyHash {
  size_t operator()(const Key& key) const {
    size_t hash = std::hash<std::string_view>()(key.weights);
    for (size_t part : {size_t(key.code), key.input.channels, key.input.seq})
      hash = hash * 1'000'003 + part;
    return hash;
  }
};

struct Entry {
  Key key;
  size_t hash;
  Weights weights;  // what the key views
  std::shared_ptr<const Executable> executable = {};
  size_t bytes = 0;         // what the API reports
  size_t matrix_bytes = 0;  // these count toward the capacity too
};

using Entries = std::list<Entry>;

class Cache {
 public:
  std::shared_ptr<const Executable> get(const Key& key, const Weights& weights) {
    const size_t hash = KeyHash()(key);
    // Declared before the lock, so that evicted programs are released after it.
    Entries fresh, evicted;
    std::unique_lock lock(mutex_);
    auto found = find(key, hash);
    for (; found != index_.end() && !found->second->executable; found = find(key, hash))
      compiled_.wait(lock);
    if (found != index_.end()) {
      by_recency_.splice(by_recency_.begin(), by_recency_, found->second);
      return found->second->executable;
    }

    // Until it is compiled, the entry is in the index only, where no flush or eviction finds it.
    fresh.push_back({key, hash, weights});
    index_.emplace(hash, fresh.begin());
    lock.unlock();
    std::shared_ptr<const Executable> executable;
    try {
      executable = build(key, weights);
    } catch (...) {
      lock.lock();
      unindex(fresh.front());
      compiled_.notify_all();
      throw;
    }
    lock.lock();
    fresh.front().executable = executable;
    bytes_ += fresh.front().bytes =
        key.weights.size() + executable->mil_bytes + kEntryOverheadBytes;
    for (const auto& step : executable->steps) fresh.front().matrix_bytes += step->matrix_bytes;
    matrix_bytes_ += fresh.front().matrix_bytes;
    by_recency_.splice(by_recency_.begin(), fresh);
    shrink_to(kCapacityBytes, evicted);
    compiled_.notify_all();
    return executable;
  }

  void forget(const Executable& executable) {
    Entries evicted;
    const std::lock_guard lock(mutex_);
    const auto entry = std::ranges::find(by_recency_, &executable,
                                         [](const Entry& each) { return each.executable.get(); });
    if (entry != by_recency_.end()) evict(entry, evicted);
  }

  void flush() {
    Entries evicted;
    const std::lock_guard lock(mutex_);
    shrink_to(0, evicted);
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  using Index = std::unordered_multimap<size_t, Entries::iterator>;

  static std::shared_ptr<const Executable> build(const Key& key, const Weights& weights) {
    Graph graph;
    std::vector<TensorId> inputs(op_with_code(key.code).input_count);
    for (TensorId& id : inputs) id = graph.add_input("", key.input.to_api());
    graph.mark_output(graph.append_op(key.code, inputs, nullptr, weights));
    return std::make_shared<const Executable>(graph, key.backend);
  }

  Index::iterator find(const Key& key, size_t hash) {
    for (auto [place, end] = index_.equal_range(hash); place != end; ++place) {
      if (place->second->key == key) return place;
    }
    return index_.end();
  }

  void unindex(const Entry& entry) {
    auto place = index_.equal_range(entry.hash).first;
    while (&*place->second != &entry) ++place;
    index_.erase(place);
  }

  void evict(Entries::iterator entry, Entries& evicted) {
    bytes_ -= entry->bytes;
    matrix_bytes_ -= entry->matrix_bytes;
    unindex(*entry);
    evicted.splice(evicted.end(), by_recency_, entry);
  }

  void shrink_to(size_t bytes, Entries& evicted) {
    while (bytes_ + matrix_bytes_ > bytes) evict(std::prev(by_recency_.end()), evicted);
  }

  std::mutex mutex_;
  std::condition_variable compiled_;
  Entries by_recency_;
  Index index_;
  size_t bytes_ = 0, matrix_bytes_ = 0;
};

// Never destroyed: at exit, the framework that its programs belong to may be gone.
Cache& the_cache() {
  static Cache& cache = *new Cache;
  return cache;
}

}  // namespace

std::shared_ptr<const Executable> compile(int code, Shape input, const Weights& weights,
                                          Backend backend) {
  const auto bytes =
      weights ? std::string_view(reinterpret_cast<const char*>(weights->data()), weights->size())
              : "";
  return the_cache().get({code, input, backend, cpu::instruction_set().kernels, bytes}, weights);
}

void forget(const Executable& executable) { the_cache().forget(executable); }

void flush() { the_cache().flush(); }

size_t size_bytes() { return the_cache().bytes(); }

}  // namespace ane::cache
