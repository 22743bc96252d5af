// The methods of Foundation that the bridge uses.

#include "objects.h"

namespace standin {

Object* Dictionary::find(const std::string& key) const {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : found->second.get();
}

namespace {

Array* array_with(Class*, Object* const* items, size_t count) {
  Array* array = make<Array>();
  for (size_t index = 0; index < count; ++index) array->items.emplace_back(items[index]);
  return array;
}

Dictionary* dictionary_with(Class*, Object* const* values, Object* const* keys, size_t count) {
  Dictionary* dictionary = make<Dictionary>();
  for (size_t index = 0; index < count; ++index) {
    dictionary->entries.emplace(as<String>(keys[index]).text, values[index]);
  }
  return dictionary;
}

Dictionary* mutable_copy(Dictionary* original) {
  auto* copy = new Dictionary;
  copy->entries.insert(original->entries.begin(), original->entries.end());
  return copy;
}

__attribute__((constructor)) void define_foundation() {
  Class::named("NSString")
      .class_method(
          "stringWithUTF8String:", +[](Class*, const char* s) { return make<String>(s); })
      .method("UTF8String", +[](String* string) { return string->text.c_str(); });
  Class::named("NSData").class_method(
      "dataWithBytes:length:",
      +[](Class*, const char* bytes, size_t n) { return make<Data>(std::string_view(bytes, n)); });
  Class::named("NSNumber")
      .class_method(
          "numberWithUnsignedLongLong:", +[](Class*, uint64_t n) { return make<Number>(n); });
  Class::named("NSArray")
      .class_method("arrayWithObjects:count:", array_with)
      .method(
          "count", +[](Array* array) { return array->items.size(); })
      .method("objectAtIndex:", +[](Array* array, size_t at) { return array->items.at(at).get(); });
  Class::named("NSDictionary")
      .class_method("dictionaryWithObjects:forKeys:count:", dictionary_with)
      .method("mutableCopy", mutable_copy)
      .method(
          "objectForKey:",
          +[](Dictionary* in, Object* key) { return in->find(as<String>(key).text); });
  Class::named("NSError").method(
      "localizedDescription", +[](NSError* error) { return make<String>(error->text); });
}

}  // namespace
}  // namespace standin
