// libobjc, and the simulator's own controls.

#include "objects.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <sstream>

namespace standin {
namespace {

// Never destroyed: the client's static destructors may still send messages.
struct Tables {
  Tables() {
    const char* settings = std::getenv("OPWRIGHT_ANE_SETTINGS");
    std::istringstream words(settings ? settings : "");
    for (std::string word; words >> word;) {
      const size_t equals = word.find('=');
      values[word.substr(0, equals)] = std::atoll(word.c_str() + equals + 1);
    }
  }

  std::mutex mutex;
  std::map<std::string, std::atomic<int64_t>> values;
  std::map<std::string, Class*> classes;
  std::set<std::string> selectors;
};

Tables& tables() {
  static Tables* const all = new Tables;
  return *all;
}

struct Pool {
  Pool* outer;
  std::vector<Object*> objects;
};
thread_local Pool* innermost_pool = nullptr;

bool is_missing(const std::string& name) { return value("missing:" + name) != 0; }

const Method* find_method(const Class* of, const std::string& selector) {
  const auto found = of->methods.find(selector);
  return found == of->methods.end() || is_missing(selector) ? nullptr : &found->second;
}

}  // namespace

void crash(const std::string& reason) {
  std::fprintf(stderr, "[ANE simulator] macOS would crash here: %s\n", reason.c_str());
  std::abort();
}

std::atomic<int64_t>& value(const std::string& name) {
  const std::scoped_lock lock(tables().mutex);
  return tables().values[name];
}

bool injected(const std::string& step) {
  std::atomic<int64_t>& failures = value("fail:" + step);
  int64_t left = failures;
  while (left > 0 && !failures.compare_exchange_weak(left, left - 1)) {
  }
  return left > 0;
}

Object::Object(const Class* isa, bool counted) : isa(isa), counted(counted) {
  if (counted) ++value("live_objects");
}

Object::~Object() {
  if (counted) --value("live_objects");
}

Object* retain(Object* object) {
  if (object != nullptr) ++object->references;
  return object;
}

void release(Object* object) {
  if (object != nullptr && --object->references == 0) delete object;
}

// Outside a pool the object leaks, and `live_objects` shows it.
Object* autorelease(Object* object) {
  if (innermost_pool != nullptr) innermost_pool->objects.push_back(object);
  return object;
}

Class& Class::named(const std::string& name) {
  const std::scoped_lock lock(tables().mutex);
  Class*& entry = tables().classes[name];
  if (entry == nullptr) entry = new Class(new Class(nullptr, name), name);
  return *entry;
}

EXPORT Object* objc_getClass(const char* name) {
  if (is_missing(name)) return nullptr;
  const std::scoped_lock lock(tables().mutex);
  const auto found = tables().classes.find(name);
  return found == tables().classes.end() ? nullptr : found->second;
}

EXPORT const Class* object_getClass(Object* object) { return object->isa; }

EXPORT const char* class_getName(const Class* of) { return of->name.c_str(); }

EXPORT const std::string* sel_registerName(const char* name) {
  const std::scoped_lock lock(tables().mutex);
  return &*tables().selectors.insert(name).first;
}

EXPORT bool class_respondsToSelector(const Class* of, const std::string* selector) {
  return find_method(of, *selector) != nullptr;
}

// Callers cast this to each method's prototype. The words past a method's arguments are not used.
EXPORT Word objc_msgSend(Object* receiver, const std::string* selector, Word a, Word b, Word c,
                         Word d, Word e, Word f, Word g) {
  if (receiver == nullptr) return 0;
  const Method* method = find_method(receiver->isa, *selector);
  if (method == nullptr) crash(receiver->isa->name + " does not answer " + *selector);
  const Word words[] = {reinterpret_cast<Word>(receiver), a, b, c, d, e, f, g};
  return (*method)(words);
}

EXPORT Object* objc_retain(Object* object) { return retain(object); }

EXPORT void objc_release(Object* object) { release(object); }

EXPORT void CFRelease(Object* object) { release(&as<Object>(object)); }

EXPORT Pool* objc_autoreleasePoolPush() { return innermost_pool = new Pool{innermost_pool, {}}; }

EXPORT void objc_autoreleasePoolPop(Pool* pool) {
  if (pool != innermost_pool) crash("autorelease pools end out of order");
  innermost_pool = pool->outer;
  for (Object* object : pool->objects) release(object);
  delete pool;
}

EXPORT int64_t opwright_ane_get(const char* name) { return value(name); }

EXPORT void opwright_ane_set(const char* name, int64_t to) { value(name) = to; }

}  // namespace standin
