/* The memories that qemu's MPS2 and MPS3 boards have in common. qemu itself loads both. */
MEMORY {
    code (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    data (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > code
    .ARM.exidx : { *(.ARM.exidx*) } > code
    .data : { *(.data .data.*) } > data
    .bss : { *(.bss .bss.* COMMON) } > data
}
stack_end = ORIGIN(data) + LENGTH(data);
