#pragma once

namespace tflite {
template <int count> struct MicroMutableOpResolver {
    void AddAdd() {}
    void AddCast() {}
    void AddConcatenation() {}
    void AddDepthwiseConv2D() {}
    void AddFullyConnected() {}
    void AddGather() {}
    void AddLogistic() {}
    void AddMaximum() {}
    void AddMinimum() {}
    void AddMul() {}
    void AddQuantize() {}
    void AddReshape() {}
    void AddSlice() {}
    void AddSub() {}
};
}  // namespace tflite
