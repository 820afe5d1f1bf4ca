// Runs the export's TFLite Micro example on the rows of standard input.
#include <stdio.h>

#include "net.h"
#include "net_tflite_micro.h"

int main()
{
    static net_tflite_micro model;
    net_input_t input[NET_INPUT_SIZE];
    net_output_t output[NET_OUTPUT_SIZE];
    if (!model.begin()) {
        return 1;
    }
    while (fread(input, sizeof input, 1, stdin) && model.step(input, output)) {
        fwrite(output, sizeof output, 1, stdout);
    }
    return 0;
}
