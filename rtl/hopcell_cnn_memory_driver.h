/* The driver of hopcell_cnn_memory. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#ifndef HOPCELL_CNN_MEMORY_DRIVER_H
#define HOPCELL_CNN_MEMORY_DRIVER_H

#include <stdint.h>

#include "hopcell_cnn_memory.h"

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
#define HOPCELL_CNN_MEMORY_BUILD (513236005)
/* Cells in a beat */
#define HOPCELL_CNN_MEMORY_LANES (1)
/* The most steps in a pass */
#define HOPCELL_CNN_MEMORY_STAGES (4)
/* The most planes, rows and columns of a tile */
#define HOPCELL_CNN_MEMORY_LIMITS {16777215, 16777215, 128}
/* The halo of a step along each of those */
#define HOPCELL_CNN_MEMORY_REACH {0, 1, 1}
/* Of the bus */
#define HOPCELL_CNN_MEMORY_ADDRESS_WIDTH (32)
/* Of the bus */
#define HOPCELL_CNN_MEMORY_WORD_BYTES (16)
/* The beats that fill whole words */
#define HOPCELL_CNN_MEMORY_GROUP (32)
/* 0 if there is no table */
#define HOPCELL_CNN_MEMORY_TABLE_ROWS (0)
/* Of a group of states */
#define HOPCELL_CNN_MEMORY_STATE_WORDS (7)
/* Of a group of constants */
#define HOPCELL_CNN_MEMORY_CONSTANT_WORDS (7)
/* The bits of each field of a cell's state, negative if it is signed, and then 0 */
#define HOPCELL_CNN_MEMORY_STATE_FIELDS {-27, 0}
/* The bits of each field of a cell's constant, negative if it is signed, and then 0 */
#define HOPCELL_CNN_MEMORY_CONSTANT_FIELDS {-27, 0}
/* The bits of each field of a row of the table, negative if it is signed, and then 0 */
#define HOPCELL_CNN_MEMORY_TABLE_FIELDS {0}
/* The bits of each field of a step's setting, negative if it is signed, and then 0 */
#define HOPCELL_CNN_MEMORY_SETTING_FIELDS {17, 4, 0}
/* Below the command in its first word */
#define HOPCELL_CNN_MEMORY_COUNT_BITS (28)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_TABLE (1)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_JOB (2)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_SETTINGS (3)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_BLOCK (4)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_WAIT (5)
/* A command */
#define HOPCELL_CNN_MEMORY_COMMAND_END (6)
/* A bit of status */
#define HOPCELL_CNN_MEMORY_STATUS_BUSY (1)
/* A bit of status */
#define HOPCELL_CNN_MEMORY_STATUS_SATURATED (2)
/* A bit of status */
#define HOPCELL_CNN_MEMORY_STATUS_BUS_ERROR (4)
/* A bit of status */
#define HOPCELL_CNN_MEMORY_STATUS_BAD_PROGRAM (8)
/* A bit of status */
#define HOPCELL_CNN_MEMORY_STATUS_STOPPED (16)

/* A job is built in the core's region of memory, by hopcell_cnn_memory_begin, hopcell_cnn_memory_put, hopcell_cnn_memory_table and hopcell_cnn_memory_steps.
   Flush the processor's cache before hopcell_cnn_memory_start, and invalidate it before hopcell_cnn_memory_get.

   Values are codes in the manifest's formats. Axes are planes, rows and columns, in that order. */

/* The grid of the constants, for hopcell_cnn_memory_put and hopcell_cnn_memory_get. Grids of states are numbered from 0. */
#define HOPCELL_CNN_MEMORY_CONSTANTS (-1)

/* `depth` is the steps of a whole pass. The rest is the driver's. */
typedef struct hopcell_cnn_memory_job {
    uint32_t depth;
    uint8_t *memory;
    uint32_t size, grids, cells[3], lengths[3], line_groups, grid_bytes, program, end, written;
    int periodic[3], has_constants;
} hopcell_cnn_memory_job;

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status hopcell_cnn_memory_check(const hopcell_bus *bus);

/* Lays out a job in the `size` bytes at `memory`, with `grids` grids of states, and clears them and
   the constants. A periodic row must have a multiple of HOPCELL_CNN_MEMORY_LANES cells. */
hopcell_status hopcell_cnn_memory_begin(hopcell_cnn_memory_job *job, void *memory, uint32_t size, const uint32_t cells[3],
                          const int periodic[3], uint32_t grids);

/* Sets a field of the cell `at`. The core reads the constants only if one was set before the steps
   were added. A uniform array adds its constant to each cell as each pass begins. */
hopcell_status hopcell_cnn_memory_put(hopcell_cnn_memory_job *job, int grid, uint32_t field, const uint32_t at[3], int64_t code);

hopcell_status hopcell_cnn_memory_get(const hopcell_cnn_memory_job *job, int grid, uint32_t field, const uint32_t at[3],
                        int64_t *code);

/* Loads the table for the steps that follow: `rows` rows, each with a code for each field. */
hopcell_status hopcell_cnn_memory_table(hopcell_cnn_memory_job *job, const int64_t *codes, uint32_t rows);

/* Adds `steps` steps from the grid `source` to another grid, `target`, which is a snapshot.
   `settings` has `period` rows, each with a code for each field. Step n takes row n % period. */
hopcell_status hopcell_cnn_memory_steps(hopcell_cnn_memory_job *job, int source, int target, uint32_t steps,
                          const int64_t *settings, uint32_t period);

/* Starts the job. `address` is that of its memory on the core's bus, a multiple of 4096. The job may
   be started again. HOPCELL_TIMED_OUT if the core is still busy. */
hopcell_status hopcell_cnn_memory_start(const hopcell_bus *bus, const hopcell_cnn_memory_job *job, uint64_t address);

/* Looks up to `polls` times for the job's end, and then lowers the interrupt. HOPCELL_FAULT says
   that the results mean nothing, and HOPCELL_CNN_MEMORY_STATUS says why. Call it from the interrupt's handler. */
hopcell_status hopcell_cnn_memory_wait(const hopcell_bus *bus, uint32_t polls);

/* Abandons the job. Its memory is free when hopcell_cnn_memory_wait no longer times out. */
void hopcell_cnn_memory_stop(const hopcell_bus *bus);

#ifdef __cplusplus
}
#endif

#endif
