// A process-wide object that is made on first use, where making it may fail.
#pragma once

#include <atomic>
#include <mutex>

namespace cubutterfly::cuda {

// A static whose initialiser throws would do the same, but under ThreadSanitizer a thread that
// waits for it may never wake. The object is never destroyed, since others may use it during exit.
template <class T>
class Lazy {
 public:
  template <class Make>
  T& get(Make make) {
    if (made_ == nullptr) {
      const std::lock_guard lock(mutex_);
      if (made_ == nullptr) made_ = new T(make());
    }
    return *made_;
  }

 private:
  std::mutex mutex_;
  std::atomic<T*> made_ = nullptr;
};

}  // namespace cubutterfly::cuda
