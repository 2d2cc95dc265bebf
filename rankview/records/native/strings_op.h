// A TensorFlow op that cuts bytes into strings, several times as fast as any stock op can.
//
//   text "tentstove", ends [0, 4, 9]   ->   ["tent", "stove"]
//
// It uses the C interface that TensorFlow keeps stable for plug-ins. The functions are looked up in
// the running TensorFlow, so the build needs none, and one build serves every version.
#pragma once

#include <dlfcn.h>

#include <memory>

#include "wire.h"

namespace rankview {

// TF_TString. A short string lies inside it, and a longer one is TensorFlow's to allocate.
struct TensorString {
  static constexpr size_t kMaxShort = 22;
  uint8_t four_times_size;
  char bytes[kMaxShort + 1];

  // Stores a short string. It reads kMaxShort bytes, which is faster than reading exactly `size`.
  void set_short(const char* from, size_t size) {
    std::memcpy(bytes, from, kMaxShort);
    four_times_size = size << 2;
    bytes[size] = 0;
  }
};

// Fills `count` empty strings from `count + 1` ends. False if those do not fit the text.
template <typename Copy>
bool cut_strings(Bytes text, const int64_t* ends, size_t count, TensorString* out, Copy&& copy) {
  for (size_t index = 0; index < count; ++index) {
    const uint64_t begin = ends[index], end = ends[index + 1], size = end - begin;
    if (begin > end || end > text.size()) return false;
    if (size <= TensorString::kMaxShort && text.size() - begin >= TensorString::kMaxShort) {
      out[index].set_short(text.data() + begin, size);
    } else if (size) {
      copy(out + index, text.data() + begin, size);
    }
  }
  return true;
}

class StringsOp {
 public:
  // Registers the op as `name`. `library` is one of TensorFlow's that is loaded already. Throws
  // Fault if it does not suit.
  static void add_to(const char* library, const char* name) {
    static bool is_added = false;  // A second time, as when a module is reloaded, TensorFlow would abort.
    if (is_added) return;
    tf_ = new Api{dlopen(library, RTLD_LAZY | RTLD_NOLOAD)};
    require_known_layout();
    void* const op = tf_->new_op(name);
    tf_->add_input(op, "text: uint8");
    tf_->add_input(op, "ends: int64");
    tf_->add_output(op, "strings: string");
    tf_->set_shape_function(op, tf_->unknown_shape);
    const Owned status(tf_->new_status(), tf_->delete_status);
    tf_->register_op(op, status.get());
    tf_->register_kernel(name, tf_->new_kernel(name, "CPU", nullptr, compute, nullptr), status.get());
    is_added = true;
  }

 private:
  static constexpr int kInvalidArgument = 3;  // TF_INVALID_ARGUMENT
  static constexpr int kStringType = 7;       // TF_STRING
  using Owned = std::unique_ptr<void, void (*)(void*)>;

  // Converts to a function pointer of any type.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const { return reinterpret_cast<Function*>(address); }
  };

  // As in tensorflow/c/kernels.h, ops.h, tf_status.h, tf_tensor.h and tf_tstring.h.
  struct Api {
    void* library;
    void* (*new_op)(const char*) = find("TF_NewOpDefinitionBuilder");
    void (*add_input)(void*, const char*) = find("TF_OpDefinitionBuilderAddInput");
    void (*add_output)(void*, const char*) = find("TF_OpDefinitionBuilderAddOutput");
    void (*unknown_shape)(void*, void*) = find("TF_ShapeInferenceContextSetUnknownShape");
    void (*set_shape_function)(void*, void (*)(void*, void*)) = find("TF_OpDefinitionBuilderSetShapeInferenceFunction");
    void (*register_op)(void*, void*) = find("TF_RegisterOpDefinition");
    void* (*new_kernel)(const char*, const char*, void* (*)(void*), void (*)(void*, void*), void (*)(void*)) =
        find("TF_NewKernelBuilder");
    void (*register_kernel)(const char*, void*, void*) = find("TF_RegisterKernelBuilder");
    void (*get_input)(void*, int, void**, void*) = find("TF_GetInput");
    void* (*allocate_output)(void*, int, int, const int64_t*, int, size_t, void*) = find("TF_AllocateOutput");
    void (*fail)(void*, void*) = find("TF_OpKernelContext_Failure");
    void* (*new_status)() = find("TF_NewStatus");
    void (*set_status)(void*, int, const char*) = find("TF_SetStatus");
    int (*code)(const void*) = find("TF_GetCode");
    void (*delete_status)(void*) = find("TF_DeleteStatus");
    void* (*data)(const void*) = find("TF_TensorData");
    int64_t (*count)(const void*) = find("TF_TensorElementCount");
    void (*delete_tensor)(void*) = find("TF_DeleteTensor");
    void (*copy_string)(void*, const char*, size_t) = find("TF_StringCopy");

    Symbol find(const char* name) const {
      if (void* const address = library ? dlsym(library, name) : nullptr) return {address};
      throw Fault(std::string("TensorFlow does not offer ") + name);
    }
  };

  // Throws Fault unless TensorFlow writes a short string just as TensorString does.
  static void require_known_layout() {
    const char text[] = "exactly twenty-two ...";
    alignas(8) TensorString ours[2] = {};
    alignas(8) TensorString theirs[2] = {};
    ours[0].set_short(text, TensorString::kMaxShort);
    tf_->copy_string(theirs, text, TensorString::kMaxShort);
    if (std::memcmp(ours, theirs, sizeof ours)) throw Fault("TensorFlow's strings have a new layout");
  }

  static Owned input(void* context, int index, void* status) {
    void* tensor = nullptr;
    tf_->get_input(context, index, &tensor, status);
    return Owned(tensor, tf_->delete_tensor);
  }

  static void compute(void*, void* context) {
    const Owned status(tf_->new_status(), tf_->delete_status);
    if (fill_output(context, status.get())) return;
    if (!tf_->code(status.get())) tf_->set_status(status.get(), kInvalidArgument, "the ends do not fit their text");
    tf_->fail(context, status.get());
  }

  static bool fill_output(void* context, void* status) {
    const Owned text = input(context, 0, status), ends = input(context, 1, status);
    const int64_t count = text && ends ? tf_->count(ends.get()) - 1 : -1;
    if (count < 0) return false;
    const Owned out(tf_->allocate_output(context, 0, kStringType, &count, 1, count * sizeof(TensorString), status),
                    tf_->delete_tensor);
    return out && cut_strings(Bytes(static_cast<const char*>(tf_->data(text.get())), tf_->count(text.get())),
                              static_cast<const int64_t*>(tf_->data(ends.get())), count,
                              static_cast<TensorString*>(tf_->data(out.get())), tf_->copy_string);
  }

  static inline const Api* tf_ = nullptr;
};

}  // namespace rankview
