/* Byte offsets of the 32-bit registers of hopcell_cnn_video. Hopcell 0.1.0. */
#ifndef HOPCELL_CNN_VIDEO_H
#define HOPCELL_CNN_VIDEO_H

/* The CRC-32 of the parameters of this build (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_CHECKSUM 0x000u
/* 0 drops every frame that begins (1 bits, read/write) */
#define HOPCELL_CNN_VIDEO_ENABLE 0x004u
/* Columns in the low half, rows in the high (32 bits, read/write) */
#define HOPCELL_CNN_VIDEO_SIZE 0x008u
/* Frames begun (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_FRAMES_IN 0x00cu
/* Frames whose last pixel has left (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_FRAMES_OUT 0x010u
/* Lines whose tlast came early (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_SHORT_LINES 0x014u
/* Lines whose tlast came late or never (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_LONG_LINES 0x018u
/* Frames that the next tuser cut short (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_SHORT_FRAMES 0x01cu
/* Frames that were followed by pixels without tuser (32 bits, read-only) */
#define HOPCELL_CNN_VIDEO_LONG_FRAMES 0x020u
/* Iterations of template 0, up to 2 (8 bits, read/write) */
#define HOPCELL_CNN_VIDEO_ITERATIONS0 0x024u
/* Iterations of template 1, up to 1 (8 bits, read/write) */
#define HOPCELL_CNN_VIDEO_ITERATIONS1 0x028u

#endif
