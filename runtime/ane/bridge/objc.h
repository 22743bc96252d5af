// Objective-C from C++: checked messages, ownership, and the few Foundation types in use.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "bridge/system.h"

namespace ane::bridge {

// Fails with UNAVAILABLE if there is no such class.
Id class_named(const char* name);

bool responds(Id receiver, const char* selector);

// Fails with UNAVAILABLE unless the receiver answers it: private selectors come and go with macOS
// releases, and sending an unknown one would end the process.
Selector checked_selector(Id receiver, const char* selector);

// The types of the result and arguments must be those of the method.
template <class Result = Id, class... Arguments>
Result send(Id receiver, const char* selector, Arguments... arguments) {
  using Method = Result (*)(Id, Selector, Arguments...);
  const auto method = reinterpret_cast<Method>(system().message_send);
  return method(receiver, checked_selector(receiver, selector), arguments...);
}

inline constexpr Id nil = nullptr;

// Objects that a message returns live until the innermost pool ends, unless they are retained.
class AutoreleasePool {
 public:
  AutoreleasePool() : token_(system().push_pool()) {}
  ~AutoreleasePool() { system().pop_pool(token_); }
  AutoreleasePool(const AutoreleasePool&) = delete;
  AutoreleasePool& operator=(const AutoreleasePool&) = delete;

 private:
  void* token_;
};

template <auto Release>
struct Releaser {
  void operator()(Id object) const { (system().*Release)(object); }
};
using Retained = std::unique_ptr<Object, Releaser<&System::release>>;
// The result of a Core Foundation function with Create or Copy in its name.
using Created = std::unique_ptr<Object, Releaser<&System::core_release>>;

inline Retained retain(Id object) { return Retained(system().retain(object)); }

// Autoreleased Foundation objects. Core Foundation takes them as they are.
Id ns_string(const std::string& text);
Id ns_number(uint64_t value);
Id ns_data(std::span<const std::byte> bytes);
Id ns_array(std::span<const Id> items);
Id ns_dictionary(std::span<const Id> keys = {}, std::span<const Id> values = {});

// Empty for nil.
std::string text_of(Id string);
std::string description_of(Id error);

}  // namespace ane::bridge
