// A small Objective-C object model: classes, messages, reference counts and Foundation's types.
// Misuse that would crash the real runtime aborts here too, with a reason.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace standin {

[[noreturn]] void crash(const std::string& reason);

// The simulator's counters and settings, by name. Those that start at other than 0 are listed in
// $OPWRIGHT_ANE_SETTINGS as NAME=VALUE words.
std::atomic<int64_t>& value(const std::string& name);

// Uses up one injected failure of that step, if any is left.
bool injected(const std::string& step);

struct Class;

struct Object {
  explicit Object(const Class* isa, bool counted = true);
  virtual ~Object();

  const Class* isa;
  const bool counted;  // false for what a process may keep for ever
  std::atomic<int> references = 1;
};

Object* retain(Object* object);
void release(Object* object);
Object* autorelease(Object* object);

template <class T>
T& as(Object* object) {
  T* typed = dynamic_cast<T*>(object);
  if (typed == nullptr) crash("an argument is nil, or an object of the wrong class");
  return *typed;
}

// A strong reference.
template <class T = Object>
class Ref {
 public:
  Ref(Object* object) : object_(&as<T>(retain(object))) {}
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref& operator=(const Ref&) = delete;
  ~Ref() { release(object_); }

  T* get() const { return object_; }
  T* operator->() const { return object_; }

 private:
  T* object_;
};

// Every argument and result of the bridge's messages fits an integer register.
using Word = uintptr_t;
using Method = std::function<Word(const Word* receiver_and_arguments)>;

struct Class : Object {
  // Registers the class. Its class methods are the methods of its metaclass, `isa`.
  static Class& named(const std::string& name);

  // The function takes the receiver, then the arguments.
  template <class Result, class... Parameters>
  Class& method(const char* selector, Result (*function)(Parameters...)) {
    methods[selector] = [function](const Word* words) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return (Word)function((Parameters)words[I]...);
      }(std::index_sequence_for<Parameters...>());
    };
    return *this;
  }

  template <class Function>
  Class& class_method(const char* selector, Function function) {
    const_cast<Class*>(isa)->method(selector, function);
    return *this;
  }

  Class(const Class* metaclass, std::string name)
      : Object(metaclass, false), name(std::move(name)) {}

  const std::string name;
  std::map<std::string, Method> methods;
};

struct String : Object {
  explicit String(std::string text, bool counted = true)
      : Object(&Class::named("NSString"), counted), text(std::move(text)) {}
  const std::string text;
};

struct Data : Object {
  explicit Data(std::string_view bytes) : Object(&Class::named("NSData")), bytes(bytes) {}
  const std::string bytes;
};

struct Number : Object {
  explicit Number(uint64_t value) : Object(&Class::named("NSNumber")), value(value) {}
  const uint64_t value;
};

struct Array : Object {
  Array() : Object(&Class::named("NSArray")) {}
  std::vector<Ref<>> items;
};

struct Dictionary : Object {
  explicit Dictionary(bool counted = true) : Object(&Class::named("NSDictionary"), counted) {}
  Object* find(const std::string& key) const;
  std::map<std::string, Ref<>> entries;
};

struct NSError : Object {
  explicit NSError(std::string text) : Object(&Class::named("NSError")), text(std::move(text)) {}
  const std::string text;
};

// A new autoreleased object.
template <class T, class... Arguments>
T* make(Arguments&&... arguments) {
  return static_cast<T*>(autorelease(new T(std::forward<Arguments>(arguments)...)));
}

}  // namespace standin
