/* Byte offsets of the 32-bit registers of hopcell_cnn_live. Hopcell 0.1.0. */
#ifndef HOPCELL_CNN_LIVE_H
#define HOPCELL_CNN_LIVE_H

/* The CRC-32 of the parameters of this build (32 bits, read-only) */
#define HOPCELL_CNN_LIVE_CHECKSUM 0x000u
/* Bit 0 runs passes, and bit 1 streams readings (2 bits, read/write) */
#define HOPCELL_CNN_LIVE_CONTROL 0x004u
/* Clocks from one pass to the next, or 0. Clears late (32 bits, read/write) */
#define HOPCELL_CNN_LIVE_PERIOD 0x008u
/* Writing it makes so many passes (32 bits, read/write) */
#define HOPCELL_CNN_LIVE_ADVANCE 0x00cu
/* Bit 0 is busy, bit 1 overflow and bit 2 late (3 bits, read-only) */
#define HOPCELL_CNN_LIVE_STATUS 0x010u
/* Passes since the initial temperature (32 bits, read-only) */
#define HOPCELL_CNN_LIVE_PASSES 0x014u
/* Writing it starts the next pass from this temperature, in 2**-23 (32 bits, signed, read/write) */
#define HOPCELL_CNN_LIVE_INITIAL 0x018u
/* An ambient temperature, in 2**-23 (32 bits, signed, read/write) */
#define HOPCELL_CNN_LIVE_AMBIENT 0x01cu
/* A region's total power, in 2**-27 (32 bits, signed, read/write) */
#define HOPCELL_CNN_LIVE_POWER_CHIP 0x020u
/* A reading, in 2**-23 (32 bits, signed, read-only) */
#define HOPCELL_CNN_LIVE_PEAK 0x024u
/* A reading, in 2**-23 (32 bits, signed, read-only) */
#define HOPCELL_CNN_LIVE_PEAK_CHIP 0x028u
/* A reading, in 2**-23 (32 bits, signed, read-only) */
#define HOPCELL_CNN_LIVE_PROBE_EDGE 0x02cu

#endif
