#error "As on Arduino's Mbed core, net.h is the core's own header here."
