// Arduino's PDM library, with standard input as the microphone. The program ends when that does.
#pragma once

#include <Arduino.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The factor from the microphone's level to the samples, as each board's library works it out.
#if defined(ARDUINO_ARCH_NRF52840) || defined(ARDUINO_ARCH_NRF52)
static const int FIRST_GAIN = 20;
inline double factor_of(int gain) { return pow(10, ((gain - 40) / 2.0 + 3.2) / 20); }
#elif defined(ARDUINO_ARCH_RP2040)
static const int FIRST_GAIN = 16;
inline double factor_of(int gain) { return 4.0 / (gain < 4 ? 4 / gain : 1); }
#elif defined(ARDUINO_NICLA_VISION) || defined(ARDUINO_GIGA)
static const int FIRST_GAIN = 9;
inline double factor_of(int gain) { return 1 << (gain / 3 < 8 ? gain / 3 : 8); }
#elif defined(TARGET_PORTENTA_H7)
static const int FIRST_GAIN = 24;
inline double factor_of(int gain) { return pow(10, gain / 20.0); }
#else
static const int FIRST_GAIN = 0;
inline double factor_of(int) { return 1; }
#endif

static struct Microphone {
    int16_t samples[300]; // not a divisor of the sketch's ring, so that the ring wraps unevenly
    size_t taken, size;   // bytes
    int idle_loops, gain;
    void (*handler)();

    void onReceive(void (*function)()) { handler = function; }
    int begin(int channels, int sample_rate);
    void setGain(int wanted) { gain = wanted; }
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
    gain = FIRST_GAIN;
    between_loops = [] {
        PDM.taken = 0;
        PDM.size = fread(PDM.samples, 1, sizeof PDM.samples, stdin);
        for (int16_t &sample : PDM.samples) {
            sample = (int16_t)constrain(sample * factor_of(PDM.gain), -32768, 32767);
        }
        if (PDM.size) {
            PDM.handler();
        } else if (++PDM.idle_loops > 2) {
            exit(0);
        }
    };
    return channels == 1 && sample_rate == 16000;
}
