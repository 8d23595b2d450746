/* Byte offsets of the 32-bit registers of hopcell_cnn_memory. Hopcell 0.1.0. */
#ifndef HOPCELL_CNN_MEMORY_H
#define HOPCELL_CNN_MEMORY_H

/* The CRC-32 of the parameters of this build (32 bits, read-only) */
#define HOPCELL_CNN_MEMORY_CHECKSUM 0x000u
/* The address of the core's region of memory, a multiple of 4096 (32 bits, read/write) */
#define HOPCELL_CNN_MEMORY_BASE 0x004u
/* The upper half of that address (32 bits, read/write) */
#define HOPCELL_CNN_MEMORY_BASE_HIGH 0x008u
/* The bytes of the region. The core touches nothing outside it (32 bits, read/write) */
#define HOPCELL_CNN_MEMORY_SIZE 0x00cu
/* The offset of the first command in the region (32 bits, read/write) */
#define HOPCELL_CNN_MEMORY_PROGRAM 0x010u
/* Write finished + 1 to start that job (16 bits, read/write) */
#define HOPCELL_CNN_MEMORY_START 0x014u
/* Write the number of the running job to abandon it (16 bits, read/write) */
#define HOPCELL_CNN_MEMORY_STOP 0x018u
/* Write finished to lower the interrupt (16 bits, read/write) */
#define HOPCELL_CNN_MEMORY_ACKNOWLEDGED 0x01cu
/* Whether a job that has ended raises irq (1 bits, read/write) */
#define HOPCELL_CNN_MEMORY_INTERRUPT_ENABLE 0x020u
/* The number of the last job that ended (16 bits, read-only) */
#define HOPCELL_CNN_MEMORY_FINISHED 0x024u
/* Of the latest job: 1 busy, 2 saturated, 4 bus error, 8 bad program, 16 stopped (5 bits, read-only) */
#define HOPCELL_CNN_MEMORY_STATUS 0x028u
/* The clocks of aclk that it has taken (32 bits, read-only) */
#define HOPCELL_CNN_MEMORY_CLOCKS 0x02cu
/* The upper half of that count (16 bits, read-only) */
#define HOPCELL_CNN_MEMORY_CLOCKS_HIGH 0x030u
/* The bus words that it has read, modulo 2^32 (32 bits, read-only) */
#define HOPCELL_CNN_MEMORY_WORDS_READ 0x034u
/* The bus words that it has written, modulo 2^32 (32 bits, read-only) */
#define HOPCELL_CNN_MEMORY_WORDS_WRITTEN 0x038u

#endif
