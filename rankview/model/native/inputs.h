// The matrices that the trees and the network read, from the signals and the tokens.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "vectors.h"

namespace rankview {

// Copies some numbers of one document, each rounded to the nearest of `steps` in a unit.
inline void TakeRounded(const float* numbers, Span<int64_t> columns, float steps, float* out) {
  const float step = 1 / steps;
  constexpr double kNoFraction = 0x1.8p52;  // Adding it rounds as `rint` does, without a branch.
  for (size_t place = 0; place < columns.size; ++place) {
    const double whole = (numbers[columns[place]] * steps + kNoFraction) - kNoFraction;
    out[place] = static_cast<float>(whole) * step;
  }
}

// Writes the mean of the embeddings of some token ids. The id 0 is left out.
inline void MeanEmbedding(Span<int32_t> ids, const float* embeddings, size_t width, float* out) {
  std::fill_n(out, width, 0.0f);
  size_t known = 0;
  for (size_t slot = 0; slot < ids.size; ++slot) {
    if (ids[slot] == 0) continue;
    const float* embedding = embeddings + ids[slot] * width;
    for (size_t column = 0; column < width; ++column) out[column] += embedding[column];
    ++known;
  }
  if (known < 2) return;
  for (size_t column = 0; column < width; ++column) out[column] /= known;
}

}  // namespace rankview
