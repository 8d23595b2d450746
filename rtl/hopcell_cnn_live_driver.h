/* The driver of hopcell_cnn_live. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#ifndef HOPCELL_CNN_LIVE_DRIVER_H
#define HOPCELL_CNN_LIVE_DRIVER_H

#include <stdint.h>

#include "hopcell_cnn_live.h"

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
#define HOPCELL_CNN_LIVE_BUILD (1846193180)
/* In the problem's unit */
#define HOPCELL_CNN_LIVE_TIME_PER_PASS (0.0024)
/* At most */
#define HOPCELL_CNN_LIVE_CLOCKS_PER_PASS (148)
/* The code of 1 */
#define HOPCELL_CNN_LIVE_UNIT_TEMPERATURE (8388608.0)
/* The code of 1 */
#define HOPCELL_CNN_LIVE_UNIT_POWER (134217728.0)
/* The offset that follows the ambients' */
#define HOPCELL_CNN_LIVE_FIRST_POWER (32)
/* Peaks and probes */
#define HOPCELL_CNN_LIVE_READING_COUNT (3)
/* A bit of control */
#define HOPCELL_CNN_LIVE_CONTROL_RUN (1)
/* A bit of control */
#define HOPCELL_CNN_LIVE_CONTROL_STREAM (2)
/* A bit of status */
#define HOPCELL_CNN_LIVE_STATUS_BUSY (1)
/* A bit of status */
#define HOPCELL_CNN_LIVE_STATUS_OVERFLOW (2)
/* A bit of status */
#define HOPCELL_CNN_LIVE_STATUS_LATE (4)

/* Values are in the problem's own units. The core makes no pass until it is told to. */

/* The readings after one pass. HOPCELL_CNN_LIVE_READING(readings, HOPCELL_CNN_LIVE_PEAK) gives that register's. */
typedef struct hopcell_cnn_live_readings {
    uint32_t passes;
    int is_late; /* Since the last hopcell_cnn_live_run, a pass was left out, so the model is behind. */
    double values[HOPCELL_CNN_LIVE_READING_COUNT];
} hopcell_cnn_live_readings;

#define HOPCELL_CNN_LIVE_READING(readings, offset) ((readings).values[((offset) - HOPCELL_CNN_LIVE_PEAK) / 4])

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status hopcell_cnn_live_check(const hopcell_bus *bus);

/* Sets the power or the ambient whose register is at `offset`, from the next pass on.
   HOPCELL_CNN_LIVE_INITIAL starts that pass with the whole body at `value`. */
hopcell_status hopcell_cnn_live_set(const hopcell_bus *bus, uint32_t offset, double value);

/* Runs at `speed` times real time. `clock_rate` is the core's clocks in a unit of time.
   HOPCELL_OUT_OF_RANGE if the core cannot go so fast, or count so long a period. */
hopcell_status hopcell_cnn_live_run(const hopcell_bus *bus, double clock_rate, double speed);

/* Begins no more passes. */
void hopcell_cnn_live_stop(const hopcell_bus *bus);

/* Stops, makes `passes` passes at full speed, and looks up to `polls` times for their end. */
hopcell_status hopcell_cnn_live_advance(const hopcell_bus *bus, uint32_t passes, uint32_t polls);

/* Whether each pass sends its readings on m_axis, and waits until they are taken. */
void hopcell_cnn_live_stream(const hopcell_bus *bus, int on);

/* Tries up to `tries` times to read all within one pass. With HOPCELL_TIMED_OUT the values are
   from several. HOPCELL_FAULT says that a temperature overflowed: set HOPCELL_CNN_LIVE_INITIAL to recover. */
hopcell_status hopcell_cnn_live_read(const hopcell_bus *bus, hopcell_cnn_live_readings *readings, uint32_t tries);

#ifdef __cplusplus
}
#endif

#endif
