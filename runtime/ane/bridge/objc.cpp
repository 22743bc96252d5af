#include "bridge/objc.h"

namespace ane::bridge {
namespace {

template <class... Arguments>
Id make(const char* class_name, const char* selector, Arguments... arguments) {
  const Id object = send(class_named(class_name), selector, arguments...);
  if (object == nil) throw Error(LIBANE_ERR_OOM, "cannot allocate an ", class_name);
  return object;
}

}  // namespace

Id class_named(const char* name) {
  const Id found = system().get_class(name);
  if (found == nil) throw Error(LIBANE_ERR_UNAVAILABLE, "this system has no class ", name);
  return found;
}

bool responds(Id receiver, const char* selector) {
  return receiver != nil &&
         system().class_responds(system().class_of(receiver), system().selector(selector));
}

Selector checked_selector(Id receiver, const char* selector) {
  if (responds(receiver, selector)) return system().selector(selector);
  const char* name = receiver == nil ? "nil" : system().class_name(system().class_of(receiver));
  throw Error(LIBANE_ERR_UNAVAILABLE, "on this system ", name, " does not answer ", selector);
}

Id ns_string(const std::string& text) {
  const Id string = send(class_named("NSString"), "stringWithUTF8String:", text.c_str());
  if (string == nil) throw Error(LIBANE_ERR_INVALID_ARG, "\"", text, "\" is not UTF-8");
  return string;
}

Id ns_number(uint64_t value) { return make("NSNumber", "numberWithUnsignedLongLong:", value); }

Id ns_data(std::span<const std::byte> bytes) {
  return make("NSData", "dataWithBytes:length:", bytes.data(), bytes.size());
}

Id ns_array(std::span<const Id> items) {
  return make("NSArray", "arrayWithObjects:count:", items.data(), items.size());
}

Id ns_dictionary(std::span<const Id> keys, std::span<const Id> values) {
  return make("NSDictionary", "dictionaryWithObjects:forKeys:count:", values.data(), keys.data(),
              keys.size());
}

std::string text_of(Id string) {
  const char* text = string == nil ? nullptr : send<const char*>(string, "UTF8String");
  return text == nullptr ? "" : text;
}

std::string description_of(Id error) {
  return error == nil ? "no reason given" : text_of(send(error, "localizedDescription"));
}

}  // namespace ane::bridge
