/* FLASH_ORIGIN, RAM_ORIGIN and RAM_SIZE come from the board's description. Sizes are checked after
 * linking, not here, so that a model that is too big is refused with both figures. */
ENTRY(reset_handler)

SECTIONS
{
    . = FLASH_ORIGIN;
    .vectors : { KEEP(*(.vectors)) }
    /* CODE_ORIGIN moves the rest, on an emulator that has too little memory at FLASH_ORIGIN. */
    . = DEFINED(CODE_ORIGIN) ? MAX(., CODE_ORIGIN) : .;
    .text : {
        *.harness.o(.text .text.*)
        /* The model, and the library functions that it may call, lie between these two. */
        traced_start = .;
        *(.text .text.*)
        traced_end = .;
        *(.rodata .rodata.* .srodata .srodata.*)
    }
    .ARM.exidx : { *(.ARM.exidx*) }
    data_load = ALIGN(4);

    . = RAM_ORIGIN;
    .data . : AT(data_load) {
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        data_end = .;
    }
    .bss . (NOLOAD) : {
        . = ALIGN(4);
        bss_start = .;
        *(.bss .bss.* .sbss .sbss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    }
    stack_top = RAM_ORIGIN + RAM_SIZE;
}
