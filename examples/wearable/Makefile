# From motion data to firmware on an emulated Cortex-M4. README.md goes through it.
MOTIONSENSE ?= motionsense
BUILD ?= ../../build/wearable

TRAINING := --window 128 --rate 50
CFLAGS := -mcpu=cortex-m4 -mthumb -O2 -Wall -Wextra -Werror -ffunction-sections -fdata-sections
LDFLAGS := -nostartfiles --specs=nano.specs -Wl,--gc-sections -T firmware/link.ld
QEMU := qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel firmware.elf

.PHONY: run run-updated test

run: $(BUILD)/firmware.elf
	rm -f $(BUILD)/update.weights
	cd $(BUILD) && $(QEMU)

# The firmware is not built again.
run-updated: $(BUILD)/firmware.elf $(BUILD)/retrained.weights
	cp $(BUILD)/retrained.weights $(BUILD)/update.weights
	cd $(BUILD) && $(QEMU)

test: $(BUILD)/motion/edgernn.json $(BUILD)/retrained.weights
	WEARABLE_BUILD=$(BUILD) pytest test_budget.py

$(BUILD)/imu.bin:
	python counts.py $(MOTIONSENSE) $(BUILD)

$(BUILD)/pilot.keras: | $(BUILD)/imu.bin
	edgernn train $(BUILD)/pilot $(TRAINING) --out $@

$(BUILD)/retrained.keras: | $(BUILD)/imu.bin
	edgernn train $(BUILD)/all $(TRAINING) --out $@

$(BUILD)/motion/edgernn.json: $(BUILD)/pilot.keras
	edgernn export $< --target cortex-m4 --name motion --updatable --out $(@D)

$(BUILD)/retrained.weights: $(BUILD)/motion/edgernn.json $(BUILD)/retrained.keras
	edgernn update $(BUILD)/motion $(BUILD)/retrained.keras --out $@

$(BUILD)/firmware.elf: firmware/main.c firmware/board.c $(BUILD)/motion/edgernn.json
	arm-none-eabi-gcc $(CFLAGS) $(LDFLAGS) -I$(BUILD)/motion/src -o $@ \
	    firmware/main.c firmware/board.c $(BUILD)/motion/src/motion.c
