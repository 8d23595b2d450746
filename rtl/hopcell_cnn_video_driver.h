/* The driver of hopcell_cnn_video. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#ifndef HOPCELL_CNN_VIDEO_DRIVER_H
#define HOPCELL_CNN_VIDEO_DRIVER_H

#include <stdint.h>

#include "hopcell_cnn_video.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef HOPCELL_BUS
#define HOPCELL_BUS

/* How a driver reaches its core: 32-bit words at byte offsets from the core's base address.
   Fill one in yourself for a bridge or a simulator, or take hopcell_mapped_bus(). */
typedef struct hopcell_bus {
    uint32_t (*read)(void *context, uint32_t offset);
    void (*write)(void *context, uint32_t offset, uint32_t word);
    void *context;
} hopcell_bus;

typedef enum hopcell_status {
    HOPCELL_OK = 0,
    HOPCELL_WRONG_CORE = -1,   /* The core on the bus was built from other parameters. */
    HOPCELL_OUT_OF_RANGE = -2, /* An argument was refused, and nothing was written. */
    HOPCELL_TIMED_OUT = -3,    /* The core did not finish within the polls allowed. */
    HOPCELL_FAULT = -4         /* The core reports that its results cannot be trusted. */
} hopcell_status;

static inline uint32_t hopcell_mapped_read(void *base, uint32_t offset)
{
    return ((volatile uint32_t *)base)[offset / 4];
}

static inline void hopcell_mapped_write(void *base, uint32_t offset, uint32_t word)
{
    ((volatile uint32_t *)base)[offset / 4] = word;
}

/* The bus of a core whose registers are mapped, uncached, at `base`. */
static inline hopcell_bus hopcell_mapped_bus(void *base)
{
    hopcell_bus bus = {hopcell_mapped_read, hopcell_mapped_write, base};
    return bus;
}

static inline uint32_t hopcell_read(const hopcell_bus *bus, uint32_t offset)
{
    return bus->read(bus->context, offset);
}

static inline void hopcell_write(const hopcell_bus *bus, uint32_t offset, uint32_t word)
{
    bus->write(bus->context, offset, word);
}

#endif

/* What the checksum reads */
#define HOPCELL_CNN_VIDEO_BUILD (3149481671)
/* The shortest line */
#define HOPCELL_CNN_VIDEO_MIN_COLUMNS (4)
/* The longest line */
#define HOPCELL_CNN_VIDEO_MAX_COLUMNS (1920)
/* The most lines in a frame */
#define HOPCELL_CNN_VIDEO_MAX_ROWS (65535)
/* The length of the chain */
#define HOPCELL_CNN_VIDEO_TEMPLATES (2)
/* Those built for each template */
#define HOPCELL_CNN_VIDEO_MAX_ITERATIONS {2, 1}

/* The core filters from reset on, with the size and the times that it was built for.
   A change applies from the next frame that begins. */

/* Each counts from reset, and wraps. */
typedef struct hopcell_cnn_video_counters {
    uint32_t frames_in, frames_out, short_lines, long_lines, short_frames, long_frames;
} hopcell_cnn_video_counters;

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status hopcell_cnn_video_check(const hopcell_bus *bus);

hopcell_status hopcell_cnn_video_set_size(const hopcell_bus *bus, uint32_t columns, uint32_t rows);

/* Stops the template at `index`, from 0, after fewer iterations than were built. */
hopcell_status hopcell_cnn_video_set_iterations(const hopcell_bus *bus, uint32_t index, uint32_t iterations);

void hopcell_cnn_video_start(const hopcell_bus *bus);

/* Drops frames from now on, and looks up to `polls` times for those begun to have left. */
hopcell_status hopcell_cnn_video_stop(const hopcell_bus *bus, uint32_t polls);

void hopcell_cnn_video_read_counters(const hopcell_bus *bus, hopcell_cnn_video_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
