/* The part of startup.c for any Cortex-M. SPDX-License-Identifier: Apache-2.0 */
#define AIRCR REGISTER(0xe000ed0c)
#define CCR REGISTER(0xe000ed14)
#define CPACR REGISTER(0xe000ed88)

#define READ_STACK_POINTER "mov %0, sp"

__attribute__((used)) static void on_fault(const uint32_t *saved_registers)
{
    report_fault(saved_registers[6]);
    AIRCR = 0x05fa0004; /* a reset */
    for (;;) {
    }
}

__attribute__((naked)) static void fault_handler(void)
{
    __asm__("mov r0, sp\n\tbl on_fault");
}

__attribute__((weak)) void systick_handler(void) {}

void reset_handler(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= 0xfu << 20; /* CP10 and CP11, before any FPU or Helium instruction */
#endif
#if defined(__ARM_FEATURE_MVE) || defined(__ARM_ARCH_8_1M_MAIN__)
    CCR |= 1u << 19; /* low-overhead loops */
#endif
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    serve();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    stack_top,
    {reset_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler,
     fault_handler, NULL, NULL, NULL, fault_handler, fault_handler, NULL, fault_handler,
     systick_handler},
};
