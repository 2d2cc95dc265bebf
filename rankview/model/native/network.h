// Scores the network, a block of documents at a time. model/_network.py describes the weights.
//
// Every document goes through the same instructions in the same order, so equal documents get
// equal scores wherever they stand in a batch. A BLAS library does not promise that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "vectors.h"

namespace rankview {

struct LayerArrays {
  size_t width;
  Span<float> kernel;
  Span<float> bias;
};

struct NetworkArrays {
  size_t inputs;
  size_t members;
  std::vector<LayerArrays> layers;
  Span<float> output;
  Span<float> linear;
  Span<float> offset;
};

class Network {
 public:
  // Throws std::invalid_argument unless the sizes agree.
  explicit Network(const NetworkArrays& arrays) : inputs_(arrays.inputs), members_(arrays.members) {
    Require(inputs_ > 0 && members_ > 0 && arrays.linear.size == inputs_ * members_ &&
                arrays.offset.size == members_,
            "the network's linear weights do not fit its members");
    size_t width = inputs_;
    for (const LayerArrays& layer : arrays.layers) {
      Require(layer.width > 0 && layer.bias.size == members_ * layer.width &&
                  layer.kernel.size == layer.bias.size * width,
              "a layer of the network does not fit the one before it");
      layers_.push_back(Pack(layer, width));
      width = layer.width;
    }
    Require(arrays.output.size == members_ * width, "the network's output does not fit its layers");
    AverageMembers(arrays, width);
  }

  size_t width() const { return inputs_; }

  void Score(const float* matrix, size_t documents, bool portable, double* scores) const {
    Scratch scratch;
    for (size_t start = 0; start < documents; start += kBlock) {
      const size_t count = std::min(kBlock, documents - start);
      if (!portable && HasAvx2()) {
        ScoreBlockWithAvx2(matrix + start * inputs_, count, scratch, scores + start);
      } else {
        ScoreBlock<kPortableBytes>(matrix + start * inputs_, count, scratch, scores + start);
      }
    }
  }

 private:
  // A tile of 6 documents and a panel of 16 outputs fill twelve of AVX2's sixteen registers.
  static constexpr size_t kTile = 6;
  static constexpr size_t kPanel = 16;
  static constexpr size_t kBlock = 20 * kTile;

  struct Layer {
    size_t inputs;
    size_t padded_width;  // Of one member, in whole panels.
    std::vector<float> panels;  // `[members, panels, inputs, kPanel]`
    std::vector<float> biases;  // `[members, padded_width]`
  };

  struct Scratch {
    std::vector<uint32_t> used_inputs;
    std::vector<float> before;  // `[documents, values]`, as is the next.
    std::vector<float> after;
  };

  static size_t RoundUp(size_t count, size_t step) { return (count + step - 1) / step * step; }

  Layer Pack(const LayerArrays& arrays, size_t inputs) const {
    Layer layer{inputs, RoundUp(arrays.width, kPanel), {}, {}};
    layer.panels.resize(members_ * layer.padded_width * inputs);
    layer.biases.resize(members_ * layer.padded_width);
    for (size_t member = 0; member < members_; ++member) {
      for (size_t unit = 0; unit < arrays.width; ++unit) {
        const size_t source = member * arrays.width + unit;
        const size_t target = member * layer.padded_width + unit;
        layer.biases[target] = arrays.bias[source];
        float* panel = layer.panels.data() + target / kPanel * inputs * kPanel;
        for (size_t input = 0; input < inputs; ++input) {
          panel[input * kPanel + target % kPanel] = arrays.kernel[source * inputs + input];
        }
      }
    }
    return layer;
  }

  // The last step is linear, so the mean over the members can be taken of its weights.
  void AverageMembers(const NetworkArrays& arrays, size_t last_width) {
    const double share = 1.0 / members_;
    input_weights_.resize(inputs_);
    if (!layers_.empty()) output_weights_.resize(members_ * layers_.back().padded_width);
    for (size_t member = 0; member < members_; ++member) {
      offset_ += share * arrays.offset[member];
      for (size_t input = 0; input < inputs_; ++input) {
        input_weights_[input] += share * arrays.linear[input * members_ + member];
      }
      double* weights = layers_.empty()
                            ? input_weights_.data()
                            : output_weights_.data() + member * layers_.back().padded_width;
      for (size_t unit = 0; unit < last_width; ++unit) {
        weights[unit] += share * arrays.output[member * last_width + unit];
      }
    }
  }

  // Copies the inputs that are not 0 for every document. Most missing marks are.
  RANKVIEW_INLINE void GatherInputs(const float* matrix, size_t count, Scratch& scratch) const {
    scratch.used_inputs.clear();
    for (size_t input = 0; input < inputs_; ++input) {
      size_t document = 0;
      while (document < count && matrix[document * inputs_ + input] == 0) ++document;
      if (document < count) scratch.used_inputs.push_back(input);
    }
    const size_t used = scratch.used_inputs.size();
    scratch.before.assign(RoundUp(count, kTile) * used, 0);
    for (size_t document = 0; document < count; ++document) {
      for (size_t place = 0; place < used; ++place) {
        const size_t input = scratch.used_inputs[place];
        scratch.before[document * used + place] = matrix[document * inputs_ + input];
      }
    }
  }

  // Computes one panel of outputs, with its ReLU, for `kRows` documents.
  template <size_t kBytes, size_t kRows>
  static RANKVIEW_INLINE void ComputeTile(const float* values, size_t values_stride,
                                          const std::vector<uint32_t>& inputs, const float* panel,
                                          const float* biases, float* out, size_t out_stride) {
    typedef float Floats __attribute__((vector_size(kBytes)));
    constexpr size_t kLanes = kBytes / sizeof(float);
    constexpr size_t kRegisters = kPanel / kLanes;

    Floats sums[kRows][kRegisters] = {};
    for (size_t place = 0; place < inputs.size(); ++place) {
      for (size_t part = 0; part < kRegisters; ++part) {
        Floats weights;
        std::memcpy(&weights, panel + inputs[place] * kPanel + part * kLanes, kBytes);
        for (size_t row = 0; row < kRows; ++row) {
          sums[row][part] += values[row * values_stride + place] * weights;
        }
      }
    }
    for (size_t part = 0; part < kRegisters; ++part) {
      Floats bias;
      std::memcpy(&bias, biases + part * kLanes, kBytes);
      for (size_t row = 0; row < kRows; ++row) {
        const Floats sum = sums[row][part] + bias;
        const Floats rectified = sum > 0 ? sum : Floats{};
        std::memcpy(out + row * out_stride + part * kLanes, &rectified, kBytes);
      }
    }
  }

  // Fills `after` from `before`. A member's inputs start `member_step` after the one before's.
  template <size_t kBytes>
  RANKVIEW_INLINE void ComputeLayer(const Layer& layer, size_t documents, size_t stride,
                                    size_t member_step, Scratch& scratch) const {
    constexpr size_t kRows = kTile * kBytes / kAvx2Bytes;  // Twelve registers of sums.
    const size_t outputs = members_ * layer.padded_width;
    scratch.after.resize(documents * outputs);
    for (size_t output = 0; output < outputs; output += kPanel) {
      const float* values = scratch.before.data() + output / layer.padded_width * member_step;
      const float* panel = layer.panels.data() + output * layer.inputs;
      for (size_t document = 0; document < documents; document += kRows) {
        float* out = scratch.after.data() + document * outputs + output;
        ComputeTile<kBytes, kRows>(values + document * stride, stride, scratch.used_inputs, panel,
                                   layer.biases.data() + output, out, outputs);
      }
    }
  }

  static RANKVIEW_INLINE double Dot(const float* values, const std::vector<double>& weights) {
    constexpr size_t kChains = 8;  // Separate sums, so that no addition waits for the last.
    double sums[kChains] = {};
    const size_t whole = weights.size() / kChains * kChains;
    for (size_t start = 0; start < whole; start += kChains) {
      for (size_t chain = 0; chain < kChains; ++chain) {
        sums[chain] += values[start + chain] * weights[start + chain];
      }
    }
    double total = std::accumulate(sums, sums + kChains, 0.0);
    for (size_t rest = whole; rest < weights.size(); ++rest) total += values[rest] * weights[rest];
    return total;
  }

  template <size_t kBytes>
  RANKVIEW_INLINE void ScoreBlock(const float* matrix, size_t count, Scratch& scratch,
                                  double* scores) const {
    GatherInputs(matrix, count, scratch);
    size_t stride = scratch.used_inputs.size();
    size_t member_step = 0;  // All members read the same inputs in the first layer.
    for (const Layer& layer : layers_) {
      if (member_step > 0) {
        scratch.used_inputs.resize(layer.inputs);
        std::iota(scratch.used_inputs.begin(), scratch.used_inputs.end(), 0);
      }
      ComputeLayer<kBytes>(layer, RoundUp(count, kTile), stride, member_step, scratch);
      scratch.before.swap(scratch.after);
      member_step = layer.padded_width;
      stride = members_ * member_step;
    }
    for (size_t document = 0; document < count; ++document) {
      const double linear = Dot(matrix + document * inputs_, input_weights_);
      const double deep = Dot(scratch.before.data() + document * stride, output_weights_);
      scores[document] = deep + linear + offset_;
    }
  }

  RANKVIEW_AVX2 void ScoreBlockWithAvx2(const float* matrix, size_t count, Scratch& scratch,
                                        double* scores) const {
    ScoreBlock<kAvx2Bytes>(matrix, count, scratch, scores);
  }

  size_t inputs_;
  size_t members_;
  std::vector<Layer> layers_;
  std::vector<double> input_weights_;
  std::vector<double> output_weights_;
  double offset_ = 0;
};

}  // namespace rankview
