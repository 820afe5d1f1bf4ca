// As much of Arduino as the sketches use, with standard input and output as the serial port.
#pragma once

#define constrain(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))

#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

struct SerialPort {
    void begin(unsigned long) { setvbuf(stdout, NULL, _IONBF, 0); }
    int read()
    {
        pollfd input = {0, POLLIN, 0};
        uint8_t byte;
        return poll(&input, 1, 1) > 0 && ::read(0, &byte, 1) == 1 ? byte : -1;
    }
    void write(uint8_t byte) { putchar(byte); }
    void print(const char *text) { printf("%s", text); }
    void print(unsigned long value) { printf("%lu", value); }
    void print(float value) { printf("%.6f", value); }
    template <typename Value> void println(Value value)
    {
        print(value);
        print("\n");
    }
};
extern SerialPort Serial;

void delay(unsigned long milliseconds); // ends the program
void setup();
void loop();

extern void (*between_loops)(); // stands for an interrupt
