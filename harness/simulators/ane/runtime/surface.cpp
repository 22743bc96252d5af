// IOSurface.

#include "surface.h"

#define PROPERTY(name) \
  EXPORT const Object* const kIOSurface##name = new String("IOSurface" #name, false)

namespace standin {

PROPERTY(Width);
PROPERTY(Height);
PROPERTY(BytesPerElement);
PROPERTY(BytesPerRow);
PROPERTY(AllocSize);
PROPERTY(PixelFormat);

EXPORT Object* IOSurfaceCreate(Object* properties) {
  const auto property = [&](const std::string& name) {
    return as<Number>(as<Dictionary>(properties).find("IOSurface" + name)).value;
  };
  const uint64_t size = property("AllocSize");
  const bool is_one_row_of_bytes = property("Width") == size && property("BytesPerRow") == size &&
                                   property("Height") == 1 && property("BytesPerElement") == 1 &&
                                   property("PixelFormat") == 0;
  if (!is_one_row_of_bytes || injected("surface")) return nullptr;
  return new Surface(size);
}

EXPORT int IOSurfaceLock(Object* surface, uint32_t, uint32_t*) {
  if (as<Surface>(surface).locked.exchange(true)) crash("two users hold one IOSurface");
  return 0;
}

EXPORT int IOSurfaceUnlock(Object* surface, uint32_t, uint32_t*) {
  if (!as<Surface>(surface).locked.exchange(false)) crash("an IOSurface is unlocked twice");
  return 0;
}

EXPORT void* IOSurfaceGetBaseAddress(Object* surface) {
  if (!as<Surface>(surface).locked) crash("an IOSurface is used without its lock");
  return as<Surface>(surface).bytes.data();
}

}  // namespace standin
