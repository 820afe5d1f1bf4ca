// Arduino's PDM library, with standard input as the microphone. The program ends when that does.
#pragma once

#include <Arduino.h>
#include <stdlib.h>
#include <string.h>

static struct Microphone {
    int16_t samples[300]; // not a divisor of the sketch's ring, so that the ring wraps unevenly
    size_t taken, size;   // bytes
    int idle_loops;
    void (*handler)();

    void onReceive(void (*function)()) { handler = function; }
    int begin(int channels, int sample_rate);
    int available() { return (int)(size - taken); }
    int read(void *buffer, size_t wanted)
    {
        const size_t count = wanted < size - taken ? wanted : size - taken;
        memcpy(buffer, (char *)samples + taken, count);
        taken += count;
        return (int)count;
    }
} PDM;

inline int Microphone::begin(int channels, int sample_rate)
{
    between_loops = [] {
        PDM.taken = 0;
        PDM.size = fread(PDM.samples, 1, sizeof PDM.samples, stdin);
        if (PDM.size) {
            PDM.handler();
        } else if (++PDM.idle_loops > 2) {
            exit(0);
        }
    };
    return channels == 1 && sample_rate == 16000;
}
