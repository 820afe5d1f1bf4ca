// Arduino's IMU library, with standard input as the sensor. The program ends when that does.
#pragma once

#include <Arduino.h>
#include <stdlib.h>

static struct Sensor {
    int begin() { return 1; }
    int accelerationAvailable() { return 1; }
    int gyroscopeAvailable() { return 1; }
    int readAcceleration(float &x, float &y, float &z)
    {
        if (scanf("%f %f %f", &x, &y, &z) != 3) {
            exit(0);
        }
        return 1;
    }
    int readGyroscope(float &x, float &y, float &z) { return readAcceleration(x, y, z); }
} IMU;
