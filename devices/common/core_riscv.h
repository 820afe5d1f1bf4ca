/* The part of startup.c for a RISC-V core in machine mode, which starts at the flash's origin.
 * SPDX-License-Identifier: Apache-2.0 */
#define READ_STACK_POINTER "mv %0, sp"

/* These are encoded by hand, since newer assemblers know them only with _zicsr in -march, and
 * older ones do not know _zicsr. */
#define CSRRW(result, csr, value) ".insn i 0x73, 1, " result ", " value ", " csr "\n"
#define CSRRS(result, csr, bits) ".insn i 0x73, 2, " result ", " bits ", " csr "\n"
#define MSTATUS "0x300"
#define MTVEC "0x305"
#define MEPC "0x341"

__attribute__((naked, section(".vectors"))) void reset_handler(void)
{
    __asm__("1: lla sp, stack_top\n"
            "lla t0, 2f\n" CSRRW("zero", MTVEC, "t0")
#ifdef __riscv_flen
            "li t0, 0x2000\n" CSRRS("zero", MSTATUS, "t0") /* turns the FPU on */
#endif
            "tail serve\n"
            ".balign 4\n"
            "2: lla sp, stack_top\n" CSRRS("a0", MEPC, "zero")
            "call report_fault\n"
            "j 1b\n");
}
