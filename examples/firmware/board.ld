/* Addresses at which both boards have memory. */
MEMORY {
  CODE (rx) : ORIGIN = 0, LENGTH = 512K
  FLASH (r) : ORIGIN = 0x21000000, LENGTH = 2M
  RAM (rw) : ORIGIN = 0x21200000, LENGTH = 2M
}
ENTRY(board_reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > CODE
  .ARM.exidx : { *(.ARM.exidx*) } > CODE
  .rodata : { *(.rodata*) } > FLASH
  .stack (NOLOAD) : { board_stack_start = .; . += 64K; board_stack_end = .; } > RAM
  .data : { board_data_start = .; *(.data*) board_data_end = .; } > RAM AT > FLASH
  board_data_source = LOADADDR(.data);
  .bss (NOLOAD) : { board_bss_start = .; *(.bss*) *(COMMON) board_bss_end = .; } > RAM
}
