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

  void Score(const float* matrix, size_t documents, size_t most_bytes, double* scores) const {
    size_t widest = 0;
    for (const Layer& layer : layers_) widest = std::max(widest, layer.padded_width);
    const size_t room = RoundUp(std::min(kBlock, documents), kTile) * widest;
    Scratch scratch{{}, {}, {}, Aligned<float>(room), Aligned<float>(room)};
    scratch.all_inputs.resize(widest);
    std::iota(scratch.all_inputs.begin(), scratch.all_inputs.end(), 0);

    for (size_t start = 0; start < documents; start += kBlock) {
      const size_t count = std::min(kBlock, documents - start);
      const float* block = matrix + start * inputs_;
      Widest::ScoreBlock(most_bytes, *this, block, count, &scratch, scores + start);
    }
  }

 private:
  friend Widest;

  // The sums of a tile of 6 documents and a panel of 32 outputs fill twelve registers of AVX-512.
  // Smaller registers take a part of the panel at a time.
  static constexpr size_t kTile = 6;
  static constexpr size_t kPanel = 32;
  static constexpr size_t kRegisters = 2;  // For each document.
  static constexpr size_t kBlock = 20 * kTile;

  struct Layer {
    size_t inputs;
    size_t width;  // Of one member.
    size_t padded_width;  // In whole panels.
    Aligned<float> panels;  // `[members, panels, inputs, kPanel]`
    std::vector<float> biases;  // `[members, padded_width]`
  };

  struct Scratch {
    std::vector<uint32_t> used_inputs;
    std::vector<uint32_t> all_inputs;  // 0, 1, 2 and so on, for the later layers.
    std::vector<float> inputs;  // `[documents, used inputs]`
    Aligned<float> before;  // `[documents, padded width]` of one member, as is the next.
    Aligned<float> after;
  };

  // The rows that a layer reads, and which of its inputs their columns are.
  struct LayerInput {
    const float* values;
    size_t stride;
    Span<uint32_t> inputs;
  };

  static size_t RoundUp(size_t count, size_t step) { return (count + step - 1) / step * step; }

  Layer Pack(const LayerArrays& arrays, size_t inputs) const {
    const size_t padded_width = RoundUp(arrays.width, kPanel);
    const size_t weights = members_ * padded_width * inputs;
    Layer layer{inputs, arrays.width, padded_width, Aligned<float>(weights), {}};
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
    scratch.inputs.assign(RoundUp(count, kTile) * used, 0);
    for (size_t document = 0; document < count; ++document) {
      for (size_t place = 0; place < used; ++place) {
        const size_t input = scratch.used_inputs[place];
        scratch.inputs[document * used + place] = matrix[document * inputs_ + input];
      }
    }
  }

  // Computes two registers of outputs, with their ReLU, for a tile of documents.
  template <size_t kBytes>
  static RANKVIEW_INLINE void ComputeTile(const LayerInput& input, size_t first_document,
                                          const float* panel, const float* biases, float* out,
                                          size_t out_stride) {
    using Floats = Register<float, kBytes>;
    constexpr size_t kLanes = kBytes / sizeof(float);

    const float* values = input.values + first_document * input.stride;
    Floats sums[kTile][kRegisters] = {};
    for (size_t place = 0; place < input.inputs.size; ++place) {
      const float* input_weights = panel + input.inputs[place] * kPanel;
      Floats weights[kRegisters];
      for (size_t part = 0; part < kRegisters; ++part) {
        std::memcpy(&weights[part], input_weights + part * kLanes, kBytes);
      }
      for (size_t row = 0; row < kTile; ++row) {
        const float value = values[row * input.stride + place];
        for (size_t part = 0; part < kRegisters; ++part) sums[row][part] += value * weights[part];
      }
    }
    for (size_t part = 0; part < kRegisters; ++part) {
      Floats bias;
      std::memcpy(&bias, biases + part * kLanes, kBytes);
      for (size_t row = 0; row < kTile; ++row) {
        Floats sum = sums[row][part] + bias;
        Rectify(sum);
        std::memcpy(out + row * out_stride + part * kLanes, &sum, kBytes);
      }
    }
  }

  template <size_t kBytes>
  static RANKVIEW_INLINE void ComputeLayer(const Layer& layer, size_t member, size_t documents,
                                           const LayerInput& input, float* out) {
    const size_t width = layer.padded_width;
    for (size_t unit = 0; unit < width; unit += kRegisters * kBytes / sizeof(float)) {
      const size_t first_of_panel = member * width + unit / kPanel * kPanel;
      const float* panel = layer.panels.data() + first_of_panel * layer.inputs + unit % kPanel;
      const float* biases = layer.biases.data() + member * width + unit;
      for (size_t document = 0; document < documents; document += kTile) {
        float* tile = out + document * width + unit;
        ComputeTile<kBytes>(input, document, panel, biases, tile, width);
      }
    }
  }

  // Sums in double precision, four products at a time.
  static RANKVIEW_INLINE double Dot(const float* values, const double* weights, size_t count) {
    typedef float FourFloats __attribute__((vector_size(4 * sizeof(float))));
    typedef double FourDoubles __attribute__((vector_size(4 * sizeof(double))));
    FourDoubles sums = {};
    size_t done = 0;
    for (; done + 4 <= count; done += 4) {
      FourFloats four_values;
      FourDoubles four_weights;
      std::memcpy(&four_values, values + done, sizeof four_values);
      std::memcpy(&four_weights, weights + done, sizeof four_weights);
      sums += __builtin_convertvector(four_values, FourDoubles) * four_weights;
    }
    double total = sums[0] + sums[1] + sums[2] + sums[3];
    for (; done < count; ++done) total += values[done] * weights[done];
    return total;
  }

  // One member at a time, so that its layers stay in the nearest cache.
  template <size_t kBytes>
  RANKVIEW_INLINE void AddMember(size_t member, size_t count, Scratch& scratch,
                                 double* scores) const {
    const size_t documents = RoundUp(count, kTile);
    const size_t used = scratch.used_inputs.size();
    LayerInput input{scratch.inputs.data(), used, {scratch.used_inputs.data(), used}};
    for (const Layer& layer : layers_) {
      ComputeLayer<kBytes>(layer, member, documents, input, scratch.after.data());
      std::swap(scratch.before, scratch.after);
      input = {scratch.before.data(), layer.padded_width, {scratch.all_inputs.data(), layer.width}};
    }
    const double* weights = output_weights_.data() + member * input.stride;
    for (size_t document = 0; document < count; ++document) {
      scores[document] += Dot(input.values + document * input.stride, weights, input.stride);
    }
  }

  template <size_t kBytes>
  RANKVIEW_INLINE void ScoreBlock(const float* matrix, size_t count, Scratch* scratch,
                                  double* scores) const {
    for (size_t document = 0; document < count; ++document) {
      scores[document] = offset_ + Dot(matrix + document * inputs_, input_weights_.data(), inputs_);
    }
    if (layers_.empty()) return;
    GatherInputs(matrix, count, *scratch);
    for (size_t member = 0; member < members_; ++member) {
      AddMember<kBytes>(member, count, *scratch, scores);
    }
  }

  size_t inputs_;
  size_t members_;
  std::vector<Layer> layers_;
  std::vector<double> input_weights_;
  std::vector<double> output_weights_;
  double offset_ = 0;
};

}  // namespace rankview
