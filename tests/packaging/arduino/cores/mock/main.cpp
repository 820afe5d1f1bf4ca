#include <stdlib.h>

#include "Arduino.h"

SerialPort Serial;
void (*between_loops)();

void delay(unsigned long) { exit(0); }

int main()
{
    setup();
    for (;;) {
        loop();
        if (between_loops) {
            between_loops();
        }
    }
}
