// TFLite Micro's interface, over the export's own C. Its C++ is in no package that a test could
// install. Like the real planner, this lays outputs over inputs, shifted so that any overlap hurts.
#pragma once

#include <string.h>

#include "net.h"

enum TfLiteStatus { kTfLiteOk };
struct TfLiteTensor {
    struct {
        char *raw;
    } data;
    size_t bytes;
};

namespace tflite {
inline const void *GetModel(const void *bytes) { return bytes; }

// For the test's LSTM, whose two states each have UNITS elements.
class MicroInterpreter {
  public:
    template <typename Operators>
    MicroInterpreter(const void *, const Operators &, uint8_t *arena, size_t)
    {
        char *const at = reinterpret_cast<char *>(arena);
        inputs[0] = {{at}, sizeof(net_input_t) * NET_INPUT_SIZE};
        inputs[1] = outputs[2] = {{at + 256}, 2 * UNITS};
        inputs[2] = outputs[1] = {{at + 512}, 2 * UNITS};
        outputs[0] = {{at}, sizeof(net_output_t) * NET_OUTPUT_SIZE};
    }
    TfLiteStatus AllocateTensors() { return kTfLiteOk; }
    TfLiteTensor *input(size_t index) { return inputs + index; }
    TfLiteTensor *output(size_t index) { return outputs + index; }
    size_t inputs_size() const { return 3; }
    size_t outputs_size() const { return 3; }

    TfLiteStatus Invoke()
    {
        net_state state = {};
        net_output_t result[NET_OUTPUT_SIZE];
        char *const halves[] = {reinterpret_cast<char *>(&state),
                                reinterpret_cast<char *>(&state) + sizeof state / 2};
        for (int i = 0; i < 2; i++) {
            memcpy(halves[i], inputs[1 + i].data.raw, 2 * UNITS);
        }
        net_step(&state, reinterpret_cast<net_input_t *>(inputs[0].data.raw), result);
        memcpy(outputs[0].data.raw, result, sizeof result);
        for (int i = 0; i < 2; i++) {
            memcpy(outputs[1 + i].data.raw, halves[i], 2 * UNITS);
        }
        return kTfLiteOk;
    }

  private:
    TfLiteTensor inputs[3], outputs[3];
};
}  // namespace tflite
